"""Snapshots of a workspace, kept outside it, and the way back to them."""
