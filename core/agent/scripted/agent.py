"""Chooses between travelling, arriving and giving up."""

import functools
from dataclasses import replace

import numpy as np

from clawback.core import actions
from clawback.core.actions import Action
from clawback.core.agent.scripted import arrival, travel, words
from clawback.core.agent.scripted.destinations import find_seats, places_beside
from clawback.core.agent.scripted.notes import Move, Notes, place
from clawback.core.agent.scripted.routes import Route, Routes
from clawback.core.agent.scripted.situation import Boxes, Situation, Surveyor
from clawback.core.agent.scripted.terrain import load_terrain
from clawback.core.arrays import Floats, Ints
from clawback.core.decisions import Decision, Plan
from clawback.core.motion.procedural.rig import link_points
from clawback.core.protocols import Observation
from clawback.core.scene.assets import Assets
from clawback.core.scene.episodes import Episode
from clawback.core.scene.world import resolve_goals

_SMALL_M, _LIGHT_KG = 0.45, 2.0  # A loose object under both is not worth a detour.
_ARRIVED_M = 0.2
_MAX_BUMPS, _MAX_SEATS, _MAX_IDLE_STEPS = 8, 3, 12
_CAUGHT_M = 0.12
_SAME_SEAT_M = 0.35
_SNAP_M = 0.1  # Loose objects are placed this coarsely, so that a tremor does not call for a new search.


