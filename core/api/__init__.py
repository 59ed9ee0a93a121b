"""The Python API. Its public names are exported from `agent_tui.core`."""
