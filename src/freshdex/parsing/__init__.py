"""Bytes to chunks, symbols and imports."""
