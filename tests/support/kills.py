"""SIGKILL the app at a seeded moment, and check what is left. The benchmark runs this too."""

import json
import random
import subprocess
import time

from . import COMMAND
from .server import Stream, call, chunk, say


def script(request, pace=0.002):
    """Stream, run a command that counts its runs, write a file, answer."""
    messages = request["messages"]
    start = max(i for i, m in enumerate(messages) if m["role"] == "user" and "job " in m["content"])
    job = messages[start]["content"].rpartition("job ")[2]
    step = sum(m["role"] == "assistant" for m in messages[start:])

    def slowly():
        for n in range(30):
            time.sleep(pace)
            yield chunk(content=f"w{n} ")
        yield from call("run", command=f"echo {job} >> runs; sleep 0.15").items

    steps = [Stream(slowly()), call("write_file", path=f"f{job}", content=job), say("finished")]
    return steps[min(step, 2)]


def kill_once(seed, model, workspace, task):
    """Returns the events that the app had shown when it was killed."""
    slow = seed % 4 == 0  # a reply that is killed well over a second after it began
    model.otherwise = lambda request: script(request, 0.08 if slow else 0.002)
    arguments = [COMMAND, "run", "--yes", "--json", "--task", task, f"job {seed}"]
    dice = random.Random(seed)
    lines = dice.randint(22, 32) if slow else dice.choice([*range(5), 12, *range(30, 46)])
    with subprocess.Popen(arguments, cwd=workspace, stdout=subprocess.PIPE, stderr=-3) as app:
        shown = [app.stdout.readline() for _ in range(lines)]
        time.sleep(dice.random() * (0.02 if lines else 0.6))
        app.kill()
        shown += app.stdout.readlines()
    return [json.loads(line) for line in shown if line.endswith(b"\n")]


def check(shown, events, workspace):
    """`events` are the task's, after it was opened again."""
    saved = [event.model_dump(mode="json") for event in events]
    for event in shown:
        assert event["type"] == "delta" or event in saved, f"lost: {event}"
    deltas = [event for event in shown if event["type"] == "delta"]
    due = "".join(d["text"] for d in deltas if d["time"] < deltas[-1]["time"] - 1)
    recent = [
        e for e in saved if e["type"] == "reply" and deltas and e["time"] >= deltas[0]["time"]
    ]
    assert "".join(reply["text"] for reply in recent).startswith(due)
    calls = [call.id for event in events if event.type == "reply" for call in event.calls]
    assert sorted(calls) == sorted(event.call for event in events if event.type == "result")
    kinds = [event.type for event in events]
    assert kinds.count("turn_started") == kinds.count("turn_ended")
    runs = (workspace / "runs").read_text().split() if (workspace / "runs").exists() else []
    assert len(runs) == len(set(runs)), "a command ran twice"
