"""Slash commands: their table, what each does, and the palette."""
