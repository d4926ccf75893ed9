"""Following a route: turning, walking, taking stairs, and backing away from what blocks the way."""

import math

import numpy as np

from clawback.core import actions
from clawback.core.actions import WALK_METRES, Action
from clawback.core.agent.scripted import words
from clawback.core.agent.scripted.notes import Notes, place
from clawback.core.agent.scripted.routes import MAX_TURN, MIN_TURN, Leg
from clawback.core.agent.scripted.situation import Boxes, Situation
from clawback.core.agent.scripted.terrain import LEDGE_M, MAX_STEP_M, Terrain
from clawback.core.arrays import Bools, Floats, Vector

_AHEAD_M = np.arange(0, 1.0, 0.025)
_TOES_M = 0.22  # Ahead of the pelvis, with a little to spare.
_BLOCKED_SHARE = 0.4
_LIP_M = 0.012
_BERTH_M = 0.3
_DETOUR_COST = 25.0


def turn_towards(left_degrees: float) -> Action:
    """As much of the turn as one action allows, leaving a remainder that is large enough to be another."""
    size = abs(left_degrees)
    return actions.turn(math.copysign(round(size if size <= MAX_TURN else min(MAX_TURN, size - 30)), left_degrees))


def follow(terrain: Terrain, here: Situation, leg: Leg) -> tuple[Action, str]:
    """The first action of a leg, and the reason for it."""
    if abs(leg.left_degrees) >= MIN_TURN:
        reason = f"The best line from here is {abs(leg.left_degrees):.0f} degrees to my {words.side(leg.left_degrees)}"
        return turn_towards(leg.left_degrees), f"{reason}, so I turn that way."
    rises = _ground_ahead(terrain, here) - here.floor_m
    on_leg = leg.length_m >= _AHEAD_M - _TOES_M
    up_m = _first(_AHEAD_M, on_leg & (rises > LEDGE_M) & (rises <= MAX_STEP_M))
    down_m = _first(_AHEAD_M, on_leg & (rises < -LEDGE_M) & (_AHEAD_M > _TOES_M))
    if up_m < _TOES_M + WALK_METRES["slow"]:
        return actions.CLIMB_UP, "There is a step up right in front of my feet, so I climb it."
    if down_m < 0.3:
        return actions.CLIMB_DOWN, "The floor drops a step right in front of my feet, so I step down."
    stairs_m = min(up_m - _TOES_M, down_m - 0.05)
    room_m = min(leg.length_m + 0.1, stairs_m)
    pace = max(
        (pace for pace, metres in WALK_METRES.items() if metres <= room_m), key=WALK_METRES.__getitem__, default="slow"
    )
    stride = {"slow": "a short step", "normal": "a normal step", "fast": "a long stride"}[pace]
    if stairs_m < WALK_METRES["fast"]:
        return actions.walk(pace), f"There is a step {min(up_m, down_m):.1f} m ahead, so I take {stride} up to it."
    return actions.walk(pace), f"I can keep this heading for {leg.length_m:.1f} m, so I take {stride}."


def was_blocked(notes: Notes, last: Action | None, here: Situation) -> bool:
    """Whether the last action, if it was to go somewhere, covered much less ground than it should have."""
    if last is None or notes.position is None or last.skill in ("turn", "sit", "stand"):
        return False
    x, floor_m, z = notes.position
    left, ahead = here.offset(np.array([x, z]))
    wanted, moved = (last.condition[0], -left) if last.skill == "side_walk" else (last.condition[1], -ahead)
    return moved / wanted < _BLOCKED_SHARE and abs(here.floor_m - floor_m) < 2 * LEDGE_M


def has_lip(terrain: Terrain, here: Situation) -> bool:
    """Whether the ground just ahead is higher by enough to stub a toe on, yet can be stepped onto."""
    ground = _ground_ahead(terrain, here)[_AHEAD_M < 2 * _TOES_M]
    return bool(np.isfinite(ground).all() and _LIP_M < ground.max() - ground[0] < MAX_STEP_M)


def bump_place(here: Situation) -> Vector:
    return place(here.xz + _BERTH_M * here.directions(), here.floor_m)


def detour_costs(terrain: Terrain, obstacles: Boxes) -> Floats:
    """The terrain's costs, raised around things that might be pushed aside if there were no other way."""
    cost = terrain.cost.astype(np.float64)
    for low, high in zip(obstacles.low, obstacles.high, strict=True):
        nodes, gap = terrain.nodes_around(low, high, 1.4 * _BERTH_M)
        y = terrain.y[nodes]
        same_storey = (y < high[1] + MAX_STEP_M) & (y > low[1] - 1.5)
        cost[nodes] += _DETOUR_COST * same_storey * np.clip(1.4 - gap / _BERTH_M, 0, 1) ** 2
    return cost


def _ground_ahead(terrain: Terrain, here: Situation) -> Floats:
    return terrain.relief.heights(here.xz + _AHEAD_M[:, None] * here.directions(), here.floor_m)


def _first(values: Floats, chosen: Bools) -> float:
    return float(values[chosen].min(initial=np.inf))
