"""`agent-tui run`: the same session as the app's, with no screen and nobody to ask."""

import asyncio
import contextlib
import os
import signal
import sys
from argparse import Namespace
from typing import BinaryIO

from ..core import commands
from ..core.config.options import Options
from ..core.errors import UsageError
from ..core.events import Event, TurnEnded
from ..core.progress import progress_line
from ..core.project import Project
from ..core.session import Session
from ..core.tasks.log import encode
from ..core.text import clean, size
from ..core.unattended import take_up
from ..executors.files.text import decode_text
from .output import complain, confirm, remark

MAX_PROMPT_BYTES = 10_000_000
_CODES = {"done": 0, "failed": 1, "limit": 1, "interrupted": 130}


def run(arguments: Namespace, options: Options, prompt: str) -> int:
    project = load(options)
    prompt = _standard_input() if prompt == "-" else prompt
    task = arguments.task
    if arguments.latest and (task := project.store.latest()) is None:
        raise UsageError(f"There is no task to continue in {project.store.root}. Leave out -c.")
    if arguments.fork:
        task = project.store.fork(task)
    out = sys.stdout.buffer
    # What a plugin prints must not land among the events or in the answer.
    with contextlib.redirect_stdout(sys.stderr):
        session = Session(project, task, attended=False)
        return asyncio.run(_see_through(session, arguments, prompt, out))


def load(options: Options) -> Project:
    project = Project.load(options)
    if project.untrusted:
        held = "".join(f"\n  {line}" for line in project.untrusted)
        complain(f"warning: ignored until you run `agent-tui trust`, or name it by --config:{held}")
    return project


async def _see_through(session: Session, arguments: Namespace, prompt: str, out: BinaryIO) -> int:
    printer = _Printer(session, out, as_json=getattr(arguments, "json", False))
    caught: list[int] = []

    def stop(number: int) -> None:
        caught.append(number)
        session.submit(commands.Interrupt())

    try:
        await _fetch_model(session, yes=arguments.yes)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        session.subscribe(printer.show)
        printer.show(session.events[0])
        await session.start(begin=False)
        _begin(session, arguments, prompt.strip() or session.first_request)
        await session.idle()
    finally:
        await session.close()
    ending = printer.ending or TurnEnded(outcome="interrupted")
    if ending.outcome != "done" and ending.text:
        complain(ending.text)
    elif ending.text and not printer.as_json:
        printer.write(clean(ending.text + "\n").encode())
    for line in session.farewell():
        remark(line)
    return 128 + caught[0] if caught else _CODES[ending.outcome]


def _begin(session: Session, arguments: Namespace, prompt: str) -> None:
    if workflow := getattr(arguments, "workflow", None):
        session.obey(commands.RunWorkflow(workflow=workflow, goal=prompt))
    elif getattr(arguments, "plan", False):
        session.obey(commands.Plan(goal=prompt))
    else:
        take_up(session, prompt)


class _Printer:
    def __init__(self, session: Session, out: BinaryIO, *, as_json: bool) -> None:
        self.as_json = as_json
        self.ending: TurnEnded | None = None
        self._session = session
        self._out = out

    def show(self, event: Event) -> None:
        if isinstance(event, TurnEnded) and not event.thread:
            self.ending = event
        if self.as_json:
            self.write(encode(event))
        elif line := progress_line(event):
            remark(line)

    def write(self, data: bytes) -> None:
        try:
            self._out.write(data)
            self._out.flush()
        except OSError:
            # Nobody reads us any more, so nobody would learn what the agent does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            self._session.submit(commands.Interrupt())


async def _fetch_model(session: Session, *, yes: bool) -> None:
    local = session.loop.role.client.endpoint.settings.local
    if not local:
        return
    from ..core.models import embedded

    if (wanted := await embedded.missing(local)) is None:
        return
    what = f"{wanted.repo}/{wanted.file} ({size(wanted.size)})"
    if not confirm(f"Download {what}?", yes=yes):
        raise UsageError("The embedded model was not downloaded. Choose another with --model.")
    remark(f"Downloading {what}")
    shown = {0}

    def progress(done: int, total: int) -> None:
        if (tenth := done * 10 // max(total, 1)) not in shown:
            shown.add(tenth)
            remark(f"  {tenth * 10}%")

    await embedded.download(wanted, progress)


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)
    if len(data) > MAX_PROMPT_BYTES:
        raise UsageError("The request is over 10 MB. Put it in a file, and name the file.")
    return decode_text(data, name="Standard input")
