"""Frames into a table or a file, in one transaction."""
