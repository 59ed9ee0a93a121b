"""A saved task, played back in the three panes."""

from .screen import ReplayScreen

__all__ = ["ReplayScreen"]
