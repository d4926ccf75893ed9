"""Levels of detail: ever coarser versions of a soup, each with how far its shape and texture stray."""

from collections.abc import Iterator, Sequence

import numpy as np

from clawback.core.arrays import Bools, Floats, Ints
from clawback.render import collapse
from clawback.render.soup import COLOR, NORMAL, POSITION, SURFACE, UV, Level, Soup, distinct_rows, unit

_TOLERANCES = np.geomspace(1 / 4096, 1 / 12, 13)  # As shares of a piece's diagonal.
_REDUNDANT_M = 2e-4
_LEAST_FACES = 64
_LEAST_SAVING = 0.75  # A level is kept if it has at most this share of the faces of the one before.
_LEAST_AREA = 0.85  # Of the original, which keeps foliage whose leaves are each smaller than a pixel.
_MAX_FACES = 200_000  # At once, which bounds memory.
_MAX_SWEEPS = 8


def levels_of_detail(pieces: Sequence[Soup], joined: bool) -> list[list[Level]]:
    """If the pieces are `joined`, the points that they share stay put, so that no mix of levels opens a crack."""
    pinned = _shared(pieces) if joined else [np.zeros(len(piece.vertices), bool) for piece in pieces]
    return [_levels(piece, pins) for piece, pins in zip(pieces, pinned, strict=True)]


def without_redundancy(soup: Soup) -> Soup:
    """Flat, finely divided surfaces merged into large faces. The soup is in metres."""
    tolerances = _REDUNDANT_M * np.array([0.1, 1])
    faces = _reduce(soup.in_drawing_order(), np.zeros(len(soup.vertices), bool), tolerances, shading=0.01)[-1]
    return soup.with_faces(faces) if len(faces) else soup


def closed_faces(soup: Soup) -> Bools:
    """The faces of closed shells that face outwards, whose backs cannot be seen from outside."""
    from scipy.sparse import coo_array, csgraph

    points = distinct_rows(soup.vertices[:, [0, 1, 2, SURFACE]])[1][soup.faces]
    links = coo_array((np.ones(points.size, bool), (points.ravel(), np.roll(points, 1, axis=1).ravel())))
    links.resize((points.max() + 1,) * 2)
    shell = csgraph.connected_components(links, directed=False)[1][points[:, 0]]
    edge, unpaired = _edges(points)
    flaws = np.bincount(shell, (unpaired | (np.bincount(edge)[edge] != 2)).reshape(-1, 3).any(axis=1))
    first, second, third = soup.corners().astype(np.float64)
    volumes = np.bincount(shell, np.einsum("ij,ij->i", first, np.cross(second, third)))
    return np.asarray(((flaws == 0) & (volumes > 0))[shell])


def _levels(piece: Soup, pinned: Bools) -> list[Level]:
    piece = piece.in_drawing_order()
    levels = [(0.0, piece.with_faces(piece.faces))]
    if len(piece.faces) <= _LEAST_FACES:
        return levels
    tolerances, area = _TOLERANCES * np.linalg.norm(np.ptp(piece.box, axis=0)), _area(piece)
    for tolerance, faces in zip(tolerances.tolist(), _reduce(piece, pinned, tolerances), strict=True):
        if 0 < len(faces) <= _LEAST_SAVING * len(levels[-1][1].faces):
            if _area(coarser := piece.with_faces(faces)) < _LEAST_AREA * area:
                break
            levels.append((tolerance, coarser))
    return levels


def _area(soup: Soup) -> float:
    first, second, third = soup.corners()
    return float(np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2)


