"""Whether an action may go ahead, must be asked about, or is refused."""

from ...executors.files.sensitive import is_sensitive
from .policy import Policy, Verdict

__all__ = ["Policy", "Verdict", "is_sensitive"]
