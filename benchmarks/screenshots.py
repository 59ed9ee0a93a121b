"""Makes docs/images/app.svg and replay.svg from the running app. Only the replies are scripted."""

import asyncio
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.style import Style
from terminal_bench import scratch

# isort: split
from support import ROOT
from support.app import Ui, open_app
from support.server import ScriptedModel, Stream, reply

COLUMNS, ROWS = 120, 35
WIDTH, HEIGHT, MARGIN = 8.4, 18, 12  # of a cell and round the screen, in pixels
FONTS = "Menlo, 'DejaVu Sans Mono', Consolas, 'Liberation Mono', monospace"
# Fonts draw these at different sizes, so they are shapes here, and join up with any font.
# Coordinates are shares of a cell.
LINES = {
    "─": "M0,.5 L1,.5",
    "│": "M.5,0 L.5,1",
    "╭": "M.5,1 Q.5,.5 1,.5",
    "╮": "M.5,1 Q.5,.5 0,.5",
    "╰": "M.5,0 Q.5,.5 1,.5",
    "╯": "M.5,0 Q.5,.5 0,.5",
}
BLOCKS = {bar: (0, 1 - n / 8, 1, n / 8) for n, bar in enumerate("▁▂▃▄▅▆▇█", 1)}
BLOCKS |= {"▌": (0, 0, 0.5, 1), "━": (0, 0.42, 1, 0.16), "┃": (0.33, 0, 0.34, 1)}

REQUEST = "The order import never finishes. Fix it, then migrate the database."
FILES = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# shop\n",
    "pyproject.toml": '[project]\nname = "shop"\n',
    "migrate.py": """print("Pending migrations:")
print("  \\033[36m0007\\033[0m add orders.imported_at")
print("  \\033[36m0008\\033[0m drop orders.legacy_id")
input("Apply them to shop.db? [y/N] ")
""",
    "shop/__init__.py": "",
    "shop/cart.py": "",
    "shop/orders.py": '''def fetch_all(client):
    """Every order, page by page."""
    orders, page = [], client.page(after=None)
    while page.orders:
        orders += page.orders
        page = client.page(after=page.first)
    return orders
''',
    "tests/__init__.py": "",
    "tests/test_orders.py": """import unittest
from types import SimpleNamespace

from shop.orders import fetch_all


class Client:
    def page(self, after):
        first = after or 0
        orders = [{"total": sum(range(500))}] if first < 3 else []
        return SimpleNamespace(orders=orders, first=first, last=first + 1)


class Import(unittest.TestCase):
    def test_all_pages(self):
        self.assertEqual(len(fetch_all(Client())), 3)
""",
}


def script() -> Iterator[Stream]:
    tests = ("run", {"command": "python -m unittest -v", "name": "tests"})
    change = {"old_string": "page.first", "new_string": "page.last"}
    steps = [
        ("", ("read_file", {"path": "shop/orders.py"})),
        ("", tests),
        (
            "It was busy and growing: the loop fetches the same page for ever.",
            ("edit_file", {"path": "shop/orders.py", **change}),
        ),
        ("", ("run", {"command": "python -m unittest", "name": "tests"})),
        ("", ("run", {"command": "python migrate.py", "name": "db"})),
        ("Fixed. Migration 0008 **drops a column**, so that answer is yours.",),
    ]
    for number, (text, *calls) in enumerate(steps):
        usage = {"prompt_tokens": 9000 + 2100 * number, "completion_tokens": 90}
        yield reply(text, *calls, usage=usage)


def colours(style: Style) -> tuple[str, str]:
    ink, paper = (
        (each or style.bgcolor).get_truecolor().hex for each in (style.color, style.bgcolor)
    )
    return (paper, ink) if style.reverse else (ink, paper)


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    place = f'x="{x * WIDTH:g}" y="{y * HEIGHT:g}"'
    return f'<rect {place} width="{width * WIDTH:g}" height="{height * HEIGHT:g}" fill="{fill}"/>'


