"""The commands of a task, each read from the supervisor or from its recording."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ...core.events import ProcessChanged
    from ...executors.processes import Output, Process, Recording, Sample, Status, Supervisor

OPEN_RECORDINGS = 32


@dataclass
class Run:
    """One start of a command. A restart is another run with the same name."""

    event: ProcessChanged  # the latest
    started: float
    abandoned: bool = False  # the app ended without recording what became of it

    @property
    def alive(self) -> bool:
        return self.event.alive and not self.abandoned

    @property
    def waiting(self) -> bool:
        return self.alive and self.event.headline.startswith("waiting")


class Reading(NamedTuple):
    output: Output
    status: Status | None
    samples: Sequence[Sample]


class Runs:
    """With no supervisor, everything is read as it was at `moment`."""

    def __init__(self, log_dir: Path, supervisor: Supervisor | None = None) -> None:
        self.log_dir = log_dir
        self.supervisor = supervisor
        self.moment = math.inf
        self.all: list[Run] = []
        self.places: dict[str, int] = {}  # by key
        self._recording = lru_cache(OPEN_RECORDINGS)(self._open)

    def clear(self) -> None:
        self.all, self.places = [], {}

    def note(self, event: ProcessChanged) -> Run:
        if event.key not in self.places:
            self.places[event.key] = len(self.all)
            self.all.append(Run(event, event.time))
        run = self.all[self.places[event.key]]
        run.event = event
        return run

    def process(self, run: Run) -> Process | None:
        """None for a run of an earlier start of the app, or one whose name a later run took."""
        process = self.supervisor.get(run.event.name) if self.supervisor else None
        return process if process and process.key == run.event.key else None

    def read(self, run: Run) -> Reading:
        if process := self.process(run):
            return Reading(process.output, process.status, process.samples)
        return Reading(*self._recording(run.event.key).at(self.moment))

    def elapsed(self, run: Run) -> float:
        if process := self.process(run):
            return process.status.elapsed
        return (self.moment if run.alive else run.event.time) - run.started

    def _open(self, key: str) -> Recording:
        from ...executors.processes import Recording

        return Recording(self.log_dir, key)
