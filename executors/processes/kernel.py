"""What Linux shows in /proc about why a process is blocked."""

# ruff: noqa: PTH115, PTH116, PTH208 (these run at every tick, where pathlib triples the cost)

import os
import platform
import re
import struct
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from .keeper.tree import read

# "read" cannot go on without input. "poll" would take input, but may be waiting for more besides.
Blocked = Literal["read", "poll", "unknown"]

_GENERIC = {
    "read": (63, 65, 76),
    "poll": (73,),
    "select": (72,),
    "epoll": (22, 441),
    "redo": (128,),
}
_X86 = {
    "read": (0, 19, 275),
    "poll": (7, 271),
    "select": (23, 270),
    "epoll": (232, 281, 441),
    "redo": (219,),
}
_TABLE = {"x86_64": _X86, "aarch64": _GENERIC, "riscv64": _GENERIC}.get(platform.machine(), {})
_CALLS = {number: kind for kind, numbers in _TABLE.items() for number in numbers}
_DEV_TTY = os.makedev(5, 0)
_WATCHED = re.compile(rb"tfd:\s*(\d+) events:\s*([0-9a-f]+)")
_POLLIN = 1


def blocked_on_terminal(pids: Iterable[int], device: int) -> Blocked | None:
    """How these processes wait for the terminal, if they do."""
    found: set[Blocked] = set()
    for pid in pids:
        try:
            found.update(_waits(pid, device))
        except PermissionError:
            found.add("unknown")
        except OSError:
            continue
    return next((kind for kind in ("read", "poll", "unknown") if kind in found), None)


def _waits(pid: int, device: int) -> Iterator[Blocked]:
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            words = read(f"/proc/{pid}/task/{thread}/syscall").split()
            if len(words) < 4 or not (kind := _CALLS.get(int(words[0]))):
                continue
            awaited = _awaited(pid, kind, int(words[1], 16), int(words[2], 16))
            if any(_is_terminal(pid, descriptor, device) for descriptor in awaited):
                yield "read" if kind == "read" else "poll"
        except PermissionError:
            raise
        except (OSError, OverflowError, struct.error):
            continue  # the thread has moved on


def _awaited(pid: int, kind: str, first: int, second: int) -> list[int]:
    """The descriptors that a blocked call wants to read, from its first two arguments."""
    if kind == "read":
        return [first]
    if kind == "epoll":
        watched = _WATCHED.findall(read(f"/proc/{pid}/fdinfo/{first}"))
        return [int(fd) for fd, events in watched[:256] if int(events, 16) & _POLLIN]
    if kind == "select":
        count = min(first, 1024) if second else 0
        bits = int.from_bytes(_peek(pid, second, (count + 7) // 8), "little")
        return [fd for fd in range(count) if bits >> fd & 1]
    # After a pause, poll shows as a restarted call. So do sleeps and futexes, but their second
    # argument is never this small a count.
    if kind == "redo" and second > 8:
        return []
    entries = struct.iter_unpack("ihh", _peek(pid, first, 8 * min(second, 256)))
    return [fd for fd, events, _ in entries if events & _POLLIN]


def _peek(pid: int, address: int, count: int) -> bytes:
    if not count:
        return b""
    with Path(f"/proc/{pid}/mem").open("rb", 0) as memory:
        return os.pread(memory.fileno(), count, address)


def _is_terminal(pid: int, descriptor: int, device: int) -> bool:
    try:
        # Asking for the name first spares a stat of some file on a hung network mount.
        link = f"/proc/{pid}/fd/{descriptor}"
        return os.readlink(link).startswith("/dev/") and os.stat(link).st_rdev in (device, _DEV_TTY)
    except FileNotFoundError:
        return False


class Listeners:
    """The system's listening TCP sockets, read once for all the commands that ask together."""

    def __init__(self) -> None:
        self._ports: dict[str, int] = {}
        self._read = 0.0

    def ports(self, pids: Iterable[int]) -> set[int]:
        sockets = {link for pid in pids for link in _links(pid) if link.startswith("socket:")}
        if sockets and time.monotonic() > self._read + 0.05:
            self._ports = dict(_listening())
            self._read = time.monotonic()
        return {self._ports[link] for link in sockets if link in self._ports}


def _links(pid: int) -> Iterator[str]:
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return
    for descriptor in descriptors[:1024]:
        try:
            yield os.readlink(f"/proc/{pid}/fd/{descriptor}")
        except OSError:
            continue


def _listening() -> Iterator[tuple[str, int]]:
    for table in ("tcp", "tcp6"):
        try:
            with Path("/proc/net", table).open(encoding="ascii") as rows:
                next(rows, None)
                for row in map(str.split, rows):
                    if row[3] != "0A":
                        break  # listeners come first
                    yield f"socket:[{row[9]}]", int(row[1].rpartition(":")[2], 16)
        except OSError:
            continue
