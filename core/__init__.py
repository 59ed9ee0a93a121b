"""The agent: configuration, events, tasks, the loop, models and actions."""
