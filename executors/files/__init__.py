"""Reading, changing, listing and searching files."""
