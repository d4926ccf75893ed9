"""Benchmark episodes, and the shards that hold them."""

import functools
import math
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import is_file, read_model, sha256_file
from clawback.core.record import Foreign, Record, Triple

CATEGORIES = ("bed", "couch", "toilet", "chair", "tv", "potted_plant")
SIT_CATEGORIES = ("bed", "couch", "toilet")


def scene_label(scene_id: str) -> str:
    """A scene's short name, from that name or its file's path."""
    return scene_id.replace("\\", "/").rsplit("/", 1)[-1].removesuffix(".json").removesuffix(".scene_instance")


def _folder_safe(name: str) -> str:
    if not name or any(character in name for character in "/\\\0"):
        raise ValueError("it names a folder, so it cannot be empty or hold a slash")
    return name


Name = Annotated[str, AfterValidator(_folder_safe)]


class GoalRef(Foreign):
    position: Triple
    object_name: str


class Episode(Record):
    scene_id: Name
    episode_id: Name
    object_category: Name
    init_offset: Triple
    init_yaw: float  # Degrees.
    goals: tuple[GoalRef, ...] | None = None  # None in an import made without the episode's shard.

    @property
    def key(self) -> str:
        return f"{self.scene_id}_ep{self.episode_id}_{self.object_category}"

    @property
    def target(self) -> str:
        return self.object_category.replace("_", " ")

    @property
    def is_interact(self) -> bool:
        return self.object_category in SIT_CATEGORIES

    @property
    def instruction(self) -> str:
        ending = "sit on it" if self.is_interact else "stop right next to it"
        return f"Find the {self.target}, go to it and {ending}."

    @property
    def start(self) -> tuple[Floats, float]:
        """The start point on the floor and the yaw in radians, both in the motion frame."""
        x, y, z = self.init_offset
        return np.array([x, z, -y]), math.radians(self.init_yaw)


class _Row(Foreign):
    episode_id: Name
    scene_id: str
    object_category: Name
    init_offset: Triple
    init_yaw: float


class _Shard(Foreign):
    episodes: list[_Row]
    goals_by_category: dict[str, tuple[GoalRef, ...]]


def shard_folder(episodes_dir: Path) -> Path:
    """The folder of `<scene>.json.gz` files, given it, its split or the folder above that."""
    for folder in (episodes_dir / "val" / "content", episodes_dir / "content", episodes_dir):
        if any(folder.glob("*.json.gz")):
            return folder
    raise MissingError(
        f"{episodes_dir} holds no val/content/<scene>.json.gz. Point --episodes-dir at the folder that holds val/."
    )


def shard_scenes(episodes_dir: Path) -> list[str]:
    return sorted(path.name.removesuffix(".json.gz") for path in shard_folder(episodes_dir).glob("*.json.gz"))


def load_episodes(episodes_dir: Path, scene_id: str) -> tuple[Episode, ...]:
    path = shard_folder(episodes_dir) / f"{scene_label(scene_id)}.json.gz"
    if not is_file(path):
        raise MissingError(f"There is no episode shard {path}. Check the scene id and --episodes-dir.")
    return _read_shard(path, sha256_file(path))


@functools.lru_cache(maxsize=64)
def _read_shard(path: Path, _sha256: str) -> tuple[Episode, ...]:
    shard = read_model(_Shard, path)
    scene = path.name.removesuffix(".json.gz")
    episodes = []
    for row in shard.episodes:
        goals = shard.goals_by_category.get(f"{scene}_{row.object_category}")
        if not goals:
            raise ClawbackError(
                f"{path}: episode {row.episode_id} has no goals. Add '{scene}_{row.object_category}' to "
                "goals_by_category."
            )
        episodes.append(Episode(**{**dict(row), "scene_id": scene, "goals": goals}))
    return tuple(episodes)
