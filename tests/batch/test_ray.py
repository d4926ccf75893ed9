"""A real Ray head and two worker nodes on loopback. Drivers are separate processes, which Ray may fill with threads."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from batch.ray_cluster import private_environment
from crash.room import EPISODES, digests, shared_room, unbroken
from model_servers import follow_route, serve

pytest.importorskip("ray")


@dataclass
class Cluster:
    address: str
    environment: dict
    process: subprocess.Popen

    def kill_a_node(self):
        print("kill", file=self.process.stdin, flush=True)
        next(line for line in self.process.stdout if line.startswith("killed"))


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Ray's socket paths must be short.
        environment = private_environment(Path(home))
        command = [sys.executable, Path(__file__).with_name("ray_cluster.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
            address = next(line for line in process.stdout if line.startswith("address")).split()[1]
            yield Cluster(address, environment, process)
            process.communicate()


DRIVER = """
import os, sys
from clawback.batch import BatchOptions, Job, run_jobs

def place():
    return os.getpid(), os.environ.get("CLAWBACK_DEVICE"), os.getcwd()

jobs = [Job("crash", os.abort), *(Job(f"job{n}", place, uses_gpu=True) for n in range(12))]
crashed, *rest = run_jobs(jobs, BatchOptions(ray=sys.argv[1]))
assert crashed.attempts == 2 and "Aborted" in crashed.log.read_text()
assert {outcome.unwrap()[1:] for outcome in rest} == {("0", os.getcwd())}
assert len({outcome.value[0] for outcome in rest}) <= 4, "workers are reused"
"""


def test_a_cluster_gives_the_same_digests_though_a_node_dies(once, cluster, cli, tmp_path):
    """One test, since starting a cluster is most of the cost."""
    expected, environment = digests(unbroken(once)), os.environ | cluster.environment
    subprocess.run([sys.executable, "-c", DRIVER, cluster.address], env=environment, cwd=tmp_path, check=True)

    both_busy = threading.Barrier(2, cluster.kill_a_node)
    waiting = iter([both_busy, both_busy])

    def answer(prompt):
        if "step 2" in prompt and (barrier := next(waiting, None)):
            barrier.wait(120)  # Until both nodes are in the middle of an episode.
        return follow_route(prompt)

    with serve() as server:
        server.answer = answer
        options = "--episodes", "fullval", "--model-config", server.write_config(tmp_path / "model.json"), "--json"
        arguments = shared_room(once).run("run", *options, "--ray", cluster.address)
        result = cli(*arguments, env=cluster.environment, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "succeeded at the second attempt" in result.stderr
    work = sorted(json.loads(line)["work"] for line in result.stdout.splitlines())
    assert work == ["recorded"] * (EPISODES - 1) + ["resumed"]
    assert digests(tmp_path / "run") == expected


def test_a_wrong_address_is_refused_at_once(tmp_path, cli):
    (tmp_path / "metrics.json").touch()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = cli("verify", tmp_path, "--ray", address, env=private_environment(tmp_path))
    assert result.returncode == 1
    assert f"Cannot join the Ray cluster at {address}" in result.stderr
