"""Views (text, code, diffs, trees, tables, charts and checklists) drawn as rows."""

from .pane import ViewPane

__all__ = ["ViewPane"]
