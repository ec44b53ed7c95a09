"""Many graded trials: their files, statistics, formats and history."""
