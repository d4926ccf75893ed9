"""The cheapest way to a destination from everywhere, and the straight leg that follows it best from here."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from clawback.core.agent.scripted.situation import Situation
from clawback.core.agent.scripted.terrain import LEDGE_M, Terrain
from clawback.core.arrays import Floats, Ints

MIN_TURN, MAX_TURN = 10, 120

_TURNS = np.array([0, *(side * degrees for degrees in range(MIN_TURN, 181, 2) for side in (1, -1))], np.float64)
_SAMPLE_M, _SAMPLES = 0.05, 60
_SHORTEST = 4  # Samples in a slow step.
_TURN_COST_M = 0.35
_LENGTH_BONUS = 0.22  # A long leg puts off the next turn.
_SQUEEZE_COST = 50.0  # Of a metre off the map, which the first few centimetres out of a tight spot may be.
_GRID_NOISE_M = 0.08
_SEARCH_M = 0.8


@dataclass(frozen=True)
class Route:
    nodes: Ints  # From here to the end.
    xz: Floats
    y: Floats

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.xz, axis=0), axis=1).sum())

    @property
    def risers(self) -> tuple[int, int]:
        """How many steps it goes up, and down."""
        changes = np.diff(self.y)
        return int((changes > LEDGE_M).sum()), int((changes < -LEDGE_M).sum())


@dataclass(frozen=True)
class Leg:
    left_degrees: float
    length_m: float


class Routes:
    """`ends` are the nodes at which a route may finish, each for a further cost."""

    def __init__(self, terrain: Terrain, cost: Floats, ends: Ints, end_costs: Floats) -> None:
        graph, count = terrain.graph(cost), len(cost)
        # One more node, linked to every end, turns the search into one from a single source.
        weights, links = np.append(graph.data, end_costs + 1e-3), np.append(graph.indices, ends).astype(np.int32)
        starts = np.append(graph.indptr, len(links)).astype(np.int32)
        graph = csr_array((weights, links, starts), shape=(count + 1, count + 1))
        self._to_go, self._next = dijkstra(graph, indices=count, return_predecessors=True)
        self._to_go[-1] = np.inf  # So that node -1 leads nowhere.
        self._terrain, self._cost = terrain, np.append(cost, _SQUEEZE_COST)

    def route(self, here: Situation) -> Route | None:
        terrain = self._terrain
        nearby = terrain.nodes_near(here.xz, here.floor_m, _SEARCH_M)
        distances = np.linalg.norm(terrain.xz[nearby] - here.xz, axis=1)
        # A node much farther than the nearest could be behind a wall.
        usable = nearby[np.isfinite(self._to_go[nearby]) & (distances <= distances[:1].sum() + 0.25)]
        if not len(usable):
            return None
        nodes = [int(usable[0])]
        while (node := int(self._next[nodes[-1]])) != len(terrain.y):
            nodes.append(node)
        return Route(np.array(nodes), terrain.xz[nodes], terrain.y[nodes])

    def leg(self, here: Situation, route: Route) -> Leg:
        """The turn, perhaps none, and the straight line after it that together lose least against the route."""
        nodes = self._rays(here)
        lengths = _SAMPLE_M * np.arange(1, _SAMPLES + 1)
        to_go = self._to_go[nodes]
        total = np.cumsum(self._cost[nodes], axis=1) * _SAMPLE_M + to_go - _LENGTH_BONUS * lengths
        total += _TURN_COST_M * np.ceil(np.abs(_TURNS) / MAX_TURN)[:, None]
        off_map = np.linalg.norm(route.xz[0] - here.xz) > _SAMPLE_M
        # Without progress in its first step, putting off a turn could look cheapest for ever.
        gains = to_go[:, _SHORTEST - 1] < self._to_go[route.nodes[0]] - 0.1 + off_map * _SQUEEZE_COST * _SAMPLE_M
        total[~gains] = total[:, : _SHORTEST - 1] = np.inf
        if np.isfinite(total).any():
            ray = total.min(axis=1).argmin()
            sample = np.flatnonzero(total[ray] <= total[ray].min() + _GRID_NOISE_M)[-1]
            return Leg(float(_TURNS[ray]), float(lengths[sample]))
        bearing = here.bearing(route.xz[: _SHORTEST + 1][-1])
        return Leg(round(bearing) if abs(bearing) >= MIN_TURN else 0, _SHORTEST * _SAMPLE_M)

    def _rays(self, here: Situation) -> Ints:
        """The nodes along a line after each turn, up and down any steps, and -1 from where it leaves the map."""
        directions = here.directions(_TURNS)
        nodes = np.full((len(_TURNS), _SAMPLES), -1)
        floor_m, alive = np.full(len(_TURNS), here.floor_m), np.ones(len(_TURNS), bool)
        for sample in range(_SAMPLES):
            found = self._terrain.nodes_at(here.xz + directions * (sample + 1) * _SAMPLE_M, floor_m)
            nodes[alive, sample] = found[alive]
            floor_m = np.where(found >= 0, self._terrain.y[found], floor_m)
            alive &= (found >= 0) | (sample < _SHORTEST - 1)
        return nodes
