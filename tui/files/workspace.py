"""Keeps a tree the same as the workspace, at no cost while nothing changes."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from . import disk
from .tree import FileTree
from .watch import Changes, Watcher

PAGE = 1000  # entries of one folder at a time
REST = 5  # after a scan, wait this many times as long as it took: a busy folder cannot hog a core


class Workspace:
    """`run()` follows the disk until it is cancelled. The other methods ask it to look again."""

    def __init__(self, root: Path, tree: FileTree, changed: Callable[[], None]) -> None:
        self.root = root
        self.checked = asyncio.Event()  # git's marks have been read since `run()` began
        self._tree = tree
        self._changed = changed
        self._limits: dict[str, int] = {}
        self._stale: set[str] = set()  # folders
        self._edited: set[Path] = set()
        self._git_folder: Path | None = None
        self._relist = asyncio.Event()
        self._recheck = asyncio.Event()
        self._watcher = Watcher(self._noticed)

    async def run(self) -> None:
        self._git_folder = await asyncio.to_thread(disk.git_folder, self.root)
        self._watch()  # its first report has everything read
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._follow_folders())
                group.create_task(self._follow_git())
        finally:
            self._watcher.stop()
            self.checked.clear()

    def reload(self, *folders: str) -> None:
        self._stale.update(folders)
        self._relist.set()

    def check_git(self) -> None:
        self._edited.add(self.root)
        self._recheck.set()

    def show_more(self, folder: str) -> None:
        self._limits[folder] = 2 * self._limits.get(folder, PAGE)
        self.reload(folder)

    async def _follow_folders(self) -> None:
        while await self._relist.wait():
            self._relist.clear()
            limits = {folder: self._limits.get(folder, PAGE) for folder in self._stale}
            self._stale.clear()
            start = time.monotonic()
            listings = await asyncio.to_thread(disk.list_folders, self.root, limits)
            rest = min(REST * (time.monotonic() - start), 1)
            self._tree.listings |= listings
            self._tree.rebuild()
            self._changed()
            self._watch()
            await asyncio.sleep(rest)

    async def _follow_git(self) -> None:
        while await self._recheck.wait():
            self._recheck.clear()
            edited, self._edited = list(self._edited), set()
            # A server that writes an ignored log must not keep git running.
            if not await asyncio.to_thread(disk.any_unignored, self.root, edited):
                continue
            start = time.monotonic()
            if self._git_folder is None and (self.root / ".git").exists():
                self._git_folder = await asyncio.to_thread(disk.git_folder, self.root)
                self._watch()
            if self._git_folder is not None:
                self._tree.git = await asyncio.to_thread(disk.git_status, self.root)
                self._tree.rebuild()
            self.checked.set()
            self._changed()
            await asyncio.sleep(max(REST * (time.monotonic() - start), 0.5))

    def _watch(self) -> None:
        folders = [self.root / folder for folder in self._tree.open_folders()]
        self._watcher.watch([self._git_folder, *folders] if self._git_folder else folders)

    def _noticed(self, changes: Changes) -> None:
        if changes is None or any(path.name in (".gitignore", ".git") for path in changes):
            self.reload(*self._tree.open_folders())
            self.check_git()
            return
        folders = {self.root / folder: folder for folder in self._tree.open_folders()}
        for path, came_or_went in changes.items():
            if path.parent == self._git_folder:
                self._edited.add(self.root)
            elif (folder := folders.get(path.parent)) is not None:
                self._edited.add(path)
                if came_or_went:
                    self.reload(folder)
                    # A folder that was made anew has lost its watch.
                    if path in folders:
                        self._watcher.stop()
        self._recheck.set()
