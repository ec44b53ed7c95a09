"""The `miner` command."""

from collector.cli.group import Commands


def main() -> None:
    Commands("miner", "Turn an agent's failures into regression tests, and run them.")()
