"""Keeps a store equal to the disk, and fills in its vectors."""
