"""Where in a scene a person can stand, and what each metre there costs. Loose objects are left out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from clawback.core import quaternion
from clawback.core.agent.scripted.relief import Grid, Relief, rasterise
from clawback.core.arrays import Array, Bools, Floats, Ints
from clawback.core.cache import cached_arrays
from clawback.core.files import digest
from clawback.core.scene.collision import object_hulls, world_triangles
from clawback.core.scene.dataset import Scene

HEADROOM_M = 1.8
MAX_STEP_M = 0.26
LEDGE_M = 0.05  # A change of height that an ordinary step does not clear.

_VERSION = 4
_NARROWEST_M, _TIGHT_M, _ROOMY_M = 0.2, 0.28, 0.52  # From the pelvis to the nearest obstacle.
_MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])


@dataclass(frozen=True)
class Terrain:
    """A graph whose nodes are the tops of those spans that have room for a person."""

    relief: Relief
    node_of_span: Ints  # -1 for a span that is no node, and for span -1.
    xz: Floats
    y: Floats
    links: Ints  # (N, 8) neighbours, or -1.
    cost: Floats  # Of a metre, in metres of open floor.

    def nodes_near(self, xz: Floats, floor_m: float, radius_m: float) -> Ints:
        """Those within a step of that height, nearest first."""
        cell_m = self.relief.grid.cell_m
        reach = np.arange(-np.ceil(radius_m / cell_m), np.ceil(radius_m / cell_m) + 1) * cell_m
        offsets = np.stack(np.meshgrid(reach, reach), axis=-1).reshape(-1, 2)
        distances = np.linalg.norm(offsets, axis=1)
        order = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= radius_m)]
        nodes = self.nodes_at(xz + offsets[order], floor_m)
        near: Ints = nodes[nodes >= 0]
        return near

    def nodes_around(self, low: Floats, high: Floats, reach_m: float) -> tuple[Ints, Floats]:
        """Those of any storey that are within reach of a box as seen from above, and their distances from it."""
        grid = self.relief.grid
        (x0, z0), (x1, z1) = (low - grid.corner - reach_m)[::2], (high - grid.corner + reach_m)[::2]
        rows = np.arange(max(z0 // grid.cell_m, 0), min(z1 // grid.cell_m + 1, grid.rows), dtype=np.int64)
        columns = np.clip(np.array([x0, x1]) // grid.cell_m + (0, 1), 0, grid.columns).astype(np.int64)
        runs = np.searchsorted(self.relief.cell[:-1], rows[:, None] * grid.columns + columns)
        nodes = np.concatenate([self.node_of_span[:0], *(self.node_of_span[start:end] for start, end in runs)])
        nodes = nodes[nodes >= 0]
        gaps = np.linalg.norm(self.xz[nodes] - np.clip(self.xz[nodes], low[::2], high[::2]), axis=1)
        return nodes[gaps <= reach_m], gaps[gaps <= reach_m]

    def nodes_at(self, xz: Floats, floor_m: ArrayLike) -> Ints:
        spans = self.relief.at(xz, floor_m)
        return np.where(np.abs(self.relief.top_m[spans] - floor_m) <= MAX_STEP_M, self.node_of_span[spans], -1)

    def graph(self, cost: Floats) -> csr_array:
        return _graph(self.links, cost, self.relief.grid.cell_m)


def load_terrain(scene: Scene) -> Terrain:
    arrays = cached_arrays("terrain", digest(_VERSION, scene.digest), lambda: _survey(scene))
    grid = Grid(arrays["corner"], float(arrays["cell_m"]), *arrays["shape"].tolist())
    relief, spans = Relief(grid, arrays["bottoms"], arrays["tops"]), arrays["spans"]
    xz, y = grid.centres(relief.cell[spans]), relief.top_m[spans]
    return Terrain(relief, _numbering(spans, len(relief.cell)), xz, y, arrays["links"], arrays["cost"])


def solid_objects(scene: Scene, indices: Iterable[int]) -> Iterator[tuple[int, Floats]]:
    """The world triangles of the convex pieces that each object collides as."""
    from scipy.spatial import ConvexHull

    shapes: dict[tuple[object, ...], Floats] = {}
    for index in indices:
        instance = scene.instances[index]
        key = (instance.config, instance.collision_asset, instance.local_from_asset.tobytes())
        if key not in shapes:
            hulls = [hull[ConvexHull(hull).simplices] for hull in object_hulls(instance)]
            shapes[key] = np.concatenate([np.zeros((0, 3, 3)), *hulls])
        yield index, shapes[key] @ quaternion.to_matrix(instance.rotation_xyzw).T + instance.position


def _survey(scene: Scene) -> dict[str, Array]:
    stage = world_triangles(scene.stage, collision=True)
    grid = Grid.around(stage.reshape(-1, 3) if len(stage) else np.zeros((1, 3)))
    fixed = (index for index, instance in enumerate(scene.instances) if index and instance.motion != "DYNAMIC")
    relief = rasterise(grid, [(0, stage), *solid_objects(scene, fixed)])
    spans: Ints = np.flatnonzero(relief.headroom_m() >= HEADROOM_M)
    links = _links(relief, spans)
    spans, links = _only(~_on_roof(scene, relief.top_m[spans], links), spans, links)
    clearance, cost = _costs(relief, spans, links)
    wide = clearance >= _NARROWEST_M - 1e-6
    spans, links = _only(wide, spans, links)
    return {
        "corner": grid.corner,
        "cell_m": np.array(grid.cell_m),
        "shape": np.array([grid.columns, grid.rows]),
        "bottoms": relief.packed_bottoms,
        "tops": relief.packed_tops,
        "spans": spans,
        "links": links,
        "cost": cost[wide].astype(np.float32),
    }


def _only(kept: Bools, spans: Ints, links: Ints) -> tuple[Ints, Ints]:
    return spans[kept], _numbering(np.flatnonzero(kept), len(spans) + 1)[links[kept]]


def _on_roof(scene: Scene, y: Floats, links: Ints) -> Bools:
    """Which nodes have no way down to the level of any object. They lead to no goal, and are often half of all."""
    highest_m = max((instance.position[1] for instance in scene.instances[1:]), default=np.inf) + 2 * MAX_STEP_M
    linked = links[:, :4] >= 0
    sides = csr_array((np.ones(linked.sum(), np.int8), links[:, :4][linked], _row_starts(linked)), (len(y), len(y)))
    _, regions = connected_components(sides, directed=False)
    return ~np.isin(regions, regions[y <= highest_m])


def _row_starts(linked: Bools) -> Ints:
    return np.append(0, np.cumsum(linked.sum(axis=1))).astype(np.int32)


def _numbering(chosen: Ints, count: int) -> Ints:
    numbers = np.full(count, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    return numbers


def _links(relief: Relief, spans: Ints) -> Ints:
    """The grid's rim is empty, so no move wraps around it."""
    nodes, cells, y = _numbering(spans, len(relief.cell)), relief.cell[spans], relief.top_m[spans]
    links = np.empty((len(spans), len(_MOVES)), np.int32)
    for move, offset in enumerate(_MOVES @ (1, relief.grid.columns)):
        beside = relief.in_cells(cells + offset, y)
        links[:, move] = np.where(np.abs(relief.top_m[beside] - y) <= MAX_STEP_M, nodes[beside], -1)
    return links


