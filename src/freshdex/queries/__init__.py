"""Answers, read from snapshots of the store and nothing else."""
