"""Timing whole processes, and comparing them with HumanCLAW."""

import functools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("CLAWBACK_SHARED") or Path(__file__).resolve().parents[2] / "shared")
FIXTURES = SHARED / "fixtures" / "humanclaw"
G1 = SHARED / "fixtures" / "g1"
HOUSE = FIXTURES / "rollouts" / "house_ep0_tv" / "rollout_00"
FIXTURE_FLAGS = [
    *("--scene-dataset-config", str(FIXTURES / "homes" / "homes.scene_dataset_config.json")),
    *("--agent-asset", str(FIXTURES / "body" / "neutral_beta0_handmerged.urdf")),
    *("--episodes-dir", str(FIXTURES / "episodes")),
]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # Of the process and its descendants together.


@dataclass(frozen=True)
class Baseline:
    seconds: float
    method: str  # "side by side" or "scaled".


@dataclass(frozen=True)
class Row:
    job: str
    warm: Timing | None = None
    cold: Timing | None = None
    baseline: Baseline | None = None
    remark: str = ""


def time_process(command: Sequence[object], cache: Path | None = None, exit_codes: Sequence[int] = (0,)) -> Timing:
    import psutil

    environment = os.environ | ({"CLAWBACK_CACHE": str(cache)} if cache else {})
    with tempfile.TemporaryFile("w+") as log:
        before, start, peak = os.times(), time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        sampled = 0.0
        while process.poll() is None:
            if time.perf_counter() - sampled > 0.1:
                sampled, peak = time.perf_counter(), max(peak, resident_bytes(process))
            time.sleep(0.005)
        seconds, after = time.perf_counter() - start, os.times()
        if process.returncode not in exit_codes:
            log.seek(0)
            raise SystemExit(f"{shlex.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Timing(seconds, cpu, peak / 1e6)


def resident_bytes(process) -> int:
    import psutil

    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def clawback(*arguments: object, cache: Path | None = None, exit_codes: Sequence[int] = (0,)) -> Timing:
    return time_process([sys.executable, "-m", "clawback", *arguments], cache, exit_codes)


def cold_and_warm(run: Callable[[Path], Timing], repeats: int = 3) -> dict[str, Timing]:
    """`run` takes a cache folder, which starts empty. The warm time is the median of the runs after the first."""
    with tempfile.TemporaryDirectory() as cache:
        cold = run(Path(cache))
        warm = sorted((run(Path(cache)) for _ in range(repeats)), key=lambda timing: timing.seconds)
    return {"cold": cold, "warm": warm[len(warm) // 2]}


@functools.cache
def baseline(job: str, published_seconds: float) -> Baseline:
    """HumanCLAW's time: measured now if CLAWBACK_BASELINE_<JOB> holds its command line, or else scaled."""
    if command := os.environ.get(f"CLAWBACK_BASELINE_{job.upper()}"):
        return Baseline(time_process(shlex.split(command)).seconds, "side by side")
    return Baseline(published_seconds * _slowdown(), "scaled")


@functools.cache
def _slowdown() -> float:
    return float(subprocess.check_output([sys.executable, SHARED / "tools" / "yardstick.py"]))


HEADING = "| Job | Warm | Cold | Peak memory | Baseline | Ratio | Remark |\n|---|---|---|---|---|---|---|"


def line(row: Row) -> str:
    times = [f"{timing.seconds:.3g} s" if timing else "" for timing in (row.warm, row.cold)]
    peak = max((timing.peak_mb for timing in (row.warm, row.cold) if timing), default=0)
    theirs = f"{row.baseline.seconds:.3g} s, {row.baseline.method}" if row.baseline else ""
    ratio = f"{row.baseline.seconds / row.warm.seconds:.1f}x" if row.baseline and row.warm else ""
    return f"| {' | '.join([row.job, *times, f'{peak:.0f} MB' if peak else '', theirs, ratio, row.remark])} |"
