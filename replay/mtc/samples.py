"""Seeded, evenly spread points on a body's surface, grouped into patches and links."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Array, Floats, Ints
from clawback.core.cache import cached_arrays
from clawback.core.errors import ClawbackError
from clawback.core.files import digest
from clawback.core.scene.mesh import Mesh, area_vectors, triangles_of

SAMPLES_PER_M2 = 750.0  # About 2,300 on an adult.
MAX_SAMPLES = 200_000
_MIN_SAMPLES = 14
_PATCH_SAMPLES = 8
_CANDIDATES = 8

# Along the axes, then to a cube's corners, then to its edges.
_DIRECTIONS = np.array(
    sorted(itertools.product((-1, 0, 1), repeat=3), key=lambda d: (3, 0, 2, 1)[np.count_nonzero(d)])[:-1], np.float64
)


@dataclass(frozen=True)
class Level:
    """Balls that hold the samples, in link frames. Ball i holds the next level's `children[i]` up to `[i + 1]`."""

    link: Ints
    centre_m: Floats
    radius_m: Floats
    children: Ints


@dataclass(frozen=True)
class BodySamples:
    links: Level
    patches: Level
    points: Level

    def __len__(self) -> int:
        return len(self.points.link)


def sample_body(links: Sequence[Sequence[Mesh]], origin: object, per_m2: float = SAMPLES_PER_M2) -> BodySamples:
    """`links` holds each link's meshes in its own frame. The same body always gets the same samples."""
    surfaces = [triangles_of(meshes) for meshes in links]
    area_m2 = sum(float(np.linalg.norm(area_vectors(surface), axis=1).sum()) for surface in surfaces)
    if not area_m2:
        raise ClawbackError(f"{origin} has no surface to sample. Give its links visual or collision geometry.")
    if not area_m2 * per_m2 <= MAX_SAMPLES:
        raise ClawbackError(
            f"{origin} has {area_m2:,.1f} square metres of surface, which at {per_m2:g} samples on each is over the "
            f"limit of {MAX_SAMPLES:,}. Check that its meshes are in metres, or lower --density."
        )
    key = digest(1, per_m2, [hashlib.sha256(surface.tobytes()).hexdigest() for surface in surfaces])
    arrays = cached_arrays("samples", key, lambda: _sample_links(surfaces, per_m2))
    points, link, patch = arrays["points"], arrays["link"], arrays["patch"]
    first_of_link = np.flatnonzero(np.diff(link, prepend=-1))
    first_of_patch = np.flatnonzero(np.diff(patch, prepend=-1) | np.diff(link, prepend=-1))
    return BodySamples(
        _balls(points, link, first_of_link, np.searchsorted(first_of_patch, [*first_of_link, len(points)])),
        _balls(points, link, first_of_patch, np.append(first_of_patch, len(points))),
        Level(link, points, np.zeros(len(points)), np.arange(len(points) + 1)),
    )


def _balls(points: Floats, link: Ints, firsts: Ints, children: Ints) -> Level:
    centres = (np.minimum.reduceat(points, firsts) + np.maximum.reduceat(points, firsts)) / 2
    reach = np.linalg.norm(points - np.repeat(centres, np.diff(firsts, append=len(points)), axis=0), axis=1)
    return Level(link[firsts], centres, np.maximum.reduceat(reach, firsts), children)


def _sample_links(surfaces: Sequence[Floats], per_m2: float) -> dict[str, Array]:
    parts = []
    for link, triangles in enumerate(surfaces):
        if area_vectors(triangles).any():
            points = _sample_surface(triangles, per_m2)
            patch = _compact_groups(points, math.ceil(len(points) / _PATCH_SAMPLES))
            order = np.argsort(patch, kind="stable")
            parts.append((points[order], np.full(len(points), link), patch[order]))
    return dict(zip(("points", "link", "patch"), map(np.concatenate, zip(*parts, strict=True)), strict=True))


def _sample_surface(triangles: Floats, per_m2: float) -> Floats:
    """The outermost corners, which touch first and which random points miss, then one point from each equal area."""
    areas = np.linalg.norm(area_vectors(triangles), axis=1)
    count = max(round(float(areas.sum()) * per_m2), _MIN_SAMPLES)
    corners = triangles[areas > 0].reshape(-1, 3)
    outermost = [np.argmax(corners @ direction) for direction in _DIRECTIONS[: max(count // 4, _MIN_SAMPLES)]]
    tips = np.unique(corners[outermost], axis=0)
    if not (count := count - len(tips)):
        return tips
    random = np.random.default_rng(0)
    faces = random.choice(len(areas), count * _CANDIDATES, p=areas / areas.sum())
    candidates = np.einsum("nc,nck->nk", random.dirichlet(np.ones(3), len(faces)), triangles[faces])
    groups = candidates[np.argsort(_compact_groups(candidates, count), kind="stable")].reshape(count, _CANDIDATES, 3)
    middle = np.linalg.norm(groups - groups.mean(axis=1, keepdims=True), axis=2).argmin(axis=1)
    return np.concatenate([tips, groups[np.arange(count), middle]])


def _compact_groups(points: Floats, count: int) -> Ints:
    """Each point's group, of `count` equally large ones, by halving along the longest side again and again."""
    groups = np.empty(len(points), np.int64)
    pending = [(np.arange(len(points)), 0, count)]
    for members, first, parts in pending:
        if parts == 1:
            groups[members] = first
            continue
        ordered = members[np.argsort(points[members, np.ptp(points[members], axis=0).argmax()], kind="stable")]
        half = parts // 2
        cut = len(members) * half // parts
        pending += [(ordered[:cut], first, half), (ordered[cut:], first + half, parts - half)]
    return groups
