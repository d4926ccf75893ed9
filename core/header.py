"""What a recording says about itself: all that is known before the first step."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import JsonValue

from clawback.core import quaternion
from clawback.core.arrays import Floats, Quaternion, Vector
from clawback.core.decisions import Cost
from clawback.core.record import Record
from clawback.core.scene.episodes import Episode
from clawback.core.scene.skeleton import Skeleton
from clawback.core.settings import Settings

ContactSource: TypeAlias = Literal["recorded", "replayed", "estimated"]


class AgentInfo(Record):
    """`imported` is whatever drove a HumanCLAW rollout, whose files do not name the model."""

    kind: Literal["scripted", "model", "custom", "imported"]
    name: str
    settings: dict[str, JsonValue] = {}  # What shapes the answers. Never a key.
    prompts_sha256: str | None = None


class Goal(Record):
    """A goal instance's box as the scene file places it. A dynamic goal's later poses are in the recording."""

    other: int  # Index into World.names.
    position: Vector
    rotation_xyzw: Quaternion
    half_extents_m: Vector

    def world_aabb(self, position: Floats | None = None, rotation_xyzw: Floats | None = None) -> Floats:
        """(2, 3): the least and greatest corners of the box around the goal's box, where it is or at a given pose."""
        rotation = quaternion.to_matrix(self.rotation_xyzw if rotation_xyzw is None else rotation_xyzw)
        reach = np.abs(rotation) @ self.half_extents_m
        centre = np.asarray(self.position if position is None else position, np.float64)
        return np.stack([centre - reach, centre + reach])


class Floor(Record):
    height_m: float  # Of the bare surface, without the stage's margin.
    source: Literal["spawn_raycast", "agent_min_y_fallback"]
    stage_margin_m: float


class World(Record):
    """The facts about the scene that scoring needs. None marks what an import could not know without it."""

    names: tuple[str, ...]  # "stage", then instance handles. Contacts index this.
    dynamic: tuple[int, ...]  # For each column of `objects/...`, its index in `names`.
    goals: tuple[Goal, ...] | None
    floor: Floor | None


class AssetPins(Record):
    """SHA-256 by name. Hints are places to look when no option names one, with the user's name taken out."""

    scene: dict[str, str]
    body: dict[str, str]
    scene_hints: tuple[str, ...] = ()
    body_hints: tuple[str, ...] = ()


class Parent(Record):
    relation: Literal["replay", "branch"]
    content_digest: str
    step: int | None = None


class Header(Record):
    episode: Episode
    rollout_index: int = 0
    settings: Settings
    agent: AgentInfo
    origin: Literal["run", "import", "replay"]
    parent: Parent | None = None
    import_key: str | None = None  # A digest of all that an import was made from.
    environment: dict[str, str]  # Platform, CPU and library versions.
    assets: AssetPins
    initial_xb_world_75: tuple[float, ...]
    pelvis_offset_m: Vector  # World position of the pelvis, less the command's converted translation.
    skeleton: Skeleton | None
    world: World
    contact_source: ContactSource | None
    reported_cost: Cost | None = None  # An import's totals, which include attempts that HumanCLAW did not save.
    notes: tuple[str, ...] = ()  # Why some evidence is missing or estimated.
