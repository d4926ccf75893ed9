"""The learned generator: chunks from the motion model, chained into one path through the motion frame."""

import math
from typing import TYPE_CHECKING

import numpy as np

from clawback.core import quaternion
from clawback.core.actions import Action
from clawback.core.arrays import Floats
from clawback.core.errors import MissingError, how_to_install
from clawback.core.frames import CHUNK_FRAMES, COMMAND_WIDTH, UNDRIVEN_JOINTS
from clawback.core.motion.weights import Weights

if TYPE_CHECKING:
    from clawback.core.motion.model import MotionModel

# A state, as 73 vectors: root translation, 24 rotation vectors, 24 joint positions, 24 joint velocities.
_ROOT, _ROOT_ROTATION, _JOINTS, _VELOCITIES = 0, 1, slice(25, 49), slice(49, 73)
_POINTS = [_ROOT, *range(25, 49)]
_UNDRIVEN = [2 + joint for joint in UNDRIVEN_JOINTS]
_LEFT_HIP, _RIGHT_HIP = 26, 27


class LearnedMotion:
    """The model works in a local frame, which moves to the end of each chunk. It never sees the realised pose."""

    def __init__(self, model: "MotionModel") -> None:
        self._model = model
        self.reset(np.zeros(3), 0.0, 0)

    @property
    def history(self) -> Floats:
        """The five states, in the local frame, that the next chunk will follow."""
        return self._history.reshape(len(self._history), -1).astype(np.float32)

    def reset(self, position_m: Floats, yaw_rad: float, seed: int) -> Floats:
        self._origin, self._yaw_rad, self._floor_m = np.array(position_m, np.float64), yaw_rad, 0.0
        self._seed, self._history = seed, _as_vectors(self._model.seed_history)
        start: Floats = self._commands(self._history)[0]
        return start

    def generate(self, action: Action, step: int) -> Floats:
        random = np.random.default_rng([self._seed, step])
        noise = random.standard_normal((CHUNK_FRAMES, self.history.shape[1]), np.float32)
        return self.follow(self._model.sample(action, self.history, noise))

    def follow(self, future: Floats) -> Floats:
        """Take a chunk of the model's states as what happens next, and return its commands."""
        states = _as_vectors(future)
        states[:, _POINTS, 1] += self._floor_m
        commands = self._commands(states)

        left_x, _, left_z = states[-1, _LEFT_HIP] - states[-1, _RIGHT_HIP]
        origin, yaw_rad = states[-1, _ROOT] * (1, 0, 1), math.atan2(-left_z, left_x)
        self._origin = self._origin + quaternion.rotate(quaternion.about_y(self._yaw_rad), origin)
        self._yaw_rad += yaw_rad
        self._floor_m = float(states[-1, _JOINTS, 1].min())

        recent = states[-len(self._history) :]
        recent[:, _POINTS] -= origin + np.array([0.0, self._floor_m, 0.0])
        self._history = _turned(recent, -yaw_rad)
        return commands

    def _commands(self, states: Floats) -> Floats:
        placed = _turned(states, self._yaw_rad)
        placed[:, _ROOT] += self._origin
        return placed.reshape(len(states), -1)[:, :COMMAND_WIDTH].astype(np.float32)


def _as_vectors(states: Floats) -> Floats:
    vectors = np.array(states, np.float64).reshape(len(states), -1, 3)
    vectors[:, _UNDRIVEN] = 0.0
    return vectors


def _turned(states: Floats, yaw_rad: float) -> Floats:
    turn, turned = quaternion.about_y(yaw_rad), states.copy()
    for part in (_POINTS, _VELOCITIES):
        turned[:, part] = quaternion.rotate(turn, states[:, part])
    root = quaternion.multiply(turn, quaternion.from_rotvec(states[:, _ROOT_ROTATION]))
    turned[:, _ROOT_ROTATION] = quaternion.to_rotvec(root)
    return turned


_loaded: dict[tuple[str, str], "MotionModel"] = {}


def load_model(weights: Weights, device: str = "auto") -> "MotionModel":
    """The model for these weights, kept for as long as the process asks for no other."""
    try:
        from clawback.core.motion.model import MotionModel
    except ModuleNotFoundError as error:
        raise MissingError(
            f"The learned motion model needs the {error.name} package; --motion procedural does not. "
            + how_to_install("motion")
        ) from None
    key = f"{weights.root} {weights.sha256}", device
    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = MotionModel(weights, device)
    return _loaded[key]
