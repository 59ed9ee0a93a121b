"""The file tree."""

from .pane import FilePane

__all__ = ["FilePane"]
