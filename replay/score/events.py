"""The moments of an episode that a reviewer would want to see."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from clawback.core.arrays import Floats, Vector
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.state import RESET_FRAME, Contacts
from clawback.core.store import Recording
from clawback.replay.score.evidence import Evidence
from clawback.replay.score.result import Event, EventKind
from clawback.replay.score.rules import Rules

_HASH_TAIL = re.compile(r"(?<=[0-9a-f]{8})[0-9a-f]{32}(?![0-9a-f])")


def find_events(evidence: Evidence, rules: Rules, collisions: Contacts | None) -> tuple[Event, ...]:
    recording = evidence.recording
    return in_order(
        [
            *_initial_penetration(recording, rules),
            *_sightings(evidence, rules),
            *_collisions(recording, collisions),
            *_disturbances(evidence),
            *_sit_contacts(evidence),
            *_interventions(recording),
        ]
    )


def in_order(events: Iterable[Event]) -> tuple[Event, ...]:
    return tuple(sorted(events, key=lambda event: (event.frame, event.step)))


def spoken(recording: Recording, handle: str) -> str:
    """An object's name in a sentence: a goal by its category, and any other without the tail of its hash."""
    world = recording.header.world
    if any(world.names[goal.other] == handle for goal in world.goals or ()):
        return f"the {recording.header.episode.target}"
    return "the building" if handle == world.names[0] else _HASH_TAIL.sub("", handle).removesuffix("_:0000")


def _initial_penetration(recording: Recording, rules: Rules) -> Iterator[Event]:
    if (contacts := recording.contacts) is None:
        return
    initial = contacts[np.flatnonzero(contacts.frame == RESET_FRAME)]
    if float(initial.depth.max(initial=0.0)) > rules.initial_penetration_threshold_m:
        row = initial.depth.argmax()
        link, other = LINK_NAMES[initial.link[row]], recording.header.world.names[initial.other[row]]
        depth_m = float(initial.depth[row])
        text = f"{link} starts {depth_m * 100:.1f} cm inside {spoken(recording, other)}"
        yield Event(
            kind="initial_penetration", frame=RESET_FRAME, step=0, text=text, link=link, other=other, depth_m=depth_m
        )


def _sightings(evidence: Evidence, rules: Rules) -> Iterator[Event]:
    recording, sightings = evidence.recording, evidence.sightings(rules)
    if not sightings or recording.target_pixels is None:
        return
    target, pixels = recording.header.episode.target, recording.target_pixels[sightings[0]]
    yield _at_decision(recording, "sighting", sightings[0], f"first sight of the {target} ({pixels} pixels)")
    if (step := evidence.first_find(rules)) is not None:
        yield _at_decision(recording, "acknowledgement", step, f"the agent says that it sees the {target}")


def _collisions(recording: Recording, hits: Contacts | None) -> Iterator[Event]:
    """One event for each step and object, under the link that touched first."""
    if hits is None or not len(hits):
        return
    names, steps = recording.header.world.names, recording.frame_step[hits.frame]
    keys = steps.astype(np.int64) * len(names) + hits.other
    order = np.lexsort((hits.frame, keys))
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        links = [LINK_NAMES[link] for link in dict.fromkeys(hits.link[rows].tolist())]
        other = names[hits.other[rows[0]]]
        who = ", ".join(links[:3]) + (f" and {len(links) - 3} more" if len(links) > 3 else "")
        yield Event(
            kind="collision",
            frame=int(hits.frame[rows[0]]),
            last_frame=int(hits.frame[rows[-1]]),
            step=int(steps[rows[0]]),
            text=f"{who} hit {spoken(recording, other)}",
            link=links[0],
            other=other,
            depth_m=max(float(hits.depth[rows].max()), 0.0),
            point=_point(hits.point[rows[0]]),
        )


def _disturbances(evidence: Evidence) -> Iterator[Event]:
    recording = evidence.recording
    for found in evidence.disturbances or ():
        other = recording.header.world.names[found.other]
        moved = "" if found.path_length_m is None else f", which then moved {found.path_length_m:.2f} m"
        yield Event(
            kind="disturbance",
            frame=found.frame,
            step=int(recording.frame_step[found.frame]),
            text=f"{spoken(recording, found.cause)} touched {spoken(recording, other)}{moved}",
            link=found.cause if found.by_body else None,
            other=other,
            point=_point(found.position),
        )


def _sit_contacts(evidence: Evidence) -> Iterator[Event]:
    """Each Sit that ends with the pelvis on a goal."""
    recording, seat = evidence.recording, evidence.seat_contacts
    if seat is None:
        return
    seats = dict(zip(seat.frame.tolist(), seat.other.tolist(), strict=True))
    for frame in evidence.sit_end_frames:
        if frame in seats:
            other, step = recording.header.world.names[seats[frame]], int(recording.frame_step[frame])
            text = f"seated on the {recording.header.episode.target}"
            yield Event(kind="sit_contact", frame=frame, step=step, text=text, link="pelvis", other=other)


def _interventions(recording: Recording) -> Iterator[Event]:
    for step, decision in enumerate(recording.decisions):
        action = decision.action.text
        if decision.planner_error is not None:
            yield _at_decision(recording, "fallback", step, f"the planner failed; fell back to {action}")
        if decision.verifier_error is not None:
            yield _at_decision(recording, "fallback", step, f"the verifier failed; {action} went unchecked")
        if decision.review is not None and decision.review.verdict == "replace":
            planned = decision.plan.action_name[:80] if decision.plan else ""
            text = f"the verifier replaced {planned or 'the action'} with {action}"
            yield _at_decision(recording, "replacement", step, text)


def _point(position: Floats) -> Vector | None:
    x, y, z = position.tolist()
    return (x, y, z) if np.isfinite(position).all() else None


def _at_decision(recording: Recording, kind: EventKind, step: int, text: str) -> Event:
    return Event(kind=kind, frame=int(recording.step_starts[step]) - 1, step=step, text=text)
