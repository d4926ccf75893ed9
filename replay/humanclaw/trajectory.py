"""HumanCLAW's two trajectory files, checked and converted to the world frame."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from clawback.core import quaternion
from clawback.core.actions import Action
from clawback.core.arrays import Array, Floats, Ints, Vector
from clawback.core.errors import ClawbackError
from clawback.core.frames import COMMAND_WIDTH, WORLD_FROM_TRAJECTORY_XYZW, world_from_trajectory
from clawback.core.scene.skeleton import JOINT_COUNT
from clawback.core.state import Poses


class Arrays:
    """An NPZ's arrays, each checked as it is taken."""

    def __init__(self, arrays: Mapping[str, Array], origin: object) -> None:
        self._arrays, self._origin = arrays, origin

    def floats(self, key: str, *shape: int | None, absent_ok: bool = False) -> Floats:
        values = self._take(key, "f", shape)
        bad = np.isinf(values) if absent_ok else ~np.isfinite(values)
        if bad.any():
            self.refuse(f"{key} holds NaN or infinity at index {np.argwhere(bad)[0].tolist()}")
        return values

    def integers(self, key: str, length: int | None) -> Ints:
        return self._take(key, "iu", (length,)).astype(np.int64)

    def texts(self, key: str, length: int | None) -> list[str]:
        return [str(text) for text in self._take(key, "U", (length,))]

    def to_npz(self) -> bytes:
        """Every array untouched, but for the metadata, which repeats the manifest and holds users' paths."""
        buffer = io.BytesIO()
        np.savez(buffer, **{key: array for key, array in self._arrays.items() if key != "meta_json"})  # type: ignore[arg-type]
        return buffer.getvalue()

    def refuse(self, cause: str) -> NoReturn:
        raise ClawbackError(f"{self._origin}: {cause}. Restore the file that HumanCLAW wrote.")

    def _take(self, key: str, kinds: str, shape: tuple[int | None, ...]) -> Array:
        if (values := self._arrays.get(key)) is None:
            self.refuse(f"the array {key} is missing")
        if not values.size and (0 in shape or None in shape):  # HumanCLAW saves an empty list with any type and shape.
            return np.zeros([side or 0 for side in shape], np.float32)
        if values.ndim != len(shape) or any(
            want not in (None, got) for want, got in zip(shape, values.shape, strict=True)
        ):
            wanted = ", ".join("n" if side is None else str(side) for side in shape)
            self.refuse(f"{key} has the shape {values.shape}, not ({wanted})")
        if values.dtype.kind not in kinds:
            self.refuse(f"{key} has the type {values.dtype}")
        return values


def commands(before: Arrays) -> Floats:
    return before.floats("xb_world_75", None, COMMAND_WIDTH).astype(np.float32)


def frame_steps(before: Arrays, frames: int) -> Ints:
    steps = before.integers("step_indices", None)
    starts, lengths = before.integers("step_starts", len(steps)), before.integers("step_lengths", len(steps))
    in_order = np.array_equal(steps, np.arange(len(steps))) and np.array_equal(starts, lengths.cumsum() - lengths)
    if not in_order or lengths.sum() != frames or not ((lengths > 0) & (lengths <= frames)).all():
        before.refuse(f"its steps do not cover its {frames} frames in order")
    return np.repeat(steps, lengths)


def executed_actions(before: Arrays) -> list[Action]:
    skills = before.texts("step_action_skill", len(before.integers("step_indices", None)))
    texts, conditions = (before.texts(f"step_action_{key}", len(skills)) for key in ("text", "cond_json"))
    actions = []
    for step, (skill, text, condition) in enumerate(zip(skills, texts, conditions, strict=True)):
        try:
            value = json.loads(condition or "null")
            values = value if isinstance(value, list) else [] if value is None else [value]
            name = text.partition(": ")[2] if text.startswith("action id ") else text
            actions.append(Action.model_validate({"skill": skill, "condition": values, "text": name}))
        except (ValueError, RecursionError):
            before.refuse(f"step {step} has the unknown skill {skill[:40]!r} or condition {condition[:40]!r}")
    return actions


def object_names(before: Arrays, after: Arrays) -> list[str]:
    return list(dict.fromkeys(before.texts("initial_object_names", None) + after.texts("object_names", None)))


def reset_pose(before: Arrays, names: Sequence[str], pelvis_offset_m: Vector) -> Poses:
    saved = before.texts("initial_object_names", None)
    positions = before.floats("initial_object_position", len(saved), 3, absent_ok=True)
    rotations = before.floats("initial_object_rotation", len(saved), 4, absent_ok=True)
    objects = {name: (positions[index], rotations[index]) for index, name in enumerate(saved)}
    body = (before.floats("initial_human_transl", 3), before.floats("initial_human_global_orient", 3))
    joints = before.floats("initial_human_body_pose", JOINT_COUNT, 3)
    return _to_world(body[0][None], body[1][None], joints[None], objects, names, pelvis_offset_m)


def realised_poses(after: Arrays, frames: int, names: Sequence[str], pelvis_offset_m: Vector) -> Poses:
    objects = {
        name: (
            after.floats(f"object_{index:03d}_position", frames, 3, absent_ok=True),
            after.floats(f"object_{index:03d}_rotation", frames, 4, absent_ok=True),
        )
        for index, name in enumerate(after.texts("object_names", None))
    }
    body = after.floats("transl", frames, 3), after.floats("global_orient", frames, 3)
    return _to_world(*body, after.floats("body_pose", frames, JOINT_COUNT, 3), objects, names, pelvis_offset_m)


def _to_world(
    translation: Floats,
    orientation: Floats,
    joints: Floats,
    objects: Mapping[str, tuple[Floats, Floats]],
    names: Sequence[str],
    pelvis_offset_m: Vector,
) -> Poses:
    positions, rotations = (np.full((len(translation), len(names), width), np.nan, np.float32) for width in (3, 4))
    for column, name in enumerate(names):
        if name in objects:
            positions[:, column] = world_from_trajectory(objects[name][0])
            rotations[:, column] = quaternion.multiply(WORLD_FROM_TRAJECTORY_XYZW, objects[name][1])
    return Poses(
        (world_from_trajectory(translation) + pelvis_offset_m).astype(np.float32),
        quaternion.multiply(WORLD_FROM_TRAJECTORY_XYZW, quaternion.from_rotvec(orientation)).astype(np.float32),
        quaternion.from_rotvec(joints).astype(np.float32),
        positions,
        rotations,
    )
