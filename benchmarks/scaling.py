"""Every command, through the command line and the Python API, as steps, objects and episodes grow tenfold.

The scenes are generated and the routes are random walks, so nothing was tuned to them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import clawback
from benchmarks.calls import Call, time_call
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


def _calls(case: Case, folder: Path, out: Path) -> dict[str, Call]:
    home, agent = write_scene(folder / "home", case.scene), "benchmarks.scaling:Wanderer"
    runs, exported, videos, flags = folder / "runs", folder / "exported", folder / "videos", scene_flags(home)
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
        "assets": Call(["assets", *flags, "--agent-asset", urdf], "check_assets", {"assets": assets}),
        "render": writing("render", "render_videos", keep=videos),
        "compose from videos": writing("compose", "compose_videos", videos),
        "report with videos": writing("report", "report", videos),
        "compose from the recording": writing("compose", "compose_videos"),
    }


def measure(scratch: Path) -> Iterator[Row]:
    out = scratch / "out"
    for case in CASES:
        for name, call in _calls(case, scratch / case.name, out).items():
            yield time_call(f"{name}, {case.name}", call, out, scratch / "caches" / case.scene / name, case.cold)
