"""What supervision costs: 50 quiet commands at once, and 1,000 short ones in a row."""

import asyncio
import gc
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from agent_tui.executors.processes import Supervisor

ME = psutil.Process()
SECONDS = 10


def cpu_time() -> float:
    """Ours, the helper's and the keepers'."""
    return time.process_time() + sum(sum(c.cpu_times()[:2]) for c in ME.children(recursive=True))


async def cpu_share() -> float:
    before = cpu_time()
    await asyncio.sleep(SECONDS)
    return 100 * (cpu_time() - before) / SECONDS


async def quiet(folder: Path) -> None:
    supervisor = Supervisor(folder)
    await (await supervisor.start("true", cwd=folder)).wait()
    (helper,) = ME.children()
    print(f"helper: {helper.memory_info().rss / 2**20:.1f} MB resident (target < 9)")
    idle = await cpu_share()
    for _ in range(50):
        await supervisor.start("echo up; sleep 600", cwd=folder, background=True)
    await asyncio.sleep(2)
    share = await cpu_share()
    print(f"50 quiet commands: {share:.1f}% of a core, none {idle:.1f}% (target < 5)")
    private = statistics.mean(keeper.memory_full_info().uss for keeper in helper.children())
    print(f"each keeper: {private / 2**20:.1f} MB of its own")
    await supervisor.close()


async def in_a_row(folder: Path) -> None:
    supervisor = Supervisor(folder)
    await (await supervisor.start("echo", cwd=folder)).wait()
    gc.collect()
    descriptors, memory = ME.num_fds(), ME.memory_info().rss
    ours: list[float] = []
    bare: list[float] = []
    for _ in range(1000):
        began = time.perf_counter()
        report = await (await supervisor.start("true", cwd=folder)).wait()
        ours.append(time.perf_counter() - began)
        assert report.status.headline == "exited 0"
        began = time.perf_counter()
        subprocess.run(["bash", "-c", "true"], capture_output=True, check=True)
        bare.append(time.perf_counter() - began)
    await asyncio.sleep(0.5)
    gc.collect()
    print(
        f"`true`, start to report: {1000 * statistics.median(ours):.1f} ms, "
        f"bare subprocess {1000 * statistics.median(bare):.1f} ms (target about 6)"
    )
    print(
        f"after 1,000: {ME.num_fds() - descriptors} more descriptors, "
        f"{len(ME.children(recursive=True)) - 1} processes besides the helper (targets 0), "
        f"{(ME.memory_info().rss - memory) / 1024 / 1000:.1f} KB each for its entry in the list"
    )
    await supervisor.close()


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(in_a_row(Path(scratch)))
    asyncio.run(quiet(Path(scratch)))
