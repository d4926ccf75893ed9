import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from crash.episode import record
from crash.room import succeed
from toy_recordings import STOP, WALK, toy

from clawback.core.errors import ClawbackError
from clawback.core.store import STORE_NAME, Recording


def environment():
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}


def python(*arguments, **options):
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment(), text=True, **options)


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def check_prefix(partial, whole, told=()):
    """`partial` is an intact beginning of `whole`, which holds all that its writer was `told` had been saved."""
    partial.check()
    held = {"frames": partial.frame_count, "decisions": len(partial.decisions), "calls": len(partial.attempts)}
    assert all(held[kind] >= int(count) for kind, count in map(str.split, told))
    assert np.array_equal(partial.poses().root_position, whole.poses(0, partial.frame_count).root_position)
    assert partial.attempts == whole.attempts[: held["calls"]]
    if partial.status == "complete":
        assert partial.content_digest == whole.content_digest


@pytest.fixture
def tmp_path():
    """In memory where there is room: these tests make and sync tens of thousands of files."""
    roomy = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 1 << 29
    with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as folder:
        yield Path(folder)


def test_sigkill_at_every_write_loses_nothing_and_resumes_to_the_same_recording(tmp_path):
    assert python("-m", "crash.episode", tmp_path).wait() == 0
    whole, states = Recording(tmp_path / "unbroken"), Counter()
    for log in sorted(tmp_path.glob("killed*.told")):
        folder, told = log.with_suffix(""), log.read_text().splitlines()
        if (folder / STORE_NAME).exists():
            partial = Recording(folder)
            check_prefix(partial, whole, told)
            states[partial.status, partial.frame_count] += 1
        else:
            assert not told
        resumed = record(folder)
        assert resumed.trajectory_digest == whole.trajectory_digest
        assert resumed.content_digest == whole.content_digest
        assert files(folder / STORE_NAME) == files(whole.path)
    assert set(states) == {("recording", 0), ("recording", 15), ("recording", 30), ("complete", 30)}
    assert min(states.values()) > 10


STEPPING = """
import sys
from pathlib import Path
from crash.episode import record
from crash.room import succeed
from toy_recordings import STOP, WALK, toy

def tell(news):
    if news.startswith("frames"):
        print(news, flush=True)
        input()

record(Path(sys.argv[1]), 6, tell)
"""


def test_a_recording_in_progress_can_be_read_but_not_written(tmp_path):
    whole = record(tmp_path / "whole", 6)
    with python("-c", STEPPING, tmp_path / "live", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        for step in range(6):
            assert writer.stdout.readline() == f"frames {15 * step}\n"
            early = Recording(tmp_path / "live")
            assert (early.status, early.frame_count) == ("recording", 15 * step)
            with pytest.raises(ClawbackError, match="Another process is writing"):
                record(tmp_path / "live", 6)
            print(file=writer.stdin, flush=True)
            while not select.select([writer.stdout], [], [], 0.002)[0]:  # Race the commits, and at last the sealing.
                check_prefix(Recording(tmp_path / "live"), whole)
    assert writer.returncode == 0
    check_prefix(early, whole)  # Opened before the sealing, and read after it.
    assert Recording(tmp_path / "live").content_digest == whole.content_digest


ON_A_SMALL_DISK = """
import errno, os, shutil, sys
from pathlib import Path
from crash.episode import record
from crash.room import succeed
from toy_recordings import STOP, WALK, toy

disk, kept = map(Path, sys.argv[1:])
for pages in range(10, 1000, 9):
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - 4096 * pages))
    try:
        record(disk / "rollout")
        break
    except OSError as error:
        assert error.errno == errno.ENOSPC
    shutil.copytree(disk / "rollout", kept / str(pages))
    shutil.rmtree(disk / "rollout")
    (disk / "ballast").unlink()
"""


def test_a_full_disk_loses_nothing(tmp_path):
    disk, kept = tmp_path / "disk", tmp_path / "kept"
    disk.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"', str(disk)]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not let a user mount a small private disk")
    subprocess.run([*mounted, sys.executable, "-c", ON_A_SMALL_DISK, disk, kept], env=environment(), check=True)
    whole, reached = record(tmp_path / "whole"), set()
    for folder in kept.iterdir():
        if (folder / STORE_NAME).exists():
            check_prefix(Recording(folder), whole)
            reached.add(Recording(folder).frame_count)
        assert record(folder).content_digest == whole.content_digest
    assert reached == {0, 15, 30}


@pytest.mark.parametrize("steps", [0, 1])
def test_the_shortest_episodes(tmp_path, steps):
    recording = record(tmp_path, steps)
    recording.check()
    assert (recording.status, recording.end_reason) == ("complete", "step_limit")
    assert (len(recording.decisions), len(recording.poses())) == (steps, 15 * steps)


def test_an_episode_of_10_000_steps_is_stored_and_scored(tmp_path):
    recording = toy(tmp_path, [WALK] * 9_999 + [STOP], contacts=[(149_984, "head", "table", 1.0)])
    summary = json.loads(succeed("metrics", recording.path, "--json").out)
    assert summary["cost"]["average_steps"] == 10_000
    assert summary["body_scene"]["collision_step_percent"] == pytest.approx(0.01, rel=1e-3)
    assert recording.poses(-1).root_position.tolist() == [pytest.approx([1.9, 1, 0])]


def test_a_late_step_reads_and_writes_what_an_early_one_did(tmp_path):
    """Bytes rather than seconds. `python -m benchmarks long_episode` records an episode of 10,000 steps."""
    moved = []

    def tell(news):
        if news.startswith("frames"):
            counters = dict(line.split(": ") for line in Path("/proc/thread-self/io").read_text().splitlines())
            moved.append(int(counters["rchar"]) + int(counters["wchar"]))

    if not Path("/proc/thread-self/io").exists():
        pytest.skip("this kernel does not count a thread's input and output")
    record(tmp_path, 105, tell).check()
    assert moved[-1] - moved[-36] < 1.1 * (moved[35] - moved[0])