def _costs(relief: Relief, spans: Ints, links: Ints) -> tuple[Floats, Floats]:
    """Each node's distance from an obstacle or a drop, and its cost. Stairs cost a little, and low furniture a lot."""
    cell_m, y, on_object = relief.grid.cell_m, relief.top_m[spans], relief.owner[spans] > 0
    ledge = np.zeros(len(spans), bool)
    for beside in links.T[:4]:
        ledge |= (beside >= 0) & (np.abs(y[beside] - y) > LEDGE_M)
    graph = _graph(links, np.ones(len(spans)), cell_m)
    clearance = _distance(graph, links[:, :4].min(axis=1) < 0, _ROOMY_M) + cell_m
    cost = 1 + 7 * np.clip((_ROOMY_M - clearance) / (_ROOMY_M - _NARROWEST_M), 0, 1) ** 2
    cost += 40 * np.clip((_TIGHT_M - clearance) / (_TIGHT_M - _NARROWEST_M), 0, 1)
    on_stairs, by_furniture = (np.isfinite(_distance(graph, edge, _TIGHT_M)) for edge in (ledge, ledge & on_object))
    return clearance, cost + on_stairs + 12 * by_furniture


def _distance(graph: csr_array, sources: Bools, limit_m: float) -> Floats:
    if not sources.any():
        return np.full(len(sources), np.inf)
    distances: Floats = dijkstra(graph, indices=np.flatnonzero(sources), min_only=True, limit=limit_m)
    return distances


def _graph(links: Ints, cost: Floats, cell_m: float) -> csr_array:
    linked = links >= 0
    weights = (cost[:, None] * (np.linalg.norm(_MOVES, axis=1) * cell_m))[linked]
    return csr_array((weights, links[linked], _row_starts(linked)), shape=(len(links), len(links)))
