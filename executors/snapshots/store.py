"""Content by its hash, as the loose objects of a bare git repository.

The format is git's, so `git cat-file` can rescue a file. Writing it ourselves means that no process
is started, and that no attribute or filter can alter a byte.
"""

import contextlib
import hashlib
import os
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from ..errors import AgentError
from ..files.atomic import sibling

KEPT_DAYS = 30
_SWEEP_DAYS = 7
_DAY = 86_400


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.failure: str | None = None  # why something could not be saved

    def open(self) -> bool:
        """Make the store if it is missing. True if it was there."""
        if os.path.lexists(self.folder / "HEAD"):
            return True
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            for name in ("objects", "refs"):
                (self.folder / name).mkdir(exist_ok=True)
        except OSError as error:
            self.failure = error.strerror
        self.write("swept", b"")
        self.write("HEAD", b"ref: refs/heads/none\n")
        return False

    def put(self, data: bytes) -> tuple[str, bool]:
        """The content's id, and whether it is saved. On a full disk the id is still of use."""
        header = b"blob %d\0" % len(data)
        digest = hashlib.sha1(header, usedforsecurity=False)
        digest.update(data)
        id = digest.hexdigest()
        if self._touch(id):
            return id, True
        packer = zlib.compressobj(1)
        return id, self.write(
            _name(id), packer.compress(header) + packer.compress(data) + packer.flush()
        )

    def has(self, id: str) -> bool:
        return os.path.lexists(self.folder / _name(id))

    def get(self, id: str) -> bytes:
        try:
            whole = zlib.decompress((self.folder / _name(id)).read_bytes())
        except (OSError, zlib.error):
            whole = b""
        if hashlib.sha1(whole, usedforsecurity=False).hexdigest() != id:
            raise AgentError("its saved copy is missing or damaged")
        return whole[whole.index(b"\0") + 1 :]

    def read(self, name: str) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return None

    def write(self, name: str, data: bytes) -> bool:
        """Whole or not at all, but not synced: there can be a great many."""
        path = self.folder / name
        draft = sibling(path)
        try:
            try:
                draft.write_bytes(data)
            except FileNotFoundError:
                path.parent.mkdir(exist_ok=True)
                draft.write_bytes(data)
            draft.replace(path)
        except OSError as error:
            self.failure = error.strerror
            with contextlib.suppress(OSError):
                draft.unlink()
            return False
        return True

    def sweep(self, in_use: Iterable[str]) -> None:
        """Once a week, drop what has not been part of the workspace for `KEPT_DAYS`."""
        with contextlib.suppress(OSError):
            if time.time() - (self.folder / "swept").stat().st_mtime < _SWEEP_DAYS * _DAY:
                return
        for id in in_use:
            self._touch(id)
        oldest = time.time() - (KEPT_DAYS + _SWEEP_DAYS) * _DAY
        for path in self.folder.glob("objects/??/*"):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < oldest:
                    path.unlink()
        self.write("swept", b"")

    def _touch(self, id: str) -> bool:
        path = f"{self.folder}/{_name(id)}"
        try:
            os.utime(path)
            return os.lstat(path).st_size > 0  # a power cut leaves unsynced files empty
        except OSError:
            return False


def _name(id: str) -> str:
    return f"objects/{id[:2]}/{id[2:]}"
