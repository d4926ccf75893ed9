"""`clawback run` on MuJoCo and a model server, under signals and on any number of workers."""

import os
import random
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from crash.room import EPISODES, FIRST, clawback, digests, shared_room, succeed, unbroken
from model_servers import follow_route, serve

from clawback.core.store import Recording


@pytest.fixture
def server():
    with serve() as server:
        yield server


@pytest.fixture
def arguments(once, server, tmp_path):
    return shared_room(once).run(tmp_path / "run", "--model-config", server.write_config(tmp_path / "model.json"))


def start(*arguments):
    """With Ctrl-C as a terminal has it, even if the tests were started in the background."""
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import clawback.__main__"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def after_calls(server, count):
    """An event that is set as the model gets its `count`th call from now."""
    reached, total = threading.Event(), len(server.received) + count

    def answer(prompt):
        if len(server.received) >= total:
            reached.set()
        return follow_route(prompt)

    server.answer = answer
    return reached


def test_sigkill_at_random_times_then_resume_reaches_the_unbroken_digest(once, server, arguments, tmp_path):
    whole, chance, frames = Recording(unbroken(once) / FIRST), random.Random(7), 0
    for _ in range(kills := 3):
        reached = after_calls(server, 2)
        with start(*arguments, "--resume") as process:
            while not reached.wait(0.01) and process.poll() is None:
                pass
            time.sleep(chance.uniform(0, 0.08))
            process.kill()
        partial = Recording(tmp_path / "run" / FIRST)
        partial.check()
        assert frames <= (frames := partial.frame_count)
        assert partial.commands().tobytes() == whole.commands(0, frames).tobytes()
        assert clawback("verify", partial.path).code == (partial.status != "complete")
    succeed(*arguments, "--resume")
    assert digests(tmp_path / "run") == {FIRST: whole.trajectory_digest}
    assert len(server.received) <= len(whole.attempts) + kills  # Only a call that is in flight is ever made again.


def test_ctrl_c_stops_a_batch_quietly_and_shards_finish_it_to_the_same_digests(once, server, arguments, tmp_path):
    expected, arguments = digests(unbroken(once)), (*arguments, "--episodes", "fullval")
    reached = after_calls(server, 4)
    with start(*arguments, "--workers", 2) as process:
        assert reached.wait(120)
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")
    assert process.returncode == 130
    assert len(digests(tmp_path / "run")) < EPISODES
    succeed(*arguments, "--resume", "--shard", f"{EPISODES - 1}/{EPISODES}")
    succeed(*arguments, "--resume", "--workers", 2)
    assert digests(tmp_path / "run") == expected
    assert len(set(expected.values())) == EPISODES


def test_a_worker_that_is_killed_midway_goes_on_where_it_was(once, server, arguments, tmp_path):
    expected = Recording(unbroken(once) / FIRST)

    def answer(prompt):
        if len(server.received) == 5:
            (worker,) = psutil.Process(process.pid).children()
            os.kill(worker.pid, signal.SIGKILL)
        return follow_route(prompt)

    server.answer = answer
    with start(*arguments, "--timeout", 600) as process:
        assert "succeeded at the second attempt" in process.communicate()[1]
    assert process.returncode == 0
    assert digests(tmp_path / "run") == {FIRST: expected.trajectory_digest}
    assert len(server.received) == len(expected.attempts) + 1


def test_a_second_run_into_the_same_folder_is_refused_and_the_first_is_unharmed(once, server, arguments, tmp_path):
    expected, second = digests(unbroken(once))[FIRST], []

    def answer(prompt):
        if len(server.received) == 3:
            process = start(*arguments)
            second.append((process.communicate()[1], process.returncode))
        return follow_route(prompt)

    server.answer = answer
    succeed(*arguments)
    assert [("Another process is writing" in message, code) for message, code in second] == [(True, 1)]
    assert digests(tmp_path / "run") == {FIRST: expected}
