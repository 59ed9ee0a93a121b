"""Outside text made safe for a terminal, and short forms of numbers. Standard library only."""

import re
import unicodedata

# A string sequence (OSC, DCS and their like) is dropped whole only if it ends on its own line.
# Otherwise a stray introducer would hide all the text after it.
_SEQUENCE = (
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x90-\x9f\n]*(?:\x07|\x9c|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
)
_BREAK = r"\r+\n?|[\x85\u2028\u2029]"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]"
_SURROGATE = r"[\ud800-\udfff]"
# The only one that the first frame needs, and so the only one that is compiled at once.
_SUSPECT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
_UNUSUAL = r"[^\t\n -~]"
# Letters, marks and symbols that draw nothing.
_BLANK = (
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


def clean(text: str) -> str:
    """Drop escape sequences, control characters and bidi overrides. Tabs and newlines stay."""
    if not _SUSPECT.search(text):
        return text
    text = re.sub(_BREAK, "\n", re.sub(_SEQUENCE, "", text))
    return re.sub(_SURROGATE, "\ufffd", re.sub(_CONTROL, "", text))


def hidden(text: str) -> list[tuple[int, int]]:
    """Where the sequences and control characters are, which `clean` would drop."""
    return [match.span() for match in re.finditer(f"{_SEQUENCE}|{_CONTROL}", text)]


def visible(text: str) -> str:
    """Show every control, bidi and invisible character, for text that is to be approved."""
    return re.sub(_UNUSUAL, lambda match: _reveal(match[0]), text)


def _reveal(character: str) -> str:
    code = ord(character)
    if code < 0x20:
        return chr(0x2400 + code)
    if code == 0x7F:
        return "\u2421"
    if unicodedata.category(character)[0] in "CZ" or re.match(_BLANK, character):
        return f"<U+{code:04X}>"
    return character


def one_line(text: str) -> str:
    """Clean text with each run of white space as one space."""
    return " ".join(clean(text).split())


def duration(seconds: float) -> str:
    """0.4s, 12s, 3m05s, 2h10m."""
    seconds = max(seconds, 0)
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, whole = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{whole:02}s" if minutes else f"{whole}s"


def size(amount: float) -> str:
    """Bytes: 512 B, 1.5 KB, 34 MB."""
    return _scaled(amount, 1024, (" B", " KB", " MB", " GB", " TB"))


def count(amount: float) -> str:
    """Tokens and the like: 950, 1.2k, 128k, 1.5M."""
    return _scaled(amount, 1000, ("", "k", "M", "B"))


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def _scaled(amount: float, step: int, units: tuple[str, ...]) -> str:
    power = 0
    while amount >= 999.5 and power < len(units) - 1:
        amount /= step
        power += 1
    digits = f"{amount:.1f}".removesuffix(".0") if power and amount < 9.95 else f"{amount:.0f}"
    return digits + units[power]
