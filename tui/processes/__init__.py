"""The process pane: every command, and the selected one's terminal."""

from .pane import ProcessPane

__all__ = ["ProcessPane"]
