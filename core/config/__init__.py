"""Settings, where they come from, and which of them a project may set."""
