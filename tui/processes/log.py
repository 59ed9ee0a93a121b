"""A window on a command's whole log, which reads only the lines that it shows."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rich.cells import chop_cells

from ..text import clean

if TYPE_CHECKING:
    from ...executors.processes import Output


class Place(NamedTuple):
    offset: int  # of a line in the log
    part: int = 0  # which of the rows that it wraps to


class LogRow(NamedTuple):
    place: Place
    line: str
    start: int  # the row is line[start:end]
    end: int


class LogWindow(NamedTuple):
    output: Output
    width: int
    height: int

    def rows(self, top: Place, count: int) -> list[LogRow]:
        rows = self._wrap(self.output.lines_after(top.offset, count))
        return [row for row in rows if row.place >= top][:count]

    def up(self, top: Place | None, count: int) -> Place | None:
        """The top after scrolling up. None stands for the live screen, at the end of the log."""
        if top is None:
            rows = self._wrap(self.output.lines_before(self.output.size, self.height + count))
            return rows[-self.height - count :][0].place if rows else None
        lines = self.output.lines_before(top.offset, count) + self.output.lines_after(top.offset, 1)
        rows = [row for row in self._wrap(lines) if row.place < top]
        return rows[-count:][0].place if rows else top

    def down(self, top: Place, count: int) -> Place | None:
        rows = self.rows(top, count + self.height + 1)
        return rows[count].place if len(rows) > count + self.height else None

    def around(self, offset: int, text: str) -> Place | None:
        """The top that puts `text`, in the line at `offset`, a little above the middle."""
        rows = self._wrap(self.output.lines_after(offset, 1))
        column = rows[0].line.lower().find(text.lower()) if rows else 0
        place = next((row.place for row in rows if row.end > column), Place(offset))
        return self.up(place, self.height // 3) if self.height >= 3 else place

    def _wrap(self, lines: list[tuple[int, str]]) -> list[LogRow]:
        rows: list[LogRow] = []
        for offset, text in lines:
            line, start = clean(text).replace("\n", " ").expandtabs(), 0
            for part, piece in enumerate(chop_cells(line, max(self.width, 2)) or [""]):
                rows.append(LogRow(Place(offset, part), line, start, start + len(piece)))
                start += len(piece)
        return rows
