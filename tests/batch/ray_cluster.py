"""A Ray head and two worker nodes on loopback, as a program: it prints the address, then obeys `kill` on its input."""

import contextlib
import os
import sys
from pathlib import Path

import psutil


def private_environment(home):
    """Keeps Ray to this machine.

    Even with usage reporting off, a head asks the cloud's metadata service where it is (unless it finds a bootstrap
    config) and posts a notice that reporting is off (unless it has no URL). Outside single-machine mode, each process
    works out its own address from the route to a public one, and listens there.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def main():
    assert (Path.home() / "ray_bootstrap_config.yaml").exists()
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert os.environ["RAY_USAGE_STATS_REPORT_URL"] == ""
    from ray.cluster_utils import Cluster

    node = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_log_monitor": False}
    cluster = Cluster()
    try:
        impatient = {
            "health_check_initial_delay_ms": 0,
            "health_check_period_ms": 500,
            "health_check_timeout_ms": 30000,
        }
        cluster.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, _system_config=impatient, **node)
        workers = [cluster.add_node(num_cpus=1, num_gpus=1, **node) for _ in range(2)]
        print(f"address {cluster.address}", flush=True)
        for _ in sys.stdin:
            raylet = psutil.Process(workers[-1].all_processes["raylet"][0].process.pid)
            for process in (raylet, *raylet.children(recursive=True)):  # As when a machine dies.
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            cluster.remove_node(workers.pop(), allow_graceful=False)
            print("killed", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
