"""How many cores this process may use."""

import contextlib
import math
import os
from pathlib import Path


def usable_cores() -> int:
    """Those left to this process by a scheduler's affinity mask and a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def own_cores() -> int:
    """A worker's share of them, or else all."""
    share = os.environ.get("CLAWBACK_THREADS", "")
    return max(int(share), 1) if share.isdecimal() else usable_cores()
