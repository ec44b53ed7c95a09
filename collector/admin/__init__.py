"""What an operator runs: status, erase, backup, restore, move, rebuild and snapshot."""
