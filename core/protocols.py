"""The four parts that the rollout loop knows. Anything with these methods plugs in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from clawback.core.actions import Action
from clawback.core.arrays import Floats, Pixels
from clawback.core.decisions import Attempt, Decision
from clawback.core.state import Frames, Poses


@dataclass(frozen=True)
class View:
    image: Pixels  # (height, width, 3) RGB, top row first.
    target_pixels: int


class CallLog(Protocol):
    """The current step's model calls, saved as they happen so that none is paid for twice."""

    @property
    def saved(self) -> Sequence[Attempt]:
        """The calls already made at this step, by this process or by one that was interrupted."""

    def add(self, attempt: Attempt, prompt: str) -> None: ...


@dataclass(frozen=True)
class Observation:
    step: int
    instruction: str
    image: Pixels
    history: Sequence[Decision]
    calls: CallLog
    pose: Poses  # One frame. Privileged, as is target_pixels: a benchmark agent must not read them.
    target_pixels: int


class Agent(Protocol):
    def decide(self, observation: Observation) -> Decision:
        """Choose the next action. An agent that uses only `observation`, and keeps no state, resumes exactly."""


class MotionGenerator(Protocol):
    def reset(self, position_m: Floats, yaw_rad: float, seed: int) -> Floats:
        """Stand at a point on the floor, in the motion frame, and return the (75,) float32 start pose."""

    def generate(self, action: Action, step: int) -> Floats:
        """The next (15, 75) float32 commands. They depend only on the reset and the actions since."""


class Simulator(Protocol):
    def reset(self, xb_world_75: Floats) -> Frames:
        """Put the scene as its file has it and the body at a (75,) pose; return that frame, as `RESET_FRAME`."""

    def step(self, xb_world_75: Floats) -> Frames:
        """Run one chunk of (n, 75) commands. Raises `PhysicsError` if the state stops being finite."""


class Camera(Protocol):
    def observe(self, pose: Poses) -> View:
        """The ego view at one frame, in full detail."""
