"""The demo's project and its script."""

from collections.abc import Generator
from typing import Any

Turn = tuple[str, list[tuple[str, dict[str, Any]]]]
Script = Generator[Turn, str]  # is sent the last message of each request

REQUEST = "The tests never finish. Find out why, fix it, and show me that it works."
AFTERWARDS = "The script ends here. Quit with `Ctrl+Q`, and run `agent-tui` to use a real model."
CONFIG = """
[permissions]
allow = ["run(python3 -B *)"]
"""
FILES = {
    "collatz.py": '''def steps(n):
    """How many steps it takes n to reach 1."""
    count = 0
    while n != 0:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        count += 1
    return count


if __name__ == "__main__":
    print(steps(int(input("Start from? "))), "steps")
''',
    "test_collatz.py": """import unittest

from collatz import steps


class Steps(unittest.TestCase):
    def test_a_long_climb(self):
        self.assertEqual(steps(27), 111)

    def test_one_is_already_there(self):
        self.assertEqual(steps(1), 0)
""",
}
_TESTS = "python3 -B -m unittest -v"


def tour() -> Script:
    yield "", []
    yield "I'll read the code first.", [("read_file", {"path": name}) for name in FILES]
    heard = yield (
        "Now the tests. They will hang, so try it: press **F2** for the processes, then **x** to "
        "kill them, and **Esc** to come back. If you don't, "
        "I get a check-in after ten seconds and do it myself.",
        [("run", {"command": _TESTS, "name": "tests"})],
    )
    if "killed" not in heard:
        yield (
            "The check-in says that it is busy and prints nothing: an endless loop.",
            [("process", {"action": "kill", "name": "tests"})],
        )
    change = {"path": "collatz.py", "old_string": "while n != 0:", "new_string": "while n != 1:"}
    heard = yield (
        ("I was told that you killed it. " if "by the user" in heard else "")
        + "The sequence circles through 4, 2, 1 and never reaches 0, so the loop must stop at 1. "
        "A change needs your approval.",
        [("edit_file", change)],
    )
    if heard.startswith("Edited"):
        yield "The tests again.", [("run", {"command": _TESTS, "name": "tests"})]
        yield (
            "This program asks a question. I am told as soon as it waits.",
            [("run", {"command": "python3 -B collatz.py", "name": "collatz"})],
        )
        yield (
            "It is waiting. Approve, and I type the answer.",
            [("process", {"action": "send", "name": "collatz", "text": "27\n"})],
        )
    yield (
        "Last, a server. It never exits, yet I get its port at once.",
        [("run", {"command": "python3 -B -m http.server 0 --bind 127.0.0.1", "name": "server"})],
    )
    yield (
        "That is the tour. Things to try:\n\n"
        "- **F2**, then **p** and **r** to pause and resume the server\n"
        "- **F3** for the files, `/diff` to review changes and `/undo` to take them back\n"
        "- `!top` to run a command of your own\n"
        "- **Ctrl+Q** to quit. The server ends with the app, however the app ends.",
        [],
    )
