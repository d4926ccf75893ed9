"""What the video and the review page tell of one episode.

Time is counted in moments: 0 is the reset, and frame f of the recording is moment f + 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats, Ints
from clawback.core.decisions import Decision, Plan
from clawback.core.scene.floorplan import footprint
from clawback.core.state import FloorPlan
from clawback.core.store import Recording, layout
from clawback.replay.score import EpisodeScore, collisions

Lane: TypeAlias = Literal["sighting", "collision", "disturbance"]

LANE_LABELS: dict[Lane, str] = {"sighting": "Target in view", "collision": "Collisions", "disturbance": "Disturbances"}
FIELD_LABELS = ("Percept", "Progress", "Goal", "Action reasoning")


def plan_texts(plan: Plan) -> tuple[str, str, str, str]:
    return plan.visible_state, plan.mid_level_progress_analysis, plan.mid_level_goal, plan.low_level_action_reasoning


def step_kind(decision: Decision) -> Literal["fallback", "replacement", "stop", "plain"]:
    if decision.planner_error is not None or decision.verifier_error is not None:
        return "fallback"
    if decision.review and decision.review.verdict == "replace":
        return "replacement"
    return "stop" if decision.action.is_stop else "plain"


class Mark(NamedTuple):
    """A stretch of one lane of the timeline, and its place on the map if it has one."""

    lane: Lane
    first: int
    last: int
    step: int
    point_m: Floats | None = None


class Figure(NamedTuple):
    """One score in words. `text` is None if it could not be computed, and `passed` if it is not a success flag."""

    label: str
    text: str | None
    passed: bool | None = None


@dataclass(frozen=True)
class Story:
    instruction: str
    title: str
    fps: float
    decisions: tuple[Decision, ...]
    seen: Ints  # (D + 1,): the moment that each decision saw, and then the last moment.
    path_m: Floats  # (T + 1, 2): the pelvis, as world (x, z).
    heading_rad: Floats  # (T + 1,): from +x towards +z.
    plan: FloorPlan | None
    goals_m: Floats  # (G, 4, 2): corners, as the scene places them.
    marks: tuple[Mark, ...]
    unknown: frozenset[Lane]  # Lanes for which the recording has no evidence.
    score: EpisodeScore

    @property
    def frame_count(self) -> int:
        return len(self.path_m) - 1

    def moments(self, step: int) -> tuple[int, int]:
        """The moment that a decision saw, and the last that it caused. They are the same for a Stop."""
        return int(self.seen[step]), int(self.seen[step + 1])

    def was_executed(self, step: int) -> bool:
        """False for the last decision of a run that died before carrying it out."""
        return self.decisions[step].action.is_stop or bool(self.seen[step + 1] > self.seen[step])


def tell(recording: Recording, score: EpisodeScore) -> Story:
    reset, header = recording.reset_pose, recording.header
    positions = np.concatenate([reset.root_position, recording.array(layout.POSES["root_position"])])
    rotations = np.concatenate([reset.root_rotation, recording.array(layout.POSES["root_rotation"])])
    forward = quaternion.rotate(rotations, (0.0, 0.0, 1.0))
    unknown: list[Lane] = ["sighting"] if recording.target_pixels is None else []
    unknown += ["collision"] if collisions(recording, score.rules) is None else []
    unknown += ["disturbance"] if recording.contacts is None else []
    return Story(
        instruction=header.episode.instruction,
        title=header.episode.key + (f", rollout {header.rollout_index}" if header.rollout_index else ""),
        fps=header.settings.physics.fps,
        decisions=recording.decisions,
        seen=recording.step_starts,
        path_m=positions[:, [0, 2]].astype(np.float64),
        heading_rad=np.arctan2(forward[:, 2], forward[:, 0]),
        plan=recording.floor_plan,
        goals_m=np.reshape([footprint(goal) for goal in header.world.goals or ()], (-1, 4, 2)),
        marks=(*_sightings(recording, score), *_contacts(score)),
        unknown=frozenset(unknown),
        score=score,
    )


def _sightings(recording: Recording, score: EpisodeScore) -> Iterator[Mark]:
    if recording.target_pixels is not None:
        for steps in _stretches(np.flatnonzero(recording.target_pixels >= score.rules.find_pixel_threshold)):
            first, last = recording.step_starts[[steps[0], steps[-1] + 1]].tolist()
            yield Mark("sighting", first, last, int(steps[0]))


def _contacts(score: EpisodeScore) -> Iterator[Mark]:
    for event in score.events:
        if event.kind == "collision" or event.kind == "disturbance":
            point = None if event.point is None else np.array(event.point)[[0, 2]]
            yield Mark(event.kind, event.frame + 1, (event.last_frame or event.frame) + 1, event.step, point)


def _stretches(rising: Ints) -> list[Ints]:
    return np.split(rising, np.flatnonzero(np.diff(rising) > 1) + 1) if len(rising) else []


def figures(score: EpisodeScore) -> tuple[Figure, ...]:
    success, scene = score.success, score.body_scene

    def flag(label: str, passed: bool | None) -> Figure:
        return Figure(label, None if passed is None else "Yes" if passed else "No", passed)

    def number(label: str, value: float | None, form: str) -> Figure:
        return Figure(label, None if value is None else form.format(value))

    return (
        flag("FindSR", success.find_sr),
        flag(f"NavSR@{score.rules.nav_distance_m * 100:g}cm", success.nav_sr_20cm),
        flag(f"NavSR@{score.rules.nav_relaxed_distance_m:g}m", success.nav_sr_1m),
        flag("InteractSR", success.interact_sr) if success.is_interact_episode else Figure("InteractSR", "n/a"),
        number("Final distance", success.final_body_target_aabb_distance_m, "{:.2f} m"),
        number("Steps with a collision", scene.collision_steps, f"{{}} of {scene.motion_steps}"),
        number("Objects disturbed", scene.affected_dynamic_object_count, "{}"),
        number("Motion jerk", score.action_quality.motion_jerk_m_s3, "{:.1f} m/s³"),
    )


def outcome(score: EpisodeScore) -> tuple[str, bool | None]:
    """The outcome as a sentence, and whether it is a success, if that can be said."""
    text, kind = score.outcome.text, score.outcome.kind
    return text[:1].upper() + text[1:], None if kind in ("unavailable", "incomplete") else kind == "success"


def basis(score: EpisodeScore) -> str:
    """What the scores rest on."""
    contacts = f"{score.contact_source} contacts" if score.contact_source else "no contacts"
    return "  ·  ".join((f"{score.engine} engine", contacts, f"{score.rules.label} rules"))
