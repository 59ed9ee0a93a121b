"""A record of what the agent changed in the files, and the way back."""

from .journal import Journal
from .restoration import Restoration

__all__ = ["Journal", "Restoration"]
