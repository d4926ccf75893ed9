"""Importing, replaying and verifying the house rollout on MuJoCo, and the size of its recording."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import FIXTURE_FLAGS, HOUSE, Row, baseline, clawback, cold_and_warm


def measure(scratch: Path) -> Iterator[Row]:
    folders = (scratch / f"import{number}" for number in itertools.count())
    imported, replayed = scratch / "import0", scratch / "replayed"
    yield Row(
        "import",
        **cold_and_warm(lambda cache: clawback("import", HOUSE, "-o", next(folders), *FIXTURE_FLAGS, cache=cache)),
    )
    replay = ("replay", imported, "--engine", "mujoco", "--force", "-o", replayed)
    yield Row("replay on MuJoCo", **cold_and_warm(lambda cache: clawback(*replay, cache=cache)))
    timings = cold_and_warm(lambda cache: clawback("verify", replayed, cache=cache), repeats=5)
    yield Row("verify on MuJoCo", **timings, baseline=baseline("replay", 59.8))
    ours, theirs = _bytes(replayed / "rollout.zarr"), _bytes(HOUSE)
    yield Row(
        "bytes on disk", remark=f"{ours / 1e6:.2f} MB against {theirs / 1e6:.2f} MB: {theirs / ours:.1f}x smaller"
    )


def _bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
