import ctypes
import errno
import os
import pty
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawback.batch import BatchOptions, Job, LostError, NotRunError, Shard, run_jobs
from clawback.batch.executor import _select
from clawback.batch.machine import plan_workers
from clawback.batch.options import parse_devices
from clawback.batch.worker import MAX_JOBS
from clawback.core.cores import usable_cores
from clawback.core.errors import ClawbackError, CorruptError, PermanentError, UsageError

ONE, TWO = BatchOptions(workers=1), BatchOptions(workers=2)


def jobs(*calls):
    return [Job(f"job{number:04d}", call) for number, call in enumerate(calls)]


def raising(error):
    def call():
        raise error

    return call


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_outcomes_keep_the_order_of_the_jobs_and_no_worker_is_left():
    outcomes = run_jobs([Job(f"j{9 - n}", lambda n=n: (n, os.getpid()), f"scene{n % 3}") for n in range(9)], TWO)
    assert [outcome.unwrap()[0] for outcome in outcomes] == list(range(9))
    workers = {outcome.value[1] for outcome in outcomes}
    assert os.getpid() not in workers
    assert not any(map(running, workers))


def test_a_lone_job_runs_in_this_process_unless_it_has_a_time_limit():
    assert run_jobs(jobs(os.getpid))[0].value == os.getpid()
    assert run_jobs(jobs(os.getpid), BatchOptions(timeout_s=60))[0].unwrap() != os.getpid()


def test_a_worker_finishes_one_scene_before_it_starts_another():
    outcomes = run_jobs([Job(f"j{n}", time.monotonic_ns, "ab"[n % 2]) for n in range(6)], ONE)
    assert [each.name for each in sorted(outcomes, key=lambda each: each.value)] == ["j0", "j2", "j4", "j1", "j3", "j5"]


def test_a_worker_is_replaced_after_many_jobs():
    outcomes = run_jobs(jobs(*[os.getpid] * (MAX_JOBS + 2)), ONE)
    assert len({outcome.unwrap() for outcome in outcomes}) == 2


def test_a_worker_is_replaced_when_its_memory_has_grown():
    def lower_the_bound():
        import clawback.batch.worker

        clawback.batch.worker.MAX_GROWTH_BYTES = 20 << 20
        return os.getpid()

    def grow():
        sys.kept = b"x" * (40 << 20)
        return os.getpid()

    first, grown, after = (each.unwrap() for each in run_jobs(jobs(lower_the_bound, grow, os.getpid), ONE))
    assert first == grown != after


@pytest.mark.parametrize(
    ("call", "message", "logged"),
    [
        (lambda: ctypes.string_at(0), "Segmentation fault", "string_at"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "want of memory", "attempt 2"),
        (lambda: (print("last words"), os._exit(7)), "status 7", "last words"),
        (lambda: sys.exit(0), "status 0", "attempt 2"),
        (lambda: bytearray(1 << 60), "out of memory", "MemoryError"),
        (lambda: {}["key"], "KeyError", "Traceback"),
        (lambda: (n for n in ()), "pickle", "generator"),
    ],
)
def test_a_lost_job_is_retried_once_and_costs_no_other(call, message, logged):
    before, lost, after = run_jobs(jobs(lambda: 1, call, lambda: 3), ONE)
    assert (before.value, after.value, lost.attempts) == (1, 3, 2)
    assert isinstance(lost.error, LostError)
    assert message in str(lost.error)
    assert logged in lost.log.read_text()


def test_a_hung_job_is_ended_with_what_it_started_and_its_log_says_where(tmp_path):
    def hang():
        child = subprocess.Popen(["sleep", "600"])
        (tmp_path / "pid").write_text(str(child.pid))
        time.sleep(600)

    hung = Job("hung", hang, retry=lambda: "second", timeout_s=2)
    _, outcome = run_jobs([Job("first", os.getpid), hung], ONE)
    assert (outcome.value, outcome.attempts) == ("second", 2)
    assert "in hang" in outcome.log.read_text()
    assert "did not finish in 2 s" in outcome.log.read_text()
    wait_until(lambda: not running((tmp_path / "pid").read_text()))


def test_a_crash_is_noticed_though_a_forked_child_lives_on():
    def crash():
        if not os.fork():
            time.sleep(600)
        os.abort()

    assert "Aborted" in str(run_jobs(jobs(crash, int), ONE)[0].error)


def test_a_file_that_a_job_leaves_open_is_flushed(tmp_path):
    def write():
        sys.log = (tmp_path / "log").open("w")
        sys.log.write("kept")

    run_jobs(jobs(write, int), ONE)
    assert (tmp_path / "log").read_text() == "kept"


def test_a_job_that_cannot_travel_is_a_usage_error():
    with pytest.raises(UsageError, match="cannot be sent to a worker"):
        run_jobs(jobs(partial(next, (n for n in ())), int), ONE)


