"""Chains chunks of posture into commands."""

import math
from dataclasses import replace

import numpy as np

from clawback.core import quaternion
from clawback.core.actions import Action
from clawback.core.arrays import Floats
from clawback.core.frames import CHUNK_FRAMES
from clawback.core.motion.procedural import gaits, sitting
from clawback.core.motion.procedural.posture import LEFT, RIGHT, Posture
from clawback.core.motion.procedural.rig import measure
from clawback.core.motion.procedural.sitting import Sit
from clawback.core.motion.procedural.solve import solve
from clawback.core.scene.body import Body

_START_CLEARANCE_M = 0.041  # The soles start just clear of a stage with Habitat's default margin.


class ProceduralMotion:
    """A `MotionGenerator`. Like the learned one it never sees the scene or the realised pose.

    Three Sit chunks reach the seat. Any other action after a Sit spends its chunk on standing up.
    """

    def __init__(self, body: Body) -> None:
        self._rig = measure(body)
        self._lift_m = _START_CLEARANCE_M - body.pelvis_offset_m[1]
        self.reset(np.zeros(3), 0.0, 0)

    def reset(self, position_m: Floats, yaw_rad: float, seed: int) -> Floats:
        """There is no noise, so `seed` changes nothing."""
        self._origin_m = np.add(position_m, (0.0, self._lift_m, 0.0))
        self._heading = yaw_rad
        self._lead = LEFT  # The foot whose turn it is.
        self._in_stride = False
        self._sit: Sit | None = None
        start: Floats = self._commands(Posture())[0]
        return start

    def generate(self, action: Action, step: int) -> Floats:
        raised = self._lead if self._in_stride else None
        still = self._sit is not None or action.skill in ("sit", "stand")
        shift_m, turn = (np.zeros(3), 0.0) if still else _displacement(action)
        posture = self._sit_or_stand(action) if still else self._step(action, shift_m, turn)
        self._in_stride = not still and action.skill == "walk_forward"
        if raised is not None:
            gaits.leave_stride(posture, raised, swinging_on=self._in_stride)
        commands = self._commands(posture)
        self._origin_m = self._origin_m + quaternion.rotate(quaternion.about_y(self._heading), shift_m)
        self._heading += turn
        return commands

    def _sit_or_stand(self, action: Action) -> Posture:
        before = self._sit
        if action.skill == "sit":
            before = before or Sit(0, action.condition[0])
            self._sit = before.deeper(action.condition[0])
            return sitting.move(self._rig, before, self._sit)
        self._sit = None
        return sitting.move(self._rig, before, replace(before, chunks=0)) if before else Posture()

    def _step(self, action: Action, shift_m: Floats, turn: float) -> Posture:
        lead = self._lead
        if action.skill in ("turn", "side_walk"):
            lead = LEFT if action.condition[0] > 0 else RIGHT
        self._lead = 1 - lead
        match action.skill:
            case "walk_forward":
                return gaits.walk(shift_m, turn, lead, in_stride=self._in_stride)
            case "step_climb_up":
                return gaits.climb_up(shift_m, lead)
            case "step_climb_down":
                return gaits.climb_down(shift_m, lead)
            case _:
                return gaits.shuffle(shift_m, turn, lead)

    def _commands(self, posture: Posture) -> Floats:
        position, rotations = solve(self._rig, posture)
        heading = quaternion.about_y(self._heading)
        rotations[:, 0] = quaternion.multiply(heading, rotations[:, 0])
        translation = self._origin_m + quaternion.rotate(heading, position)
        rotvecs = quaternion.to_rotvec(rotations).reshape(CHUNK_FRAMES, -1)
        return np.concatenate([translation, rotvecs], axis=1).astype(np.float32)


def _displacement(action: Action) -> tuple[Floats, float]:
    """Where a step takes the body, as (left, up, ahead), and how far it turns to the left in radians."""
    match action.skill, action.condition:
        case "walk_forward", (left, ahead, degrees):
            return np.array([left, 0.0, ahead]), math.radians(degrees)
        case "step_back", (left, ahead):
            return np.array([left, 0.0, ahead]), 0.0
        case "side_walk", (left,):
            return np.array([left, 0.0, 0.0]), 0.0
        case "turn", (degrees,):
            return np.zeros(3), math.radians(degrees)
        case "step_climb_up", (rise, run):
            return np.array([0.0, rise, run]), 0.0
        case "step_climb_down", (drop, run):
            return np.array([0.0, -drop, run]), 0.0
    raise ValueError(f"{action.skill} cannot have the condition {action.condition}")
