"""HumanCLAW's two trajectory files, checked and converted to the world frame."""

import json
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from clawback.core import quaternion
from clawback.core.actions import Action
from clawback.core.arrays import Array, Floats, Ints, Vector
from clawback.core.errors import ClawbackError
from clawback.core.files import npz_bytes
from clawback.core.frames import COMMAND_WIDTH, WORLD_FROM_TRAJECTORY_XYZW, world_from_trajectory
from clawback.core.scene.skeleton import JOINT_COUNT
from clawback.core.state import Poses, SavedPoses

CARRIED_OVER = (
    "It starts with the velocities and object poses that an earlier rollout of the same HumanCLAW process left."
)


class Arrays:
    """An NPZ's arrays, each checked as it is taken."""

    def __init__(self, arrays: Mapping[str, Array], origin: object) -> None:
        self._arrays, self._origin = arrays, origin

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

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
        return npz_bytes({key: array for key, array in self._arrays.items() if key != "meta_json"})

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


def starts_at_rest(before: Arrays) -> bool:
    """If not, it was `CARRIED_OVER`: HumanCLAW's reset only moves the body."""
    velocities = (
        f"initial_human_{part}" for part in ("root_linear_velocity", "root_angular_velocity", "joint_velocities")
    )
    return not any(np.nan_to_num(before.floats(key, None, absent_ok=True)).any() for key in velocities if key in before)


def read_poses(before: Arrays, after: Arrays, frames: int, names: Sequence[str]) -> SavedPoses:
    """The reset frame, then the others. Objects are in the order of `names`, and NaN where they were not saved."""
    first, later = before.texts("initial_object_names", None), after.texts("object_names", None)
    columns = {name: column for column, name in enumerate(names)}

    def body(field: str, *shape: int) -> Floats:
        return np.concatenate(
            [before.floats(f"initial_human_{field}", *shape)[None], after.floats(field, frames, *shape)]
        )

    def objects(field: str, width: int) -> Floats:
        values = np.full((1 + frames, len(names), width), np.nan, np.float32)
        values[0, [columns[name] for name in first]] = before.floats(
            f"initial_object_{field}", len(first), width, absent_ok=True
        )
        for index, name in enumerate(later):
            values[1:, columns[name]] = after.floats(f"object_{index:03d}_{field}", frames, width, absent_ok=True)
        return values

    pose = body("transl", 3), body("global_orient", 3), body("body_pose", JOINT_COUNT, 3)
    return SavedPoses(*pose, objects("position", 3), objects("rotation", 4))


def to_world(saved: SavedPoses, pelvis_offset_m: Vector) -> Poses:
    positions, rotations = np.empty_like(saved.object_position), np.empty_like(saved.object_rotation)
    for column in range(positions.shape[1]):  # All at once, the float64 copies would take several times the memory.
        positions[:, column] = world_from_trajectory(saved.object_position[:, column])
        rotations[:, column] = quaternion.multiply(WORLD_FROM_TRAJECTORY_XYZW, saved.object_rotation[:, column])
    root_rotation = quaternion.multiply(WORLD_FROM_TRAJECTORY_XYZW, quaternion.from_rotvec(saved.global_orient))
    return Poses(
        (world_from_trajectory(saved.transl) + pelvis_offset_m).astype(np.float32),
        root_rotation.astype(np.float32),
        quaternion.from_rotvec(saved.body_pose).astype(np.float32),
        positions,
        rotations,
    )
