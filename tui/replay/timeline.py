"""The bar to seek on."""

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from .player import Player
from .tape import MarkKind

HEAD = "●"
# Weakest first: where several fall on one cell, the last wins.
SIGNS: dict[MarkKind, tuple[str, str]] = {
    "turn": ("┃", "$foreground"),
    "error": ("!", "bold $error"),
    "kill": ("✗", "bold $warning"),
}


class Timeline(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Timeline { height: 1; padding: 0 1; }"

    class Sought(Message):
        def __init__(self, position: float) -> None:
            super().__init__()
            self.position = position

        def can_replace(self, message: Message) -> bool:
            # A drag makes these faster than a long task can be drawn.
            return isinstance(message, Timeline.Sought)

    def __init__(self, player: Player) -> None:
        super().__init__()
        self._player = player
        self._marked: dict[int, tuple[MarkKind, float]] = {}
        self._marked_for = (0, 0)
        self._dragging = False

    def cell_of(self, position: float) -> int:
        length = self._player.tape.length
        return round(position / length * (self.size.width - 1)) if length else 0

    def render(self) -> Content:
        head, marks = self.cell_of(self._player.position), self._marks()
        cells = [
            ("━", "$primary") if x < head else ("─", "$text-muted") for x in range(self.size.width)
        ]
        for x, (kind, _) in marks.items():
            cells[x] = SIGNS[kind]
        cells[head] = (cells[head][0], f"{cells[head][1]} reverse") if head in marks else (HEAD, "")
        return Content.assemble(*cells)

    def _marks(self) -> dict[int, tuple[MarkKind, float]]:
        tape = self._player.tape
        if self._marked_for != (len(tape.events), self.size.width):
            self._marked_for = (len(tape.events), self.size.width)
            self._marked = {
                self.cell_of(mark.position): (kind, mark.position)
                for kind in SIGNS
                for mark in reversed(tape.marks)
                if mark.kind == kind
            }
        return self._marked

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._dragging = True
        self.capture_mouse()
        self._seek(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragging:
            self._seek(event)

    def on_mouse_up(self) -> None:
        self._dragging = False
        self.release_mouse()

    def _seek(self, event: events.MouseEvent) -> None:
        x, last = event.screen_x - self.content_region.x, max(self.size.width - 1, 1)
        mark = self._marks().get(x) if 0 < x < last else None
        self.post_message(self.Sought(mark[1] if mark else self._player.tape.length * x / last))
