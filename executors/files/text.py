"""Bytes to text and back, in whatever encoding a file came in."""

import codecs
import os
import re
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import AgentError

MAX_BYTES = 20 * 2**20
SAMPLE = 8192

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECLARED = re.compile(rb"\A(?:.*\n)?.{0,80}?(?:coding[:=]|charset=)[ \t\"']*([-\w.]+)")


@dataclass(frozen=True)
class Document:
    """A file's text, line endings included. `encode(text)` gives back exactly its bytes."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""
    bare_returns: bool = False  # every line ends in a lone CR, which `text` has as LF

    def encode(self, text: str) -> bytes:
        if self.bare_returns:
            text = re.sub(r"\r?\n", "\r", text)
        try:
            return self.bom + text.encode(self.encoding, _errors(self.encoding))
        except UnicodeEncodeError as error:
            char = text[error.start]
            raise AgentError(
                f"The file's encoding, {self.encoding}, cannot hold {printable(char)} "
                f"(U+{ord(char):04X}). Use an escape or another character, or convert the file."
            ) from None


def read_text(path: Path | str, default: str = "utf-8") -> str:
    """A file's text, with every line ending as \\n."""
    return decode_text(read_bytes(path), default, str(path))


def decode_text(data: bytes, default: str = "utf-8", name: str = "The input") -> str:
    return printable(decode(data, default, name).text).replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Without the stand-ins for undecodable bytes, which JSON and terminals cannot carry."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def read_bytes(path: Path | str, name: str | None = None) -> bytes:
    """A regular file's bytes. Anything that could block or never end is refused unopened."""
    name = name or str(path)
    try:
        require_regular(Path(path).stat(), name)
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > MAX_BYTES else file.read(size + 1) or b""
            if len(data) > size:  # it is growing, or lives in /proc
                data += file.read(MAX_BYTES) or b""
    except FileNotFoundError:
        raise AgentError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise AgentError(f"Cannot read {name}: {error.strerror}.") from None
    except ValueError:
        raise AgentError(f"{name!r} is not a valid path.") from None
    if max(size, len(data)) > MAX_BYTES:
        raise AgentError(
            f"{name} is larger than {MAX_BYTES // 2**20} MB, the limit for a text file. "
            "Take the part you need with a command such as head, tail or grep."
        )
    return data


def require_regular(status: os.stat_result, name: str) -> None:
    if stat.S_ISREG(status.st_mode):
        return
    kinds = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket"}
    kind = kinds.get(stat.S_IFMT(status.st_mode), "a device")
    raise AgentError(f"{name} is {kind}, not a file. Name a regular file.")


def decode(data: bytes, default: str = "utf-8", name: str = "The input") -> Document:
    """Find an encoding that gives the same bytes back. A wrong guess then damages nothing."""
    document = _marked(data) or (_wide(data) if b"\0" in data[:SAMPLE] else _narrow(data, default))
    if document is not None:
        sample = document.text[:SAMPLE]
        if "\0" not in sample and len(_CONTROL.findall(sample)) <= max(2, len(sample) // 20):
            if "\r" in document.text and "\n" not in document.text:
                return replace(document, text=document.text.replace("\r", "\n"), bare_returns=True)
            return document
    raise AgentError(f"{name} is binary, not text. Use a program that knows its format.")


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "strict"


def _exactly(data: bytes, encoding: str, bom: bytes = b"") -> Document | None:
    try:
        text = data.decode(encoding)
        return Document(text, encoding, bom) if text.encode(encoding) == data else None
    except (ValueError, LookupError):
        return None


def _marked(data: bytes) -> Document | None:
    for bom, encoding in _MARKS:
        if data.startswith(bom):
            body = data[len(bom) :]
            if encoding == "utf-8":
                return Document(body.decode(encoding, "surrogateescape"), encoding, bom)
            if document := _exactly(body, encoding, bom):
                return document
    return None


def _wide(data: bytes) -> Document | None:
    """UTF-16 or 32 with no mark: only the right byte order turns the NULs into ASCII."""

    def plain(document: Document) -> float:
        sample = document.text[:SAMPLE]
        if _CONTROL.search(sample):
            return 0
        return sum(char.isascii() for char in sample) / len(sample)

    readings = [document for encoding in _WIDE if (document := _exactly(data, encoding))]
    best = max(readings, key=plain, default=None)
    if best is None or plain(best) == 0:
        return None
    # Narrow text with a stray NUL also decodes as UTF-16, into a run of ideographs.
    narrow = re.fullmatch(rb"[\0\t-\r -~]*", data[:SAMPLE]) or _exactly(data, "utf-8")
    return best if plain(best) > (0.5 if narrow else 0.02) else None


def _narrow(data: bytes, default: str) -> Document:
    default = codecs.lookup(default).name
    declared = _DECLARED.match(data[:400])
    preferred = [declared[1].decode()] if declared else []
    preferred.append(default)
    if not data.isascii() and (document := _exactly(data, "utf-8")):
        return document
    for encoding in preferred:
        if _exactly(b"a\\u+\n", encoding) == Document("a\\u+\n", encoding) and (
            document := _exactly(data, codecs.lookup(encoding).name)
        ):
            return document
    damaged = data.decode("utf-8", "surrogateescape")
    stray = len(_SURROGATE.findall(damaged))
    sound = len(damaged) - len(damaged.encode("ascii", "ignore")) - stray
    if sound >= 4 * stray:
        return Document(damaged)
    chinese = _exactly(data, "gbk") or _exactly(data, "gb18030")
    if chinese and _looks_chinese(data):
        return chinese
    if sound >= stray:
        return Document(damaged)
    return _exactly(data, "cp1252") or Document(data.decode("latin-1"), "latin-1")


def _looks_chinese(data: bytes) -> bool:
    """Accents come singly or in pairs within words; Chinese comes in runs or stands apart."""
    chinese = western = 0
    for index, run in enumerate(re.finditer(rb"[\x80-\xff]+", data)):
        start, end = run.span()
        in_word = data[max(start - 1, 0) : start].isalpha() or data[end : end + 1].isalpha()
        if end - start > 2 or (end - start == 2 and not in_word):
            chinese += end - start
        else:
            western += 1
        if index == 1000:
            break
    return chinese > western
