"""Running a recording's commands through a simulator again."""

from collections.abc import Iterator

import numpy as np

from clawback.core.environment import describe_environment
from clawback.core.errors import PhysicsError
from clawback.core.header import AssetPins, Parent
from clawback.core.protocols import Simulator
from clawback.core.rollout import command_chunks
from clawback.core.scene.assets import Assets
from clawback.core.scene.floorplan import floor_plan
from clawback.core.scene.world import describe_world
from clawback.core.settings import Settings
from clawback.core.state import Frames
from clawback.core.store import Contents, Recording


def resimulate(recording: Recording, simulator: Simulator) -> Iterator[Frames]:
    """The reset frame, then each step's frames."""
    yield simulator.reset(np.array(recording.header.initial_xb_world_75, np.float32))
    for _, commands in command_chunks(recording):
        yield simulator.step(commands)


def replayed_contents(
    recording: Recording, simulator: Simulator, settings: Settings, assets: Assets, pins: AssetPins
) -> Contents:
    """The same decisions and commands with new poses and contacts. If physics fails, the steps before it are kept."""
    parts: list[Frames] = []
    decisions, status, end_reason, error = recording.decisions, recording.status, recording.end_reason, recording.error
    try:
        parts.extend(resimulate(recording, simulator))
    except PhysicsError as failure:
        decisions, status, end_reason, error = decisions[: len(parts)], "failed", "physics_error", str(failure)
    whole = Frames.join(parts)
    reset, poses = whole.poses[:1], whole.poses[1:]
    world = describe_world(assets, recording.header.episode, reset)
    changes = {
        "settings": settings,
        "origin": "replay",
        "parent": Parent(relation="replay", content_digest=recording.content_digest),
        "import_key": None,
        "environment": describe_environment(),
        "assets": pins,
        "skeleton": assets.body.skeleton,
        "world": world,
        "contact_source": "recorded",
        "notes": (),
    }
    return Contents(
        header=recording.header.model_copy(update=changes),
        reset=reset,
        commands=recording.commands(0, len(poses)),
        frame_step=recording.frame_step[: len(poses)],
        frames=Frames(poses, whole.contacts, whole.pairs),
        decisions=decisions,
        status="incomplete" if status == "recording" else status,
        end_reason=end_reason,
        error=error,
        calls=list(zip(recording.attempts, recording.prompts(), strict=True)),
        plan=floor_plan(assets.scene, world.floor.height_m) if world.floor else None,
    )
