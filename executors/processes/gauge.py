"""CPU and memory of a command's whole tree."""

import contextlib
import time
from typing import TYPE_CHECKING

from . import text
from .status import WORKING_CPU, Child

if TYPE_CHECKING:
    import psutil

SHORTEST = 0.09  # seconds over which CPU time, which ticks every 10 ms, means anything


class Gauge:
    def __init__(self) -> None:
        self.children: tuple[Child, ...] = ()
        self.cpu = 0.0
        self.memory = 0
        self.working = False  # it used more CPU than a timer or a heartbeat would
        self.runnable = False
        self.stopped: set[int] = set()
        self._processes: dict[int, psutil.Process] = {}
        self._spent: dict[int, float] = {}
        self._total = 0.0
        self._time = time.monotonic()

    def measure(self, pids: list[int]) -> None:
        import psutil

        now = time.monotonic()
        span = max(now - self._time, SHORTEST)
        processes: dict[int, psutil.Process] = {}
        children: list[Child] = []
        spent: dict[int, float] = {}
        states: dict[int, str] = {}
        total = 0.0
        for pid in pids:
            with contextlib.suppress(psutil.Error, OSError):
                process = processes[pid] = self._processes.get(pid) or psutil.Process(pid)
                with process.oneshot():
                    times, state = process.cpu_times(), process.status()
                    spent[pid] = times.user + times.system
                    # Children too short-lived to be seen show in their parent's account.
                    total += spent[pid] + times.children_user + times.children_system
                    if state != psutil.STATUS_ZOMBIE:
                        states[pid] = state
                        cpu = 100 * max(0, spent[pid] - self._spent.get(pid, 0)) / span
                        memory = process.memory_info().rss
                        children.append(Child(pid, _command(process), round(cpu, 1), memory))
        used = max(0, total - self._total)
        self.children = tuple(children)
        self.cpu = round(100 * used / span, 1)
        self.memory = sum(child.memory for child in children)
        self.working = used > 0.015 and self.cpu >= WORKING_CPU
        self.runnable = psutil.STATUS_RUNNING in states.values()
        self.stopped = {pid for pid, state in states.items() if state == psutil.STATUS_STOPPED}
        self._processes = processes
        if now - self._time >= SHORTEST:
            self._spent, self._total, self._time = spent, total, now

    def ports(self) -> set[int]:
        """Listening TCP ports, the portable and slow way."""
        import psutil

        ports: set[int] = set()
        for process in self._processes.values():
            with contextlib.suppress(psutil.Error, OSError):
                sockets = process.net_connections("tcp")
                ports |= {s.laddr[1] for s in sockets if s.status == psutil.CONN_LISTEN and s.laddr}
        return ports

    def kill(self) -> None:
        """Kill the processes last seen, for when their keeper is no longer there to do it."""
        import psutil

        for process in self._processes.values():
            with contextlib.suppress(psutil.Error):
                process.kill()  # which checks the start time against pid reuse


def _command(process: "psutil.Process") -> str:
    line = " ".join(process.cmdline()) or process.name()
    if len(line) > 200:
        # Whole words only: an export could not mask half of a key.
        line = line[:200].rpartition(" ")[0] + " …"
    return text.strip(" ".join(line.split())).encode(errors="replace").decode()
