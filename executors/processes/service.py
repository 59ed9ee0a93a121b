"""A long-lived child that we talk to over its standard input and output."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import AgentError
from .keeper.main import GRACE
from .launcher import Keeper, Launcher

LONGEST_LINE = 1 << 28


class Service:
    def __init__(
        self,
        keeper: Keeper,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        incoming: asyncio.ReadTransport,
    ) -> None:
        self.reader = reader
        self.writer = writer
        self.pid = keeper.shell
        self.closed = False
        self._keeper = keeper
        self._incoming = incoming
        keeper.on_change = self._end_with_the_server

    @property
    def exit_code(self) -> int | None:
        return self._keeper.code

    async def close(self) -> None:
        """Close its input, give it a moment to finish, then end its whole tree."""
        self.closed = True
        self.writer.close()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(GRACE / 2):
                    await self._keeper.gone.wait()
        finally:
            self._keeper.end()
            self._incoming.close()
        await self._keeper.gone.wait()

    def _end_with_the_server(self) -> None:
        # A surviving child would hold the pipe open, and the reader would never see its end.
        if self._keeper.code is not None:
            self._keeper.end()


async def open_service(
    launcher: Launcher, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stderr: Path
) -> Service:
    program = argv[0] if argv else ""
    found = shutil.which(cwd / program if "/" in program else program, path=env.get("PATH"))
    if not found:
        raise AgentError(f"Cannot run {program!r}: no such program. Install it, or give its path.")
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
        try:
            stderr.parent.mkdir(parents=True, exist_ok=True)
            errors = theirs.enter_context(stderr.open("ab"))
        except OSError:
            errors = theirs.enter_context(Path(os.devnull).open("ab"))
        stdin, write_end = os.pipe()
        read_end, stdout = os.pipe()
        theirs.callback(os.close, stdin)
        theirs.callback(os.close, stdout)
        source = ours.enter_context(os.fdopen(read_end, "rb", 0))
        sink = ours.enter_context(os.fdopen(write_end, "wb", 0))
        keeper = await launcher.launch(
            [str(found), *argv[1:]],
            cwd=cwd,
            env=env,
            tty=False,
            descriptors=(stdin, stdout, errors.fileno()),
        )
        ours.callback(keeper.close)
        reader = asyncio.StreamReader(LONGEST_LINE)
        incoming, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), source
        )
        outgoing, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sink
        )
        ours.pop_all()
    return Service(keeper, reader, asyncio.StreamWriter(outgoing, protocol, None, loop), incoming)
