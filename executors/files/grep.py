"""A program that searches as `rg` does: `grep SECONDS ENCODING PATTERN FILE...`.

It is a process of its own because a regular expression cannot be interrupted in a thread.
"""

import os
import re
import signal
import sys

from ..errors import AgentError
from .text import read_text

WIDTH = 300


def main(seconds: str, encoding: str, pattern: str, *files: str) -> None:
    signal.alarm(int(seconds))  # so that it ends even if the app is killed
    search = re.compile(pattern).search
    for file in files:
        try:
            text = read_text(file, encoding)
        except AgentError:
            continue
        for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
            if text and search(line):
                shown = line[:WIDTH] + " [... omitted end of long line]" * (len(line) > WIDTH)
                sys.stdout.buffer.write(os.fsencode(file) + f"\0{number}:{shown}\n".encode())
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
