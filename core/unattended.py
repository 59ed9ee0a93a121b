"""What to do with a request, or with none, when no screen is there to ask on."""

from . import commands
from .errors import UsageError
from .mentions import attachments
from .session import Session


def take_up(session: Session, prompt: str) -> None:
    """Start on the request, or go on with whatever the task left unfinished."""
    state = session.task.state
    if prompt:
        name, _, rest = prompt.removeprefix("/").partition(" ")
        if prompt.startswith("/") and name in session.conventions.commands:
            prompt = session.conventions.commands[name].expand(rest.strip())
        session.obey(commands.Send(text=prompt, attachments=attachments(prompt, session.workspace)))
    elif state.plan or state.queued or (session.requests() and state.outcome != "done"):
        session.carry_on()
    else:
        raise UsageError(
            "There is nothing to do. Give a request, or - to read one from standard input, or "
            f"write one in {session.task.folder / 'task.txt'} before the task starts."
        )
