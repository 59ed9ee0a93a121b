"""Saved tasks: the log, the folder, and readings of them."""