def test_reported_errors_keep_their_type_and_are_not_retried():
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "out/ego.mp4")
    corrupt, disk = run_jobs(jobs(raising(CorruptError("p", "body", "frames 0-3", "bad")), raising(full)), ONE)
    assert (corrupt.error.array, corrupt.attempts, corrupt.log) == ("body", 1, None)
    assert str(disk.error).startswith("out/ego.mp4: No space left on device. Free some space")
    with pytest.raises(CorruptError):
        corrupt.unwrap()


def test_a_permanent_error_stops_the_batch():
    done, rejected, *rest = run_jobs(jobs(lambda: 1, raising(PermanentError("The key was rejected.")), int, int), ONE)
    assert done.value == 1
    assert isinstance(rejected.error, PermanentError)
    assert [type(outcome.error) for outcome in rest] == [NotRunError] * 2


def test_what_a_job_prints_goes_to_standard_error_disarmed(capfd):
    run_jobs(jobs(lambda: print("\x1b[2Jhello"), int), ONE)
    assert capfd.readouterr() == ("", "\\x1b[2Jhello\n")


def test_an_empty_selection_is_an_error():
    with pytest.raises(ClawbackError, match="Nothing was selected"):
        run_jobs([])
    with pytest.raises(ClawbackError, match="Shard 0/3 is empty"):
        run_jobs(jobs(int, int), BatchOptions(shard=(0, 3)))


@given(st.permutations(range(23)), st.integers(1, 23))
def test_shards_cover_the_jobs_once_in_near_equal_parts_whatever_their_order(order, total):
    listed = jobs(*[int] * 23)
    shards = [_select([listed[n] for n in order] if part % 2 else listed, (part, total)) for part in range(total)]
    assert sorted(job.name for shard in shards for job in shard) == [job.name for job in listed]
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize(
    "build",
    [
        partial(BatchOptions, workers=0),
        partial(BatchOptions, timeout_s=float("nan")),
        partial(BatchOptions, timeout_s=float("inf")),
        partial(BatchOptions, shard=(4, 4)),
        partial(Shard.parse, "1 of 4"),
        partial(parse_devices, "0,x"),
    ],
)
def test_impossible_options_are_refused(build):
    with pytest.raises(UsageError):
        build()


def test_gpus_and_cores_are_shared_out(monkeypatch):
    def plan(**options):
        return [
            (env.get("CLAWBACK_DEVICE"), env.get("CUDA_VISIBLE_DEVICES"))
            for env in plan_workers(BatchOptions(**options), 9)
        ]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert plan(devices="auto", workers_per_gpu=2) == [("2", "2"), ("5", "5")] * 2
    assert plan(devices=(1, 0), workers=3) == [("1", "1"), ("0", "0"), ("1", "1")]
    assert plan(workers=1) == [(None, None)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert plan(devices="auto", workers_per_gpu=3) == [(None, None)] * 3
    assert plan_workers(ONE, 9)[0]["CLAWBACK_THREADS"] == str(usable_cores())
    seen = run_jobs(jobs(lambda: os.environ["CLAWBACK_DEVICE"]), BatchOptions(devices=(3,)))
    assert seen[0].value == "3"
    assert "CLAWBACK_DEVICE" not in os.environ


SCRIPT = """
import dataclasses, os, pathlib, sys, time
from clawback.batch import BatchOptions, Job, run_jobs

@dataclasses.dataclass
class Answer:
    number: int

def work():
    try:
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(float(sys.argv[1]))
    finally:
        pathlib.Path(f"{os.getpid()}.tidied").touch()
    return Answer(42)

print("started")
outcomes = run_jobs([Job(str(n), work) for n in range(4)], BatchOptions(workers=2, progress=True))
print(all(outcome.value == Answer(42) for outcome in outcomes))
"""


def test_a_script_needs_no_main_guard_and_shows_a_bar_on_a_terminal(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    ours, theirs = pty.openpty()
    command, env = [sys.executable, "script.py", "0"], os.environ | {"TERM": "xterm"}
    result = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=theirs, env=env)
    assert result.stdout == b"started\nTrue\n"
    os.close(theirs)
    shown = b""
    while b"4/4 done, 0:00:00 left" not in shown:
        shown += os.read(ours, 1 << 16)  # Raises at the end of the output.
    os.close(ours)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(tmp_path, number):
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n" + SCRIPT
    parent = subprocess.Popen([sys.executable, "-c", code, "600"], cwd=tmp_path, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        parent.send_signal(number)
        assert parent.wait(60) == -number
    finally:
        parent.kill()
    wait_until(lambda: not any(running(path.stem) for path in tmp_path.glob("*.pid")))
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert number != signal.SIGINT or len(list(tmp_path.glob("*.tidied"))) == 2
