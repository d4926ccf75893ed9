"""Evidence worked out from poses, for episodes that were not recorded with it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clawback.core import quaternion
from clawback.core.header import ContactSource
from clawback.core.scene.assets import Assets
from clawback.core.scene.floorplan import floor_plan
from clawback.core.scene.world import find_floor
from clawback.core.state import Contacts, Frames, Pairs, Poses
from clawback.core.store import Contents

# Habitat draws the body's links where they were one substep of four earlier.
_HABITAT_DRAWN_AT = 0.75


def with_floor(contents: Contents, assets: Assets) -> Contents:
    floor = find_floor(assets, contents.reset)
    header = contents.header.model_copy(update={"world": contents.header.world.model_copy(update={"floor": floor})})
    return replace(contents, header=header, plan=floor_plan(assets.scene, floor.height_m))


def with_contacts(contents: Contents, contacts: Contacts, pairs: Pairs, source: ContactSource) -> Contents:
    header = contents.header.model_copy(update={"contact_source": source})
    return replace(contents, header=header, frames=Frames(contents.frames.poses, contacts, pairs))


def with_estimated_contacts(contents: Contents, assets: Assets) -> Contents:
    from clawback.core.physics.mujoco.estimate import estimate_contacts

    poses = Poses.join([contents.reset, contents.frames.poses])
    return with_contacts(contents, *estimate_contacts(assets, contents.header.settings.physics, poses), "estimated")


def with_note(contents: Contents, note: str) -> Contents:
    return replace(contents, header=contents.header.model_copy(update={"notes": (*contents.header.notes, note)}))


def with_target_pixels(contents: Contents, count: Callable[[Poses], int]) -> Contents:
    """`count` gives the goal pixels in the ego view of one frame."""
    poses = Poses.join([contents.reset, contents.frames.poses])
    seen = np.searchsorted(contents.frame_step, np.arange(len(contents.decisions)))
    views = poses[seen]
    if contents.header.origin == "import" and contents.header.settings.engine == "habitat":
        views = _body_between(poses[np.maximum(seen - 1, 0)], views, _HABITAT_DRAWN_AT)
    return replace(contents, target_pixels=[count(views[step : step + 1]) for step in range(len(views))])


def _body_between(start: Poses, end: Poses, fraction: float) -> Poses:
    return replace(
        end,
        root_position=start.root_position + fraction * (end.root_position - start.root_position),
        root_rotation=quaternion.slerp(start.root_rotation, end.root_rotation, fraction),
        joint_rotations=quaternion.slerp(start.joint_rotations, end.joint_rotations, fraction),
    )
