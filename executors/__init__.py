"""The outside world: processes, files and snapshots. Knows no model and no screen."""
