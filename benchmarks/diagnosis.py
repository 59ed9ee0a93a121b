"""Real programs, waiting and not: is each diagnosed rightly, and how soon?

The baseline is the usual guess: quiet for a second, with a last line that looks like a prompt.
"""

import asyncio
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from agent_tui.executors.processes import Limits, Supervisor

WATCH = 2.0  # seconds for which a program that is not waiting must not be reported as waiting
NODE_ASKS = (
    "require('readline').createInterface(process.stdin, process.stdout).question('Name', Date)"
)
NODE_SERVES = "require('http').createServer().listen(0, '127.0.0.1')"
CASES = {
    "waiting": [
        "python -c 'input(\"Template \")'",
        "python -c 'import getpass; getpass.getpass()'",
        "python -q",
        "python -m asyncio",
        "python -c 'breakpoint()'",
        "python -c 'import curses; curses.wrapper(lambda s: s.getch())'",
        "bash -c 'read -p Continue x'",
        "bash -c 'select x in a b; do break; done'",
        "bash --norc",
        "dash",
        "cat",
        "sort",
        "rm -i notes.txt",
        "less notes.txt",
        "more notes.txt",
        "vim -u NONE notes.txt",
        "ed notes.txt",
        "top",
        "node",
        f'node -e "{NODE_ASKS}"',
        "perl -e '$| = 1; print q(Name); <STDIN>'",
        "awk '{print}'",
        "sqlite3",
        "bc",
        "gdb -q -nx",
        "ssh-keygen -t ed25519 -f key",
        "openssl enc -aes-256-cbc -pbkdf2 -in notes.txt",
        "git init -q && git add -N notes.txt && git add -p",
        "java Ask.java",
    ],
    "listening": [
        "python -m http.server 0 --bind 127.0.0.1",
        f'node -e "{NODE_SERVES}"',
        f'node -e "{NODE_SERVES}; process.stdin.resume()"',
    ],
    "running": [
        "sleep 600",
        "printf 'Continue? '; sleep 600",
        "printf 'Building: '; sleep 600 | cat",
        "tail -f notes.txt",
        "mkfifo pipe; cat pipe",
        "flock notes.txt flock notes.txt true",
        "python -c 'while True: pass'",
        "python -c 'import asyncio; print(\"Ready?\"); asyncio.run(asyncio.sleep(600))'",
        "python -c 'import threading; threading.Event().wait()'",
        "node -e 'process.stdout.write(\"Ready? \"); setInterval(Date, 1000)'",
        "perl -e 'select(undef, undef, undef, 600)'",
        "bash -c 'while :; do echo tick; sleep 0.3; done'",
    ],
}


async def diagnose(supervisor: Supervisor, command: str, folder: Path) -> tuple[str, float, bool]:
    """The state, the seconds since the program last printed, and the baseline's guess."""
    process = await supervisor.start(command, cwd=folder)
    waiting = asyncio.create_task(process.wait())
    active, version = time.monotonic(), 0
    while not waiting.done():
        await asyncio.wait([waiting], timeout=0.01)
        if process.output.version != version:
            active, version = time.monotonic(), process.output.version
    status, latency = waiting.result().status, time.monotonic() - active
    guess = bool(re.search(r"[?:>$#)\]]\s*$", "".join(process.output.tail(1))))
    await process.kill("system")
    return status.state, latency, guess


async def main(folder: Path) -> None:
    os.environ["HOME"] = str(folder)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (folder / "notes.txt").write_text("".join(f"line {n}\n" for n in range(200)))
    (folder / "Ask.java").write_text(
        'class Ask { public static void main(String[] a) { System.console().readLine("Name"); } }'
    )
    right = guessed = total = 0
    latencies: list[float] = []
    for expected, commands in CASES.items():
        patience = WATCH if expected == "running" else 15
        supervisor = Supervisor(folder / "logs", Limits(check_interval=patience))
        for command in commands:
            if not shutil.which(command.split()[0]):
                print(f"skipped, not installed: {command}")
                continue
            state, latency, guess = await diagnose(supervisor, command, folder)
            total += 1
            right += state == expected
            guessed += expected == ("waiting" if guess else "running")
            latencies += [latency] if state != "running" else []
            delay = f"{latency:5.2f} s" if state != "running" else " " * 7
            print(f"{'ok   ' if state == expected else 'WRONG'} {state:9} {delay} {command[:70]}")
        await supervisor.close()
    print(f"right: {right} of {total}, guessing from the last line {guessed} (target: all)")
    print(
        f"from the last output, or the start, to the report: median "
        f"{statistics.median(latencies):.2f} s, slowest {max(latencies):.2f} s (target < 1)"
    )


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(Path(scratch)))
