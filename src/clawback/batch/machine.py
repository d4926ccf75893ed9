"""The cores, memory and GPUs that this process may use, and each worker's share of them."""

import contextlib
import os
import subprocess
from pathlib import Path

from clawback.batch.options import BatchOptions
from clawback.core.cores import usable_cores

_WORKER_BYTES = 1 << 30
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def plan_workers(options: BatchOptions, job_count: int) -> list[dict[str, str]]:
    """The environment variables of each worker."""
    devices = find_devices(options)
    cores = usable_cores()
    count = options.workers or len(devices) * (options.workers_per_gpu or 1) or options.workers_per_gpu
    count = min(count or max(1, min(cores, _memory_bytes() // _WORKER_BYTES)), job_count)
    threads = max(1, cores // count)
    return [worker_environment(threads, devices[n % len(devices)] if devices else None) for n in range(count)]


def worker_environment(threads: int, device: str | None) -> dict[str, str]:
    variables = {name: os.environ.get(name, str(threads)) for name in ("CLAWBACK_THREADS", *_THREAD_VARIABLES)}
    if device is not None:
        variables |= {"CUDA_VISIBLE_DEVICES": device, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        if (index := device if device.isdecimal() else _installed_gpus().get(device)) is not None:
            variables["CLAWBACK_DEVICE"] = index
    return variables


def find_devices(options: BatchOptions) -> list[str]:
    """Names that `CUDA_VISIBLE_DEVICES` takes: numbers, or the UUIDs that some schedulers hand out."""
    if options.devices != "auto" and (options.devices or not options.workers_per_gpu):
        return [str(device) for device in options.devices]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return list(_installed_gpus().values())
    names = [name.strip() for name in visible.split(",")]
    return [name for name in names if name.isdecimal() or name.startswith(("GPU-", "MIG-"))]


def _installed_gpus() -> dict[str, str]:
    """Each GPU's number, by its UUID."""
    query = ["nvidia-smi", "--query-gpu=uuid,index", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return {}
    return {uuid: index for uuid, _, index in (line.partition(", ") for line in listing.splitlines())}


def _memory_bytes() -> int:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
