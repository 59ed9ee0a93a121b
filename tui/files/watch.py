"""Changes on disk, in the few folders that are open in the tree."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable, Collection
from pathlib import Path

MAX_FOLDERS = 256  # a small share of the system's watches, which editors need too
STEP_MS = 250  # watchfiles wakes this often to look for changes and for its stop flag
POLL_MS = 2000  # where the system has no watches left

log = logging.getLogger(__name__)

# Paths that changed, each with whether it came or went. None: anything may have changed.
Changes = dict[Path, bool] | None


class Watcher:
    """Watches folders, without their subfolders, and reports on the event loop."""

    def __init__(self, report: Callable[[Changes], None]) -> None:
        self._report = report
        self._folders: set[Path] = set()
        self._stop = threading.Event()

    def watch(self, folders: Collection[Path]) -> None:
        """Replace what is watched. The first report is None, for what changed in between."""
        wanted = set(list(folders)[:MAX_FOLDERS])
        if wanted == self._folders:
            return
        self._stop.set()
        self._folders, self._stop = wanted, threading.Event()
        if wanted:
            arguments = (wanted, self._stop, asyncio.get_running_loop())
            threading.Thread(target=self._run, args=arguments, name="watch", daemon=True).start()

    def stop(self) -> None:
        self.watch(())

    def _run(
        self, folders: set[Path], stop: threading.Event, loop: asyncio.AbstractEventLoop
    ) -> None:
        # Unlike watch(), this class lets us know the moment from which nothing is missed.
        from watchfiles import Change
        from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

        def report(changes: Changes) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(lambda: stop.is_set() or self._report(changes))

        polling = False
        while not stop.is_set():
            paths = [str(path) for path in folders if _watchable(path)]
            try:
                notify = RustNotify(paths, False, polling, POLL_MS, False, True)
            except (OSError, WatchfilesRustInternalError) as error:
                if not all(map(_watchable, map(Path, paths))):
                    continue  # a folder went just now
                if polling:
                    log.warning("The file tree cannot follow changes: %s", error)
                    report(None)
                    return
                polling = True
                continue
            try:
                with notify:
                    report(None)
                    while not isinstance(found := notify.watch(1, STEP_MS, 0, stop), str):
                        moved = {path for kind, path in found if kind != Change.modified}
                        report({Path(path): path in moved for _, path in found})
            except (OSError, WatchfilesRustInternalError):
                stop.wait(STEP_MS / 1000)  # such as a change to a name that is not UTF-8


def _watchable(folder: Path) -> bool:
    try:
        str(folder).encode()
        return folder.is_dir()
    except (UnicodeEncodeError, OSError):
        return False
