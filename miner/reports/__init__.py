"""What people read about many runs: the weekly digest, lists and trends."""
