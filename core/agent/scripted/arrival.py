"""The last metre: closing in on a goal, or lining up with a seat and sitting on it."""

import numpy as np

from clawback.core import actions, quaternion
from clawback.core.actions import Action
from clawback.core.agent.scripted import words
from clawback.core.agent.scripted.destinations import Seat
from clawback.core.agent.scripted.notes import Move, Notes
from clawback.core.agent.scripted.routes import MIN_TURN
from clawback.core.agent.scripted.situation import Boxes, Situation
from clawback.core.agent.scripted.travel import turn_towards
from clawback.core.arrays import Floats

NEAR_M = 0.18  # From a joint to a goal's box. The benchmark asks for 0.2.
MAX_PHASE_STEPS = 9

_BACKED_UP_M = 0.17  # From a seat's edge to the pelvis, before sitting.
_SIT_CHUNKS, _MAX_SIT_CHUNKS = 3, 5
_RESTING_M = 0.012


def close_in(target: str, here: Situation, goals: Boxes, notes: Notes, *, blocked: bool) -> Move:
    """Face the goal and walk up to it. If the feet are stopped first, turn side-on, which brings an arm nearer."""
    gaps = goals.gaps_m(here.joints)
    goal, gap = gaps.argmin(), float(gaps.min())
    bearing = here.bearing(np.clip(here.xz, goals.low[goal, ::2], goals.high[goal, ::2]))
    progress, aim = f"My body is {gap:.2f} m from the {target}.", f"Get right next to the {target}."
    if gap <= NEAR_M:
        reason = "I am as near as the task asks, so I stop."
        return Move(actions.STOP, notes, progress, f"Stop beside the {target}.", reason)
    if notes.phase == "close_in" and (blocked or notes.phase_steps >= MAX_PHASE_STEPS):
        notes, blocked = notes.entering("reach_sideways"), False
    if notes.phase == "close_in":
        if abs(bearing) > 2 * MIN_TURN:
            return Move(turn_towards(bearing), notes, progress, aim, f"It is {words.direction(bearing)}, so I face it.")
        return Move(actions.walk("slow"), notes, progress, aim, "I am facing it, so I take a short step closer.")
    if blocked or notes.phase_steps >= MAX_PHASE_STEPS:
        reason = "Something keeps me from getting any closer, so I stop here."
        return Move(actions.STOP, notes, progress, f"Stop as near the {target} as I can.", reason)
    left = 1 if bearing > 0 else -1
    if abs(bearing - 90 * left) > 2 * MIN_TURN:
        reason = "I cannot get closer head-on. Side-on my arm will be nearer, so I turn."
        return Move(turn_towards(bearing - 90 * left), notes, progress, aim, reason)
    reason = f"It is on my {words.side(left)}, so I edge that way."
    return Move(actions.side_step(left * round(gap - NEAR_M / 2, 2)), notes, progress, aim, reason)


def line_up(target: str, here: Situation, seat: Seat, notes: Notes, stopped: Action | None) -> Move | None:
    """The next move to stand with the seat just behind the knees, or None once there. `stopped` was blocked."""
    turn = here.bearing(here.xz + seat.outward)
    left, ahead = here.offset(seat.edge + _BACKED_UP_M * seat.outward)
    progress = f"I have reached the {target}, and picked a spot on it that is {seat.height_m:.2f} m high."
    aim = f"Stand with the {target} just behind my knees."
    if notes.phase_steps >= MAX_PHASE_STEPS or (stopped and stopped.skill == "step_back"):
        return None
    if abs(turn) > 1.2 * MIN_TURN:
        reason = (
            f"My back must be to the seat, which takes a turn of {abs(turn):.0f} degrees to the {words.side(turn)}."
        )
        return Move(turn_towards(turn), notes, progress, aim, reason)
    if abs(left) > 0.09 and not stopped:
        reason = f"The spot is {abs(left):.2f} m to my {words.side(left)}, so I step sideways."
        return Move(actions.side_step(round(left, 2)), notes, progress, aim, reason)
    if ahead < -0.05:
        reason = f"The edge is {_BACKED_UP_M - ahead:.2f} m behind me, so I step back to it."
        return Move(actions.step_back(round(-ahead, 2)), notes, progress, aim, reason)
    return None


def sit(target: str, here: Situation, seat: Seat, notes: Notes, pelvis_points: Floats) -> Move | None:
    """The next move of a sit, or None if it has missed the seat."""
    points = here.pelvis + quaternion.rotate(here.pelvis_rotation, pelvis_points)
    gap = float((points[:, 1] - seat.surface.heights(points[:, ::2], seat.floor_m)).min())
    if notes.phase_steps >= _SIT_CHUNKS and gap < _RESTING_M:
        reason = "The task is done, so I stop."
        return Move(actions.STOP, notes, f"I am sitting on the {target}.", "Stay seated.", reason)
    if notes.phase_steps >= _MAX_SIT_CHUNKS:
        return None
    if not notes.phase_steps:
        progress, reason = f"The {target} is right behind me.", f"The seat is {seat.height_m:.2f} m high, so I sit."
    else:
        above = f"{max(here.pelvis[1] - seat.floor_m, 0):.2f} m above the floor"
        progress, reason = f"I am on my way down, with my hips {above}.", "I have not settled yet, so I keep sitting."
    return Move(actions.sit(round(seat.height_m, 2)), notes, progress, f"Sit down on the {target}.", reason)