class ScriptedAgent:
    """An `Agent` that knows the scene and its own pose, so its results are no benchmark score.

    A decision depends on the observation alone. It walks through small loose things, and around large ones.
    """

    def __init__(self, assets: Assets, episode: Episode) -> None:
        scene = assets.scene
        self._target = "TV" if episode.target == "tv" else episode.target
        self._goals = list(resolve_goals(scene, episode))
        self._terrain = load_terrain(scene)
        self._surveyor = Surveyor(assets, self._terrain.relief)
        self._pelvis_points = link_points(assets.body, "pelvis")
        sit_goals = self._goals if episode.is_interact else []
        self._seats = [seat for goal in sit_goals for seat in find_seats(self._terrain, scene, goal)]
        self._must_sit = episode.is_interact
        loose = {index: scene.instances[index] for index in scene.dynamic}
        loose = {index: instance for index, instance in loose.items() if instance.config.is_collidable}
        self._small = [
            index
            for index, instance in loose.items()
            if 2 * instance.half_extents_m.max() < _SMALL_M and instance.config.mass <= _LIGHT_KG
        ]
        self._bulky = sorted(set(loose) - set(self._small))
        self._search = functools.lru_cache(maxsize=2)(self._search_routes)
        self._beside = functools.cache(lambda low, high: places_beside(self._terrain, np.array(low), np.array(high)))

    def decide(self, observation: Observation) -> Decision:
        here, pixels = self._surveyor.situation(observation.pose), observation.target_pixels
        notes = Notes.recall(observation.history)
        notes = notes.but(seen=notes.seen or pixels >= words.SIGHTING_PIXELS)
        last = observation.history[-1].action if observation.history else None
        move = self._choose(here, notes, last)
        notes = move.notes.but(position=place(here.xz, here.floor_m), phase_steps=move.notes.phase_steps + 1)
        height, width = observation.image.shape[:2]
        plan = Plan(
            visible_state=words.describe_view(self._target, pixels, height * width, here, here.boxes[self._goals]),
            mid_level_progress_analysis=move.progress,
            mid_level_goal=move.goal,
            low_level_action_reasoning=move.reason,
            action_name=move.action.text,
            additional_info={"scripted": notes.model_dump(mode="json", exclude_defaults=True)},
        )
        return Decision(action=move.action, plan=plan)

    def _choose(self, here: Situation, notes: Notes, last: Action | None) -> Move:
        stopped = last if travel.was_blocked(notes, last, here) else None
        if notes.phase in ("close_in", "reach_sideways"):
            return self._close_in(here, notes, blocked=bool(stopped))
        if notes.seat is not None and notes.seat < len(self._seats):
            return self._take_seat(here, notes, notes.seat, stopped)
        if last and last.skill == "sit":
            return self._stand_up(notes.entering("travel"), "I am sitting, but I do not know on what.")
        return self._travel(here, notes, stopped)

    def _travel(self, here: Situation, notes: Notes, stopped: Action | None) -> Move:
        routes, seats = self._routes(here, notes)
        route = routes.route(here)
        if route is None and seats:
            routes, seats = self._routes(here, notes, to_seat=False)
            route = routes.route(here)
        if route is None:
            return self._give_up(notes, f"I can find no route to the {self._target} that my body fits through.")
        if route.length_m < 2 * _ARRIVED_M and (stopped or np.linalg.norm(route.xz[-1] - here.xz) < _ARRIVED_M):
            return self._arrive(here, notes, seats.get(int(route.nodes[-1])))
        if notes.shortest_route_m is None or route.length_m < notes.shortest_route_m - 0.1:
            notes = notes.but(shortest_route_m=round(route.length_m, 2), phase_steps=0)
        progress = words.describe_route(self._target, route)
        if (stopped and stopped.skill != "step_back") or notes.phase_steps >= _MAX_IDLE_STEPS:
            return self._recover(here, notes, stopped, progress)
        action, reason = travel.follow(self._terrain, here, routes.leg(here, route))
        if action.skill == "walk_forward" and self._is_littered(here, action.condition[1]):
            reason += " Something small and loose lies in the way, and I push through it."
        return Move(action, notes, progress, self._aim(route, notes), reason)

    def _aim(self, route: Route, notes: Notes) -> str:
        up, down = route.risers
        if up or down:
            return f"Take the steps {'up' if route.y[-1] > route.y[0] else 'down'}, then go on to the {self._target}."
        if not notes.seen:
            return f"Follow my route until the {self._target} comes into view."
        return f"Walk to the {self._target}" + (", to a side that I can sit on." if self._seats else ".")

    def _is_littered(self, here: Situation, metres: float) -> bool:
        x, z = (here.xz + np.linspace(0.1, metres + 0.1, 4)[:, None] * here.directions()).T
        shins = np.column_stack([x, np.full(len(x), here.floor_m + 0.1), z])
        return bool((here.boxes[self._small].gaps_m(shins) < 0.12).any())

    def _recover(self, here: Situation, notes: Notes, stopped: Action | None, progress: str) -> Move:
        aim = "Get past what is in my way."
        if stopped and stopped.skill == "walk_forward" and travel.has_lip(self._terrain, here):
            return Move(actions.CLIMB_UP, notes, progress, aim, "My foot caught on a low edge, so I step up onto it.")
        if len(notes.bumps) >= _MAX_BUMPS:
            return self._give_up(notes, f"I have been held up {_MAX_BUMPS + 1} times on the way to the {self._target}.")
        notes = notes.entering("travel", bumps=(*notes.bumps, travel.bump_place(here)))
        cause = "My last step was blocked" if stopped else "I have stopped getting closer"
        return Move(actions.step_back(0.3), notes, progress, aim, f"{cause}, so I back away and plan around this spot.")

    def _arrive(self, here: Situation, notes: Notes, seat: int | None) -> Move:
        goals = here.boxes[self._goals]
        bearing = here.bearing(goals.centres[goals.gaps_m(here.joints).argmin(), ::2])
        if not notes.seen and not notes.looked and abs(bearing) > 30:
            progress = f"By my map the {self._target} is {words.direction(bearing)}, but I have yet to see it."
            turn, notes = travel.turn_towards(bearing), notes.but(looked=abs(bearing) < 150)
            return Move(turn, notes, progress, f"Look at the {self._target}.", "I turn towards it to make sure.")
        if seat is not None:
            return self._take_seat(here, notes.entering("line_up", seat=seat), seat, None)
        return self._close_in(here, notes.entering("close_in"), blocked=False)

    def _close_in(self, here: Situation, notes: Notes, *, blocked: bool) -> Move:
        move = arrival.close_in(self._target, here, here.boxes[self._goals], notes, blocked=blocked)
        if not self._must_sit:
            return move
        progress = f"{move.progress} I can reach no part of it that I could sit on."
        return self._give_up(move.notes, progress) if move.action.is_stop else replace(move, progress=progress)

    def _take_seat(self, here: Situation, notes: Notes, index: int, stopped: Action | None) -> Move:
        seat = self._seats[index]
        if notes.phase == "line_up":
            if move := arrival.line_up(self._target, here, seat, notes, stopped):
                return move
            notes = notes.entering("sit")
        if move := arrival.sit(self._target, here, seat, notes, self._pelvis_points):
            return move
        if len(notes.failed_seats) + 1 >= _MAX_SEATS:
            return self._give_up(notes, f"I have tried {_MAX_SEATS} spots, and could not sit on the {self._target}.")
        notes = notes.entering("travel", seat=None, failed_seats=(*notes.failed_seats, index))
        return self._stand_up(notes, f"My hips did not come to rest on the {self._target}.")

    def _stand_up(self, notes: Notes, progress: str) -> Move:
        return Move(actions.walk("slow"), notes, progress, "Get back on my feet.", "A step forward stands me up.")

    def _give_up(self, notes: Notes, progress: str) -> Move:
        return Move(actions.STOP, notes, progress, "Give up.", "I have nothing left to try, so I stop unfinished.")

    def _routes(self, here: Situation, notes: Notes, *, to_seat: bool = True) -> tuple[Routes, dict[int, int]]:
        """The routes, and the seat that each of their ends is for, if they lead to seats."""
        bumps = np.reshape(notes.bumps, (-1, 3))
        # Something that is caught between the legs comes along, so there is no going around it.
        caught = here.boxes[self._bulky].gaps_m(here.pelvis - np.outer((0.4, 0.7), (0, 1, 0))) < _CAUGHT_M
        around = [index for index, is_caught in zip(self._bulky, caught, strict=True) if not is_caught]
        bulky = np.hstack([here.boxes.low, here.boxes.high])[around + self._goals]
        boxes = np.vstack([np.hstack([bumps, bumps]), np.round(bulky / _SNAP_M) * _SNAP_M + 0.0])
        return self._search(boxes.tobytes(), notes.failed_seats if to_seat else None)

    def _search_routes(self, packed: bytes, failed: tuple[int, ...] | None) -> tuple[Routes, dict[int, int]]:
        """`packed` has the boxes of the obstacles, then of the goals, in a form that can key a cache."""
        boxes = np.frombuffer(packed).reshape(-1, 2, 3)
        obstacles, goals = np.split(boxes, [len(boxes) - len(self._goals)])
        cost = travel.detour_costs(self._terrain, Boxes(obstacles[:, 0], obstacles[:, 1]))
        seats = {} if failed is None else self._best_seats(failed)
        ends: list[tuple[Ints, Floats]]
        if seats:
            ends = [(np.array(list(seats)), np.array([self._seats[index].cost for index in seats.values()]))]
        else:
            ends = [self._beside(tuple(low), tuple(high)) for low, high in goals]
        return Routes(self._terrain, cost, *map(np.concatenate, zip(*ends, strict=True))), seats

    def _best_seats(self, failed: tuple[int, ...]) -> dict[int, int]:
        """For each node, its best seat that is not where a sit has already failed."""
        tried = [seat.edge for index, seat in enumerate(self._seats) if index in failed]
        worst_first = sorted(enumerate(self._seats), key=lambda item: -item[1].cost)
        return {
            seat.node: index
            for index, seat in worst_first
            if all(np.linalg.norm(seat.edge - edge) > _SAME_SEAT_M for edge in tried)
        }
