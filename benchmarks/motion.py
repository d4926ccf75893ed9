"""One chunk of learned motion on the CPU, at the released size, with random weights."""

import importlib.util
import json
import os
import resource
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.harness import SHARED, Row, Timing, baseline
from clawback.core import actions
from clawback.core.files import sha256_file
from clawback.core.motion.learned import LearnedMotion, load_model
from clawback.core.motion.weights import find_weights

FIXTURES = SHARED / "fixtures" / "motion-model"
ROUTE = [
    actions.walk(),
    actions.turn(40),
    actions.walk("fast"),
    actions.side_step(),
    actions.sit(),
    actions.walk("slow"),
]


def measure(scratch: Path) -> Iterator[Row]:
    if not importlib.util.find_spec("torch"):
        yield Row("one motion chunk", remark="skipped: PyTorch is not installed")
        return
    motion = LearnedMotion(load_model(find_weights(_write_random_weights(scratch)), "cpu"))
    cold, *_ = _time_chunks(motion)
    theirs = baseline("motion", 1.76)
    warm = _median(_time_chunks(motion))
    yield Row("one motion chunk", warm, cold, theirs, f"CPU {warm.cpu_seconds:.2f} s; cold loads the skill")
    with mock.patch.dict(os.environ, CLAWBACK_THREADS="1"):
        warm = _median(_time_chunks(motion))
    yield Row("one motion chunk, on one core", warm, None, theirs, f"CPU {warm.cpu_seconds:.2f} s; as in a full batch")


def _time_chunks(motion: LearnedMotion) -> list[Timing]:
    timings = []
    for step, action in enumerate(ROUTE):
        wall, cpu = time.perf_counter(), time.process_time()
        motion.generate(action, step)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        timings.append(Timing(time.perf_counter() - wall, time.process_time() - cpu, peak_mb))
    return timings


def _median(timings: list[Timing]) -> Timing:
    middle = statistics.median_high(timing.seconds for timing in timings)
    return next(timing for timing in timings if timing.seconds == middle)


def _write_random_weights(root: Path) -> Path:
    import torch

    shapes = json.loads((FIXTURES / "released_tensor_shapes.json").read_text())
    manifest = json.loads((FIXTURES / "released_manifest.json").read_text())
    torch.manual_seed(0)
    for name in ("base", *{action.skill: None for action in ROUTE}):
        entry = manifest["skills"].get(name, manifest["base"])
        (path := root / entry["path"]).parent.mkdir(parents=True, exist_ok=True)
        torch.save({"state_dict": {key: 0.02 * torch.randn(shape) for key, shape in shapes[name].items()}}, path)
        entry |= {"size_bytes": path.stat().st_size, "sha256": sha256_file(path)}
    (root / "manifest.json").write_text(json.dumps(manifest))
    (root / "seed.pt").write_bytes((FIXTURES / "seed.pt").read_bytes())
    return root
