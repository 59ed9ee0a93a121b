"""Roles such as "muted" or "keyword", as styles of the current theme."""

from typing import cast

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color, ColorParseError
from textual.strip import Strip
from textual.widget import Widget

from .rows import Row, Spans

KEPT = 400  # strips

_INKS = {
    "primary": "primary",
    "accent": "accent",
    "success": "success",
    "warning": "warning",
    "error": "error",
    "keyword": "accent",
    "function": "primary",
    "string": "success",
    "number": "warning",
    "type": "warning",
    "literal": "primary",
}
# The theme's colour, and how much of it is mixed into the background.
_TINTS = {
    "block": ("foreground", 0.045),
    "said": ("primary", 0.12),
    "added": ("success", 0.12),
    "removed": ("error", 0.12),
    "added-word": ("success", 0.28),
    "removed-word": ("error", 0.28),
    "selected": ("primary", 0.4),
}


class Palette:
    def __init__(self, widget: Widget) -> None:
        app = cast(App[object], widget.app)  # pyright: ignore[reportUnknownMemberType]
        theme = app.theme_variables
        paper = widget.background_colors[1]
        ink = Color.parse(theme["foreground"])
        self._base = Style(color=ink.rich_color, bgcolor=paper.rich_color)
        self._styles: dict[str, Style] = {}
        self._strips: dict[tuple[Row, int, str], Strip] = {}
        self._roles = {name: Style.parse(name) for name in ("bold", "italic", "strike")}
        self._roles |= {"link": Style(underline=True), "match": Style(reverse=True)}
        for role, name in _INKS.items():
            self._roles[role] = Style(color=Color.parse(theme[name]).rich_color)
        self._untinted = ink.ansi is not None or paper.ansi is not None or app.no_color
        if self._untinted:
            # The terminal's own colours are unknown, so none can be mixed.
            self._roles |= {
                "muted": Style(dim=True),
                "faint": Style(dim=True),
                "said": Style(bold=True),
                "added": self._roles["success"],
                "removed": self._roles["error"],
                "added-word": Style(bold=True, underline=True),
                "removed-word": Style(bold=True, underline=True),
                "selected": Style(reverse=True),
            }
        else:
            try:
                muted = paper + Color.parse(theme["text-muted"])
            except ColorParseError:  # Textual's own themes say "auto 60%"
                muted = paper.blend(ink, 0.62, 1)
            self._roles["muted"] = Style(color=muted.rich_color)
            self._roles["faint"] = Style(color=paper.blend(muted, 0.5, 1).rich_color)
            for role, (name, amount) in _TINTS.items():
                tint = paper.blend(Color.parse(theme[name]), amount, 1)
                self._roles[role] = Style(bgcolor=tint.rich_color)
        self._roles["comment"] = self._roles["muted"] + Style(italic=True)

    def style(self, roles: str) -> Style:
        if (style := self._styles.get(roles)) is None:
            names = roles.split()
            if self._untinted:  # or a string in a removed line would be green
                names.sort(key=lambda role: role in ("added", "removed"))
            found = [self._roles[role] for role in names if role in self._roles]
            style = self._styles[roles] = Style.combine([self._base, *found])
        return style

    def painted(self, row: Row, width: int, margin: str) -> Strip:
        """While a reply streams, most rows only move up, so their strips are kept."""
        key = row, width, margin
        if key not in self._strips:
            if len(self._strips) > KEPT:
                self._strips.clear()
            self._strips[key] = self.strip(row.lead, row.coloured(), row.fill, width, margin)
        return self._strips[key]

    def strip(self, lead: Spans, spans: Spans, fill: str, width: int, margin: str = "") -> Strip:
        """`margin` stands on the left, and as much room is left on the right."""
        edge = [(margin, "accent" if margin.strip() else "")] if margin else []
        segments = [Segment(text, self.style(role)) for text, role in (*edge, *lead)]
        segments += [Segment(text, self.style(f"{fill} {role}")) for text, role in spans]
        segments = Segment.adjust_line_length(segments, width - len(margin), self.style(fill))
        segments += [Segment(" " * len(margin), self.style(""))] if margin else []
        return Strip(Segment.simplify(segments), width)
