"""The Textual front end: draws events and sends commands."""
