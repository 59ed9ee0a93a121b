"""The one kind of error that is shown to people and models as it stands."""


class AgentError(Exception):
    """Something cannot be done. The message gives the cause and the fix."""
