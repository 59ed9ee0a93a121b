"""An event loop in a thread of its own."""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Portal:
    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    @property
    def here(self) -> bool:
        return threading.current_thread() is self._thread

    def abandon(self) -> None:
        """End the loop, even if its code never yields. A blocked call must return first."""
        self.loop.call_soon_threadsafe(self.loop.stop)
        ident = ctypes.c_ulong(self._thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))

    def _serve(self) -> None:
        with contextlib.suppress(SystemExit):
            self.loop.run_forever()