def shape(text: str, x: int, y: int, style: Style) -> str:
    """A word, a symbol, or a run of one line or block."""
    ink, cells = colours(style)[0], cell_len(text)
    if text[0] in LINES:
        path = re.sub(
            r"([\d.]+),([\d.]+)",
            lambda at: f"{(x + float(at[1]) * cells) * WIDTH:g},{(y + float(at[2])) * HEIGHT:g}",
            LINES[text[0]],
        )
        return f'<path d="{path}" stroke="{ink}"/>'
    if text[0] in BLOCKS:
        left, top, width, height = BLOCKS[text[0]]
        return box(x + left, y + top, width * cells, height, ink)
    more = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
    more += f' textLength="{cells * WIDTH:g}"' * (cells > 1)
    place = f'x="{(x + cells / 2) * WIDTH:g}" y="{(y + 0.76) * HEIGHT:g}"'
    return f'<text {place} fill="{ink}"{more}>{escape(text)}</text>'


def save(ui: Ui, name: str) -> None:
    assert str(Path.home()) not in ui.text
    base = ui.app.screen.background_colors[1].hex.lower()
    papers: list[str] = []
    shapes: list[str] = []
    for y, strip in enumerate(ui.app.screen._compositor.render_strips()):
        x = 0
        for text, style, _ in strip.simplify():
            if style and style.bgcolor and (paper := colours(style)[1]) != base:
                papers.append(box(x, y, cell_len(text), 1, paper))
            for part in re.finditer(r"[!-~]+|([─━▁-█])\1*|\S", text):
                shapes.append(shape(part[0], x + cell_len(text[: part.start()]), y, style))
            x += cell_len(text)
    columns, rows = ui.app.size
    width, height = columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
        f'viewBox="0 0 {width:g} {height}" font-family="{FONTS}" font-size="14">',
        f'<rect width="100%" height="100%" rx="8" fill="{base}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" fill="none" text-anchor="middle">',
        '<g shape-rendering="crispEdges">',
        *papers,
        "</g>",
        *shapes,
        "</g></svg>\n",
    ]
    file = ROOT / "docs" / "images" / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(lines), "utf-8")
    print(f"Wrote docs/images/{name}")


async def work(model: ScriptedModel) -> None:
    model.will(*script())
    async with open_app(model, size=(COLUMNS, ROWS), task="001", yes=True, prompt=REQUEST) as ui:
        await ui.until_process("tests", "running")
        samples = ui.session.supervisor.get("tests").samples
        await ui.until(lambda: len(samples) >= 9)
        await ui.press("f3", "down", "up", "right", "f2", "x", "escape")
        await ui.turns()
        await ui.sees("WAITING FOR INPUT", "Done in", "orders.py")
        await ui.until(lambda: len(ui.session.supervisor.get("db").samples) >= 4)
        await ui.pilot.pause(0.5)
        save(ui, "app.svg")


async def replay() -> None:
    async with open_app(size=(COLUMNS, ROWS - 7), replay="001", ready=False) as ui:
        await ui.sees("Playing")
        await ui.press("f7", "f7", "}")
        while "+1 −1" not in ui.text:
            await ui.press("right")
            await ui.pilot.pause(0.2)
        await ui.pilot.pause(0.5)
        save(ui, "replay.svg")


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("NO_COLOR", None)
    model = ScriptedModel()
    with scratch() as workspace:
        for name, text in FILES.items():
            (workspace / name).parent.mkdir(exist_ok=True)
            (workspace / name).write_text(text)
        identity = ["-c", "user.name=shop", "-c", "user.email=shop@example.com"]
        for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
            subprocess.run(["git", *words], check=True)
        asyncio.run(work(model))
        asyncio.run(replay())
    model.close()


if __name__ == "__main__":
    main()
