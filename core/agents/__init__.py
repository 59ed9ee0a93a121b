"""Agents that users define: profiles, resources, checks and plans."""
