"""The embedded model's process: `python -P serve.py FILE PORT WINDOW`, with LLAMA_API_KEY set."""

import importlib
import os
import signal
import sys
from typing import Any


def main(file: str, port: str, window: str) -> None:
    llama: Any = importlib.import_module("xllamacpp")
    options = llama.CommonParams()
    options.model.path = file
    options.hostnames = ["127.0.0.1"]
    options.port = int(port)
    options.api_keys = [os.environ["LLAMA_API_KEY"]]
    options.n_ctx = int(window)
    options.n_parallel = 1
    options.cache_ram_mib = 1024  # llama.cpp's 8 GB of saved prompts is too much for a laptop
    options.ui = False
    try:
        _server = llama.Server(options)
    except RuntimeError:
        sys.exit(1)  # llama.cpp has logged the cause, which a traceback would push out of sight
    # Its own handlers take long to stop it, and it has nothing to save.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_DFL)
    while True:
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
