"""What physics gives back, as float32 columns in the world frame."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from clawback.core.arrays import Array, Bools, Floats, Ints

RESET_FRAME = -1


@dataclass(frozen=True)
class Columns:
    """Arrays that share their first axis. Indexing takes rows from all of them."""

    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: slice | Ints | Bools | list[int]) -> Self:
        return type(self)(*(column[rows] for column in self.columns().values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Poses(Columns):
    """T frames. Rotations are xyzw; joints are relative to their parents, in SMPL-X order without the pelvis.

    An object's position is the centre of its render mesh's box. NaN marks an object that an import does not have.
    """

    root_position: Floats  # (T, 3)
    root_rotation: Floats  # (T, 4)
    joint_rotations: Floats  # (T, 54, 4)
    object_position: Floats  # (T, N, 3)
    object_rotation: Floats  # (T, N, 4)


@dataclass(frozen=True)
class SavedPoses(Columns):
    """Poses as HumanCLAW saves them: in its trajectory frame, and under the names of `trajectory_after.npz`."""

    transl: Floats  # (T, 3)
    global_orient: Floats  # (T, 3)
    body_pose: Floats  # (T, 54, 3)
    object_position: Floats  # (T, N, 3)
    object_rotation: Floats  # (T, N, 4)


@dataclass(frozen=True)
class Contacts(Columns):
    """One row a contact point of the body, in frame order. Those before the first frame have `RESET_FRAME`."""

    frame: Ints
    link: Ints  # Index into LINK_NAMES.
    other: Ints  # Index into World.names; 0 is the stage.
    point: Floats  # (C, 3), on the other object.
    depth: Floats  # Metres; negative for a small gap that the engine still counts as contact.

    @classmethod
    def empty(cls) -> Self:
        return cls(*np.zeros((3, 0), np.int32), np.zeros((0, 3), np.float32), np.zeros(0, np.float32))  # type: ignore[call-arg]


@dataclass(frozen=True)
class Pairs(Columns):
    """One row a frame for each two dynamic objects that touch, as indices into World.names with first < second."""

    frame: Ints
    first: Ints
    second: Ints

    @classmethod
    def empty(cls) -> Self:
        return cls(*np.zeros((3, 0), np.int32))


@dataclass(frozen=True)
class Frames:
    """A stretch of simulation. Contact frames count from the start of the episode."""

    poses: Poses
    contacts: Contacts
    pairs: Pairs

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Poses.join([part.poses for part in parts]),
            Contacts.join([part.contacts for part in parts]),
            Pairs.join([part.pairs for part in parts]),
        )


@dataclass(frozen=True)
class FloorPlan:
    """The storey seen from above, as world (x, z), so that maps need no scene."""

    walls: Floats  # (S, 2, 2): segments.
    footprints: Floats  # (M, 4, 2): corners of fixed furniture.
