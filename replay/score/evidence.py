"""What a recording shows whatever the rules, each part read once and only if it is needed."""

from functools import cached_property

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.state import Contacts, Poses
from clawback.core.store import Recording, layout
from clawback.replay.score.contacts import Disturbance, disturbances, seat_contacts
from clawback.replay.score.jerk import motion_jerk
from clawback.replay.score.mention import acknowledges
from clawback.replay.score.rules import Rules


class Evidence:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._jerks: dict[tuple[int, int], float | None] = {}

    @property
    def stopped(self) -> bool:
        """The agent chose to stop. The step limit is no Stop."""
        decisions = self.recording.decisions
        return bool(decisions) and decisions[-1].action.is_stop

    @cached_property
    def motion_steps(self) -> int:
        return int(np.count_nonzero(np.diff(self.recording.step_starts)))

    @cached_property
    def sit_end_frames(self) -> list[int]:
        """The last frame of each Sit."""
        starts = self.recording.step_starts.tolist()
        sits = (step for step, decision in enumerate(self.recording.decisions) if decision.action.skill == "sit")
        return [starts[step + 1] - 1 for step in sits if starts[step + 1] > starts[step]]

    @cached_property
    def seat_contacts(self) -> Contacts | None:
        return seat_contacts(self.recording)

    @cached_property
    def disturbances(self) -> tuple[Disturbance, ...] | None:
        return disturbances(self.recording)

    def sightings(self, rules: Rules) -> list[int] | None:
        """The decisions whose image shows enough of the target."""
        pixels = self.recording.target_pixels
        return None if pixels is None else np.flatnonzero(pixels >= rules.find_pixel_threshold).tolist()

    def first_find(self, rules: Rules) -> int | None:
        """The first sighting that the planner also acknowledged."""
        category = self.recording.header.episode.object_category
        for step in self.sightings(rules) or ():
            plan = self.recording.decisions[step].plan
            if plan is not None and acknowledges(plan.visible_state, category, rules.as_released):
                return step
        return None

    def distance_m(self, rules: Rules) -> float | None:
        """From the body to the nearest goal's box, at the end."""
        if (distances := self._distances_m) is None or not np.isfinite(distances).all():
            return None
        return float(distances.min() if rules.as_released else distances[:-1].min())

    def jerk(self, rules: Rules) -> float | None:
        key = rules.jerk_stride, rules.jerk_smooth_window
        if key not in self._jerks:
            self._jerks[key] = motion_jerk(self.recording.commands(), self.recording.header.settings.physics.fps, *key)
        return self._jerks[key]

    @cached_property
    def _distances_m(self) -> Floats | None:
        """For each link origin, and last for the point outside the body that the released evaluator also counts."""
        header = self.recording.header
        if header.skeleton is None or not header.world.goals:
            return None
        body = [self._final(field) for field in ("root_position", "root_rotation", "joint_rotations")]
        links = header.skeleton.link_poses(Poses(body[0], body[1], body[2], np.zeros(0), np.zeros(0)))[0][0]
        points = np.concatenate([links, links[:1] - header.pelvis_offset_m])[:, None]
        boxes = self._final_goal_boxes()
        gaps = np.maximum(np.maximum(boxes[:, 0] - points, points - boxes[:, 1]), 0.0)
        distances: Floats = np.linalg.norm(gaps, axis=-1).min(axis=1)
        return distances

    def _final_goal_boxes(self) -> Floats:
        """(G, 2, 3). A goal that can be pushed counts where it ends up, if its poses were saved."""
        world = self.recording.header.world
        boxes = []
        for goal in world.goals or ():
            position = rotation = None
            if goal.other in world.dynamic:
                column = world.dynamic.index(goal.other)
                if np.isfinite(moved := self._final("object_position")[0, column]).all():
                    position, rotation = moved, self._final("object_rotation")[0, column]
            boxes.append(goal.world_aabb(position, rotation))
        return np.stack(boxes)

    def _final(self, field: str) -> Floats:
        """The last frame of one field of `Poses`: the reset, where there was no motion."""
        return self.recording.array((layout.POSES if self.recording.frame_count else layout.RESET)[field], -1)
