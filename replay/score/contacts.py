"""What the contacts of a recording amount to: collisions, sitting and disturbed objects."""

from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Bools, Floats, Ints
from clawback.core.header import World
from clawback.core.scene.skeleton import LINK_INDEX, LINK_NAMES
from clawback.core.state import RESET_FRAME, Contacts, Pairs
from clawback.core.store import Recording, layout
from clawback.replay.score.rules import Rules

_NEVER = np.iinfo(np.int32).max
_BLOCK_FRAMES = 16384


def body_group(link: str) -> str:
    if link in ("head", "jaw") or "eye" in link:
        return "head"
    if link.endswith(("hip", "knee", "ankle", "foot")):
        return "leg"
    return "hand_arm" if link.startswith(("left", "right")) else "torso"


_GROUPS = np.array([body_group(link) for link in LINK_NAMES])
GROUP_LINKS: dict[str, Bools] = {group: group == _GROUPS for group in set(_GROUPS.tolist())}


@dataclass(frozen=True)
class Disturbance:
    """One affected object. `cause` first reached it: a link of the body, or else another object."""

    other: int  # Index into World.names.
    frame: int
    cause: str
    by_body: bool  # Whether `cause` is a link.
    direct: bool  # Whether it ever touches the body.
    position: Floats  # Where it was at `frame`.
    path_length_m: float | None  # None without saved poses.


def collisions(recording: Recording, rules: Rules) -> Contacts | None:
    """The contacts that count as collisions: during motion, with something fixed, and clear of the floor."""
    contacts, world = recording.contacts, recording.header.world
    if contacts is None or world.floor is None:
        return None
    height_m = contacts.point[:, 1].astype(np.float64) - world.floor.height_m
    high = height_m > rules.contact_height_m(world.floor)
    return _in_motion(contacts, high & ~_is_dynamic(world)[contacts.other])


def seat_contacts(recording: Recording) -> Contacts | None:
    """The contacts between the pelvis and a goal."""
    contacts, goals = recording.contacts, recording.header.world.goals
    if contacts is None or not goals:
        return None
    pelvis = _in_motion(contacts, contacts.link == LINK_INDEX["pelvis"])
    return pelvis[np.isin(pelvis.other, [goal.other for goal in goals])]


def disturbances(recording: Recording) -> tuple[Disturbance, ...] | None:
    """Every affected dynamic object, earliest first."""
    contacts, world = recording.contacts, recording.header.world
    if contacts is None:
        return None
    touches = _in_motion(contacts, _is_dynamic(world)[contacts.other])
    if not len(touches):
        return ()
    touched = np.full(len(world.names), _NEVER)
    np.minimum.at(touched, touches.other, touches.frame)
    since, reached_by = spread(touched, recording.pairs or Pairs.empty())
    affected = np.argsort(since, kind="stable")[: np.count_nonzero(since != _NEVER)].tolist()
    start = int(since.min())
    paths = _paths(recording, [other for other in affected if other in world.dynamic], start)

    def describe(other: int) -> Disturbance:
        frame, by_body = int(since[other]), bool(touched[other] == since[other])
        links = touches.link[(touches.other == other) & (touches.frame == frame)]
        cause = LINK_NAMES[links[0]] if by_body else world.names[reached_by[other]]
        path = paths[other][frame - start :] if other in paths else np.full((1, 3), np.nan)
        return Disturbance(other, frame, cause, by_body, bool(touched[other] != _NEVER), path[0], _length(path))

    return tuple(map(describe, affected))


def _paths(recording: Recording, others: list[int], start: int) -> dict[int, Floats]:
    """A few objects' positions from `start` on, without holding those of all the others."""
    columns, name = list(map(recording.header.world.dynamic.index, others)), layout.POSES["object_position"]
    firsts = range(start, recording.frame_count, _BLOCK_FRAMES)
    positions = np.concatenate([recording.array(name, first, first + _BLOCK_FRAMES)[:, columns] for first in firsts])
    return {other: positions[:, column] for column, other in enumerate(others)}


def spread(touched: Ints, pairs: Pairs) -> tuple[Ints, Ints]:
    """For each object, the first frame at which it is affected, and the object that passed it on (else -1).

    `touched` is the first frame at which each touches the body. Each round carries the effect one object further.
    """
    since, reached_by = touched.copy(), np.full(len(touched), -1)
    frame = np.concatenate([pairs.frame, pairs.frame])
    source, target = np.concatenate([pairs.first, pairs.second]), np.concatenate([pairs.second, pairs.first])
    while len(rows := np.flatnonzero((frame >= since[source]) & (frame < since[target]))):
        np.minimum.at(since, target[rows], frame[rows])
        earliest = rows[frame[rows] == since[target[rows]]]
        reached_by[target[earliest]] = source[earliest]
    return since, reached_by


def _in_motion(contacts: Contacts, wanted: Bools) -> Contacts:
    return contacts[np.flatnonzero(wanted & (contacts.frame != RESET_FRAME))]


def _length(positions: Floats) -> float | None:
    saved = positions[np.isfinite(positions).all(axis=1)].astype(np.float64)
    return float(np.linalg.norm(np.diff(saved, axis=0), axis=1).sum()) if len(saved) else None


def _is_dynamic(world: World) -> Bools:
    dynamic = np.zeros(len(world.names), bool)
    dynamic[list(world.dynamic)] = True
    return dynamic
