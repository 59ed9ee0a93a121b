"""Read and check theme files. This runs before the first frame, so it does without pydantic."""

import re
import tomllib
from pathlib import Path
from typing import Any

from textual.theme import Theme

DEFAULT = "dark"

_COLORS = (
    "background",
    "surface",
    "panel",
    "border",
    "foreground",
    "muted",
    "primary",
    "accent",
    "success",
    "warning",
    "error",
)
_COLOR = re.compile(
    r"#[0-9a-fA-F]{6}|ansi_(default|(bright_)?(black|red|green|yellow|blue|magenta|cyan|white))"
)


class ThemeError(Exception):
    """A theme file cannot be used. The message names the file and the cause."""


def find(user_folder: Path) -> dict[str, Path]:
    """Theme files by name. One of the user's replaces a built-in one of the same name."""
    folders = (Path(__file__).parent, user_folder)
    return {file.stem: file for folder in folders for file in sorted(folder.glob("*.toml"))}


def load(file: Path) -> Theme:
    try:
        raw = file.read_bytes()
        utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
        data = tomllib.loads(raw.decode("utf-16" if utf16 else "utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ThemeError(f"{file}: {error}") from None
    if problem := _problem(file.stem, data):
        raise ThemeError(f"{file}: {problem}")
    return _theme(file.stem, data)


def _problem(name: str, data: dict[str, Any]) -> str | None:
    keys = ("dark", *_COLORS)
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        return "a theme's file name may hold only letters, digits, - and _."
    if unknown := [key for key in data if key not in keys]:
        return f"unknown key {unknown[0]}. The keys are {', '.join(keys)}."
    if missing := [key for key in keys if key not in data]:
        return f"{', '.join(missing)} must be set."
    if not isinstance(data["dark"], bool):
        return "dark should be true or false."
    for key in _COLORS:
        if not isinstance(data[key], str) or not _COLOR.fullmatch(data[key]):
            return f'{key} should be a colour such as "#7aa2f7" or "ansi_blue".'
    return None


def _theme(name: str, data: dict[str, Any]) -> Theme:
    ansi = data["background"].startswith("ansi_")
    background, primary = data["background"], data["primary"]
    variables = {
        "border": primary,
        "border-blurred": data["border"],
        "scrollbar": data["border"],
        "scrollbar-hover": data["muted"],
        "scrollbar-active": primary,
        "scrollbar-background": background,
        "scrollbar-background-hover": background,
        "scrollbar-background-active": background,
        "scrollbar-corner-color": background,
        "text-muted": data["muted"],
        "foreground-muted": data["muted"],
        "block-cursor-text-style": "bold",
    }
    if ansi:
        # We cannot know the terminal's colours, so highlights swap them and pick none.
        variables |= {
            "ansi-background": "ansi_default",
            "ansi-foreground": "ansi_default",
            "block-cursor-background": "ansi_default",
            "block-cursor-text-style": "bold reverse",
            "block-cursor-blurred-text-style": "bold",
        }
    else:
        variables |= {
            "text": data["foreground"],
            "block-cursor-background": primary,
            "block-cursor-foreground": background,
        }
    colors = {key: data[key] for key in _COLORS if key not in ("border", "muted")}
    return Theme(
        name=name,
        dark=data["dark"],
        ansi=ansi,
        secondary=data["accent"],
        text_alpha=1,
        variables=variables,
        **colors,
    )
