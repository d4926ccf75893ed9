"""Generated homes that nothing was tuned to, and the time it takes to make one and to cross it."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, clawback, cold_and_warm, time_process
from clawback.core.scene.generated import GeneratedHome, write_home

# The fixture house has 313 objects.
SIZES = {
    "small": {"seed": 101, "rooms": 6, "clutter": 1.0},
    "house": {"seed": 102, "rooms": 14, "clutter": 3.0},
    "ten houses": {"seed": 103, "rooms": 140, "clutter": 3.0},
}


def write_scene(folder: Path, size: str) -> GeneratedHome:
    return write_home(folder, **SIZES[size])


def scene_flags(home: GeneratedHome) -> list[str]:
    return ["--scene-dataset-config", str(home.dataset_config), "--episodes-dir", str(home.episodes_dir)]


def measure(scratch: Path) -> Iterator[Row]:
    for size in SIZES:
        folder = scratch / size
        command = [sys.executable, "-m", "benchmarks.scenes", folder, size]
        yield Row(f"generate a home, {size}", time_process(command))
        yield _scripted_episode(write_scene(folder, size), folder, size)


def _scripted_episode(home: GeneratedHome, folder: Path, size: str) -> Row:
    outputs = (folder / f"run-{index}" for index in range(2))
    options = [*scene_flags(home), "--episodes", "one", "--episode-id", home.stairs_episode_id]
    timings = cold_and_warm(lambda cache: clawback("run", *options, "--output", next(outputs), cache=cache), repeats=1)
    return Row(f"run the scripted stairs episode, {size}", **timings)


if __name__ == "__main__":
    print(*scene_flags(write_scene(Path(sys.argv[1]), sys.argv[2])))
