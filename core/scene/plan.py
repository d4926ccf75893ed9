"""The rollouts that an output folder is meant to hold, so that missing ones can be counted."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from clawback.core.files import read_model, write_atomically
from clawback.core.record import Record
from clawback.core.scene.episodes import Episode, Name

PLAN_FILE = "plan.json"


class PlannedRollout(Record):
    scene_id: Name
    episode_id: Name
    object_category: Name
    rollout_index: int = 0

    @classmethod
    def of(cls, episode: Episode, rollout_index: int) -> "PlannedRollout":
        return cls(
            scene_id=episode.scene_id,
            episode_id=episode.episode_id,
            object_category=episode.object_category,
            rollout_index=rollout_index,
        )


class RunPlan(Record):
    """Every shard of a run lists the whole run, so a shard that never started shows as missing rollouts."""

    format: Literal["clawback_plan_v1"] = "clawback_plan_v1"
    rollouts: tuple[PlannedRollout, ...]


def read_plan(output: Path) -> RunPlan | None:
    """The plan of the runs that were made with `--output output`, if there were any."""
    path = output / PLAN_FILE
    return read_model(RunPlan, path) if path.is_file() else None


def extend_plan(output: Path, rollouts: Iterable[PlannedRollout]) -> None:
    """Add to the folder's plan. Runs that share the folder keep each other's entries."""
    from filelock import FileLock  # Slow to import, and only writers need it.

    output.mkdir(parents=True, exist_ok=True)
    with FileLock(output / f".{PLAN_FILE}.lock"):
        earlier = read_plan(output)
        plan = RunPlan(rollouts=tuple(dict.fromkeys([*(earlier.rollouts if earlier else ()), *rollouts])))
        if plan != earlier:
            write_atomically(output / PLAN_FILE, plan.model_dump_json(indent=1) + "\n")
