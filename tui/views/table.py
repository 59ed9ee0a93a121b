"""Tables that fit their width by wrapping cells, and never by hiding one."""

from collections.abc import Sequence
from itertools import zip_longest

from .rows import Row, Span, Spans, indent, text_of, width_of, wrap

GAP = 2
NARROWEST = 8


def table_rows(
    head: Sequence[Spans], body: Sequence[Sequence[Spans]], aligns: Sequence[str], width: int
) -> list[Row]:
    """An alignment is "right", "center" or anything else for left."""
    head = [[(text, f"{role} bold") for text, role in cell] for cell in head]
    columns = list(zip_longest(head, *body, fillvalue=()))
    wanted = [max(1, *map(width_of, column)) for column in columns]
    room = width - GAP * (len(columns) - 1)
    if body and sum(min(cells, NARROWEST) for cells in wanted) > room:
        return _records(head, body, width)
    widths = _share(wanted, room)
    aligns = [*aligns, *[""] * len(widths)]
    rule = (" " * GAP).join("─" * cells for cells in widths)
    rows = [*_line(head, widths, aligns), Row([(rule, "faint")])]
    lines = [_line(cells, widths, aligns) for cells in body]
    spaced = any(len(line) > 1 for line in lines)
    for index, line in enumerate(lines):
        rows += [Row(), *line] if spaced and index else line
    return rows


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get what they want, and the wide ones share the rest."""
    widths = list(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[index] = min(wanted[index], max(room // (len(wanted) - done), 2))
        room -= widths[index]
    return widths


def _line(cells: Sequence[Spans], widths: list[int], aligns: Sequence[str]) -> list[Row]:
    wrapped = [wrap(cell, cells_wide) for cell, cells_wide in zip(cells, widths, strict=False)]
    rows: list[Row] = []
    for parts in zip_longest(*wrapped, fillvalue=Row()):
        spans: list[Span] = []
        for part, cells_wide, align in zip(parts, widths, aligns, strict=False):
            spare = cells_wide - width_of(part.spans)
            before = {"right": spare, "center": spare // 2}.get(align, 0)
            spans += [(" " * before, ""), *part.spans, (" " * (spare - before + GAP), "")]
        rows.append(Row(spans[:-1]))
    return rows


def _records(head: Sequence[Spans], body: Sequence[Sequence[Spans]], width: int) -> list[Row]:
    """Too many columns to stand side by side: each row becomes a list of names and values."""
    rows: list[Row] = []
    for cells in body:
        record: list[Row] = []
        for name, value in zip_longest(head, cells, fillvalue=()):
            record += wrap([(f"{text_of(name)}: ", "muted"), *value], width - 2)
        rows += indent(record, [("• ", "muted")])
    return rows
