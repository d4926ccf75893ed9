"""A batch of 200 mixed episodes: how busy it keeps the cores, and whether its memory grows. And a job's own cost."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.harness import FIXTURE_FLAGS, Row, Timing, clawback, resident_bytes, time_process
from clawback.core.cores import usable_cores

EMPTY_JOBS = "from clawback.batch import Job, run_jobs; run_jobs([Job(str(n), int) for n in range(1218)])"


def measure(scratch: Path) -> Iterator[Row]:
    yield Row("1,218 empty jobs", warm=time_process([sys.executable, "-c", EMPTY_JOBS]))
    run = "run", "--episodes", "fullval", "--metrics", *FIXTURE_FLAGS
    clawback(*run, "--max-steps", "5", "--output", scratch / "warm-up")
    yield _watched("200 whole episodes in two homes", *run, "--n-rollouts", "20", "--output", scratch / "run")
    yield _watched("verify those 200", "verify", scratch / "run")


def _watched(job: str, *arguments: object) -> Row:
    """Growth is from the second quarter of the time to the last, by the median of all processes' memory together."""
    before, start, sizes = psutil.Process().cpu_times(), time.perf_counter(), []
    process = psutil.Popen([sys.executable, "-m", "clawback", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        sizes.append(resident_bytes(process))
        time.sleep(0.1)
    seconds, after = time.perf_counter() - start, psutil.Process().cpu_times()
    if process.returncode:
        raise SystemExit(f"{job} failed")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    quarter = len(sizes) // 4
    early, late = statistics.median(sizes[quarter : 2 * quarter]), statistics.median(sizes[-quarter:])
    remark = f"{usable_cores()} cores {cpu / seconds / usable_cores():.0%} busy; memory {late / early - 1:+.1%}"
    return Row(job, warm=Timing(seconds, cpu, max(sizes) / 1e6), remark=remark)