def _reduce(soup: Soup, pinned: Bools, tolerances: Floats, shading: float = 1.0) -> list[Ints]:
    """The faces left at each tolerance, in their first order."""
    runs = np.array_split(soup.faces, -(-len(soup.faces) // _MAX_FACES))
    if len(runs) > 1:
        points = distinct_rows(soup.vertices[:, POSITION])[1]
        pinned = pinned | _in_several([points[run.ravel()] for run in runs], len(points))[points]
    results = [list(_reduce_run(soup.vertices, run, pinned, tolerances, shading)) for run in runs]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _reduce_run(vertices: Floats, faces: Ints, pinned: Bools, tolerances: Floats, shading: float) -> Iterator[Ints]:
    used = np.flatnonzero(np.bincount(faces.ravel()))
    first, ids = distinct_rows(vertices[used])
    original, wedge = used[first], np.zeros(len(vertices), np.int32)
    wedge[used] = ids
    soup = Soup(vertices[original], wedge[faces])
    point = distinct_rows(soup.vertices[:, POSITION])[1]
    soup = Soup(soup.vertices, soup.faces[(point[soup.faces] != point[np.roll(soup.faces, 1, axis=1)]).all(axis=1)])
    locked = np.zeros(point.max() + 1, bool)
    locked[point[ids[pinned[used]]]] = True

    size = max(float(np.linalg.norm(np.ptp(soup.box, axis=0))), 1e-20)
    surface = soup.vertices[:, SURFACE].astype(np.int32)
    state = collapse.start(_values(soup, size), surface, point, soup.faces, _borders(soup), locked)
    order = np.arange(len(locked))  # Points are numbered by a hash, so this scatters the collapses.
    for tolerance in tolerances.tolist():
        for _ in range(_MAX_SWEEPS):
            if not collapse.sweep(state, order, (tolerance / size) ** 2, shading):
                break
        yield original[state.corners[state.corners >= 0]].reshape(-1, 3).astype(np.int32)


def _values(soup: Soup, size: float) -> Floats:
    """Lengths as shares of `size`. Texture coordinates are scaled by how much surface a unit of them covers."""
    vertices = soup.vertices.astype(np.float64)
    positions, surface = (vertices[:, POSITION] - soup.box.mean(axis=0)) / size, vertices[:, SURFACE].astype(np.int64)
    a, b, c = np.hstack([positions, vertices[:, UV]])[soup.faces.T]
    ab, ac = (b - a).T, (c - a).T
    areas = np.linalg.norm(np.cross(ab[:3], ac[:3], axis=0), axis=0), np.abs(ab[3] * ac[4] - ab[4] * ac[3])
    area, uv_area = (np.bincount(surface[soup.faces[:, 0]], each, surface.max() + 1) for each in areas)
    stretch = np.minimum(np.sqrt(area / np.maximum(uv_area, 1e-20)), 2.0)
    colors = vertices[:, COLOR]
    tints = colors[:, np.ptp(colors, axis=0) > 0]
    return np.ascontiguousarray(
        np.hstack([positions, vertices[:, UV] * stretch[surface, None], vertices[:, NORMAL], 3 * tints])
    )


def _borders(soup: Soup) -> Bools:
    """Edges where the surface or its texture ends, or folds back. One where only the normal changes is no border."""
    first, second, third = soup.corners()
    normals = np.repeat(unit(np.cross(second - first, third - first)), 3, axis=0)
    charted = distinct_rows(np.delete(soup.vertices, NORMAL, axis=1))[1]
    edge, unpaired = _edges(charted[soup.faces])
    folded = np.linalg.norm([np.bincount(edge, column) for column in normals.T], axis=0) < 0.5
    return np.asarray((unpaired | folded[edge]) & _edges(soup.faces)[1])


def _edges(faces: Ints) -> tuple[Ints, Bools]:
    """For each corner, a number for its edge to the next, and whether no edge runs back along it."""
    start, end = faces.astype(np.int64).ravel(), np.roll(faces, -1, axis=1).ravel()
    edge = np.unique(np.minimum(start, end) << 32 | np.maximum(start, end), return_inverse=True)[1]
    return edge, (np.bincount(edge, np.where(start < end, 1, -1)) != 0)[edge]


def _shared(pieces: Sequence[Soup]) -> list[Bools]:
    points = distinct_rows(np.concatenate([piece.vertices[:, POSITION] for piece in pieces]))[1]
    groups = np.split(points, np.cumsum([len(piece.vertices) for piece in pieces])[:-1])
    several = _in_several(groups, points.max() + 1)
    return [several[group] for group in groups]


def _in_several(groups: Sequence[Ints], count: int) -> Bools:
    return np.bincount(np.concatenate([np.unique(group) for group in groups]), minlength=count) > 1
