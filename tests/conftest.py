import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("CLAWBACK_SHARED") or Path(__file__).parents[2] / "shared")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, build)` is a folder that `build(folder)` fills once a test run, however many workers it has."""
    base = tmp_path_factory.getbasetemp()
    base = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "once"
    base.mkdir(exist_ok=True)

    def get(name, build):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                (base / name).mkdir(exist_ok=True)
                build(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return get


@pytest.fixture(scope="session", autouse=True)
def _own_environment(once):
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "SCENE_DATASET_CONFIG",
            "AGENT_ASSET",
            "EPISODES_DIR",
            "HUMANCLAW",
            "WEIGHTS_ROOT",
            "DEVICE",
            "THREADS",
        ):
            patch.delenv(f"CLAWBACK_{name}", raising=False)
        patch.setenv("CLAWBACK_CACHE", str(once("cache", lambda folder: None)))
        patch.setenv("COLUMNS", "200")
        yield


@pytest.fixture(scope="session")
def fixtures():
    if not (SHARED / "fixtures").is_dir():
        pytest.skip("the shared fixtures are absent; set CLAWBACK_SHARED")
    return SHARED / "fixtures"


@pytest.fixture(scope="session")
def humanclaw(fixtures):
    return fixtures / "humanclaw"


@pytest.fixture(scope="session")
def fixture_assets(humanclaw):
    from clawback.core.scene.assets import AssetOptions

    return AssetOptions(
        scene_dataset_config=humanclaw / "homes" / "homes.scene_dataset_config.json",
        agent_asset=humanclaw / "body" / "neutral_beta0_handmerged.urdf",
        episodes_dir=humanclaw / "episodes",
    )


@pytest.fixture(scope="session")
def asset_flags(fixture_assets):
    return [
        *("--scene-dataset-config", str(fixture_assets.scene_dataset_config)),
        *("--agent-asset", str(fixture_assets.agent_asset)),
        *("--episodes-dir", str(fixture_assets.episodes_dir)),
    ]


@pytest.fixture(scope="session")
def imported(once, humanclaw, fixture_assets):
    """`imported("flat_ep0_couch")` is that fixture's recording, with evidence. It is shared: copy it to change it."""
    from clawback.core.store import Recording
    from clawback.jobs.inputs.conversion import Import

    def get(name):
        source = humanclaw / "rollouts" / name / "rollout_00"
        folder = once(f"imported-{name}", lambda out: Import(source, fixture_assets).write(out / name / "rollout_00"))
        return Recording(folder / name / "rollout_00")

    return get


@pytest.fixture(scope="session")
def cli():
    """`cli("verify", path)` runs the real program in a new process, and fails the test on a traceback."""

    def run(*arguments, env=None, cwd=None):
        command = [sys.executable, "-m", "clawback", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def own_body(once):
    """The generated humanoid, loaded."""
    from clawback.core.scene.body import load_body
    from clawback.core.scene.generated import write_body

    return load_body(next(once("own-body", write_body).rglob("*.urdf")))


@pytest.fixture(scope="session")
def replayed(once, imported):
    """`replayed("flat_ep0_couch")` is that fixture's replay on MuJoCo. It is shared: copy it to change it."""
    from clawback.core.store import Recording
    from clawback.jobs.replay import replay_rollouts

    def get(name):
        source = imported(name).path
        folder = once(
            f"replayed-{name}", lambda out: replay_rollouts(source, out / name / "rollout_00", "mujoco")[0].unwrap()
        )
        return Recording(folder / name / "rollout_00")

    return get


@pytest.fixture(scope="session")
def demo_output(once, cli):
    """What `clawback demo` writes, with what it printed in `stdout.txt`. It is shared: copy it to change it."""

    def run(folder):
        result = cli("demo", "--output", folder)
        assert result.returncode == 0, result.stderr
        (folder / "stdout.txt").write_text(result.stdout)

    return once("demo", run)
