"""Everything that asks the user something."""
