"""Every command, through the command line and the Python API, as steps, objects and episodes grow tenfold.

The scenes are generated and the routes are random walks, so nothing was tuned to them.
"""

import pickle
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import clawback
from benchmarks import harness
from benchmarks.harness import Row
from benchmarks.scenes import scene_flags, write_scene


@dataclass(frozen=True)
class Case:
    name: str
    scene: str
    steps: int
    rollouts: int = 1
    cold: bool = True  # Where the scene is new; otherwise the cache is the last case's.


CASES = (
    Case("small", "small", 10),
    Case("house", "house", 100),
    Case("10x steps", "house", 1000, cold=False),
    Case("10x episodes", "house", 100, rollouts=10, cold=False),
    Case("10x objects", "ten houses", 100),
)


class Wanderer:
    """Walks, and turns at random or when something has stopped it."""

    def __init__(self) -> None:
        self._last = np.full(3, np.inf)

    def decide(self, observation):
        here, random = observation.pose.root_position[0], np.random.default_rng(observation.step)
        walked = observation.history and observation.history[-1].action.skill == "walk_forward"
        blocked, self._last = walked and np.linalg.norm(here - self._last) < 0.3, here
        text = f"Turn<left><{random.integers(40, 120)}>" if blocked or random.random() < 0.1 else "Walk<forward><fast>"
        words = f"At step {observation.step} the way ahead looks {'blocked' if blocked else 'open'}. " * 3
        return clawback.Decision(action=clawback.parse_action(text), plan=clawback.Plan(visible_state=words))


@dataclass(frozen=True)
class Call:
    """One command in both spellings. It writes only to `out`, which is kept as `keep` for later ones to read."""

    arguments: list[object]
    function: str
    keywords: dict[str, object]
    keep: Path | None = None


def _calls(case: Case, folder: Path, out: Path) -> dict[str, Call]:
    home, agent = write_scene(folder / "home", case.scene), "benchmarks.scaling:Wanderer"
    runs, exported, flags = folder / "runs", folder / "exported", scene_flags(home)
    one = runs / f"{home.scene_id}_ep0_couch" / "rollout_00"
    urdf = runs / "assets" / "body"
    assets = clawback.AssetOptions(home.dataset_config, urdf, home.episodes_dir)
    recording = {"agent": agent, "max_steps": case.steps, "n_rollouts": case.rollouts, "output": out}

    def writing(command: str, function: str, source: Path = runs, keep: Path | None = None) -> Call:
        return Call([command, source, "-o", out], function, {"paths": source, "output": out}, keep)

    return {
        "run": Call(
            ["run", *flags, "--agent", agent, "--max-steps", case.steps, "--n-rollouts", case.rollouts, "-o", out],
            "run",
            recording | {"assets": clawback.AssetOptions(home.dataset_config, None, home.episodes_dir)},
            runs,
        ),
        "branch": Call(
            ["branch", one, "--at", case.steps - 1, "--agent", agent, "-o", out],
            "branch",
            {"rollout": one, "at": case.steps - 1, "agent": agent, "output": out},
        ),
        "info": Call(["info", runs], "info", {"paths": runs}),
        "verify": writing("verify", "verify_rollouts"),
        "replay": writing("replay", "replay_rollouts"),
        "metrics": Call(["metrics", runs], "metrics", {"paths": runs}),
        "metrics --mtc": Call(
            ["metrics", runs, "--mtc"], "metrics", {"paths": runs, "scoring": clawback.Scoring(mtc=True)}
        ),
        "compare": Call(["compare", runs, runs], "compare", {"a": runs, "b": runs}),
        "export": writing("export", "export_rollouts", keep=exported),
        "import": Call(
            ["import", exported, *flags, "--agent-asset", urdf, "-o", out],
            "import_rollouts",
            {"paths": exported, "output": out, "assets": assets},
        ),
        "pack": writing("pack", "pack"),
        "report --no-video": Call(
            ["report", runs, "--no-video", "-o", out], "report", {"paths": runs, "output": out, "videos": False}
        ),
        "render": writing("render", "render_videos"),
        "compose": writing("compose", "compose_videos"),
    }


def measure(scratch: Path) -> Iterator[Row]:
    out = scratch / "out"
    for case in CASES:
        for name, call in _calls(case, scratch / case.name, out).items():
            cache = scratch / "caches" / case.scene / name
            cold = _through_command(call, out, cache) if case.cold else None
            warm = _through_command(call, out, cache)
            remark = ""
            if warm.seconds < 60:  # Past that, the start-up that the API saves is lost in the noise.
                shutil.rmtree(out, ignore_errors=True)
                remark = f"Python API {_through_python(call, scratch / 'call.pickle', cache):.3g} s"
            if call.keep:
                out.rename(call.keep)
            yield Row(f"{name}, {case.name}", warm, cold, remark=remark)


def _through_command(call: Call, out: Path, cache: Path) -> harness.Timing:
    shutil.rmtree(out, ignore_errors=True)
    return harness.clawback(*call.arguments, cache=cache)


def _through_python(call: Call, note: Path, cache: Path) -> float:
    """The first call in a new interpreter, once the function is imported."""
    note.write_bytes(pickle.dumps((call.function, call.keywords)))
    harness.time_process([sys.executable, "-m", "benchmarks.scaling", note], cache)
    return float(note.read_text())


if __name__ == "__main__":
    name, keywords = pickle.loads(Path(sys.argv[1]).read_bytes())
    function, start = getattr(clawback, name), time.perf_counter()
    result = function(**keywords)
    seconds = time.perf_counter() - start
    for outcome in result if isinstance(result, list) else ():
        outcome.unwrap()
    Path(sys.argv[1]).write_text(str(seconds))
