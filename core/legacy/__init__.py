"""What users of agent-coder bring with them: its config, its histories and its class."""
