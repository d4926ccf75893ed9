"""Edge collapses under quadric error (Garland and Heckbert 1997), with attributes after Hoppe (1999). Compiled.

A point is a position, and its wedges are the vertices there, which differ in attributes. A point collapses onto a
neighbour, so no new vertex is ever made. Each wedge goes to the neighbour's wedge that fits it best.
"""

from typing import NamedTuple

import numpy as np

from clawback.core.arrays import Bools, Floats, Ints
from clawback.render.compiled import compiled

# A wedge's quadric: the upper triangle of a 4x4 form for lengths (shape and texture), another for shading, the weight,
# and then the summed plane of each attribute.
_LENGTHS, _SHADING, _WEIGHT, _PLANES = 0, 10, 20, 21
_TEXTURE_ATTRIBUTES = 2
_SHADING_SHARE = 0.03  # A change of shading counts as this share of the area that it covers.
_PLANE_SHARE = 0.3  # The mean error can hide a small face among large ones, so the worst plane counts too.
# A leaf or a rod can vanish while every point moves by little. So once a point has lost this much of the area that it
# stands for, that area counts as error.
_SHRUNK, _SHRINKAGE_SHARE = 0.3, 1.0
_BORDER_WEIGHT = 2.0
_MAX_FAN = 64
_NEVER = np.inf


class State(NamedTuple):
    values: Floats  # (wedges, 3 + attributes): position, texture coordinates in the same units, then shading.
    surface: Ints  # Of each wedge.
    point: Ints  # Of each wedge.
    corners: Ints  # The wedge at each corner, three to a face; -1 once the face has gone.
    following: Ints  # For each corner, the next one at its point, or -1.
    head: Ints  # For each point, its first corner.
    locked: Bools
    floor: Floats  # For each point, its least squared error when last looked at; 0 if its neighbours have changed.
    areas: Floats  # (points, 2): how much of the original surface each stands for, and how much of that is lost.
    quadrics: Floats
    scratch: Ints  # (4, _MAX_FAN)


def start(values: Floats, surface: Ints, point: Ints, faces: Ints, border: Bools, locked: Bools) -> State:
    """`border` marks each corner whose edge to the next has no face of the same chart on its other side."""
    corners, point = faces.astype(np.int64).ravel(), point.astype(np.int64)
    quadrics = np.zeros((len(values), _PLANES + 4 * (values.shape[1] - 3)))
    head, scratch = np.full(len(locked), -1, np.int64), np.zeros((4, _MAX_FAN), np.int64)
    floor, areas = np.zeros(len(locked)), np.zeros((len(locked), 2))
    state = State(values, surface, point, corners, corners.copy(), head, locked, floor, areas, quadrics, scratch)
    measure(state, border)
    return state


@compiled
def _add_plane(quadrics: Floats, wedge: int, at: int, x: float, y: float, z: float, d: float, weight: float) -> None:
    terms = (x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, 2 * x * d, 2 * y * d, 2 * z * d, d * d)
    for index in range(10):
        quadrics[wedge, at + index] += weight * terms[index]


@compiled
def _edge(values: Floats, start: int, end: int) -> tuple[float, float, float]:
    return values[end, 0] - values[start, 0], values[end, 1] - values[start, 1], values[end, 2] - values[start, 2]


@compiled
def _cross(a: tuple[float, float, float], b: tuple[float, float, float]) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def _dot(a: tuple[float, float, float], b: tuple[float, float, float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def measure(state: State, border: Bools) -> None:
    values, _, point, corners, following, head, _, _, areas, quadrics, _ = state
    for corner in range(len(corners)):
        face = corner - corner % 3
        a, b, c = (
            corners[corner],
            corners[face + (corner + 1) % 3],
            corners[face + (corner + 2) % 3],
        )
        following[corner], head[point[a]] = head[point[a]], corner
        here, ab, ac = (values[a, 0], values[a, 1], values[a, 2]), _edge(values, a, b), _edge(values, a, c)
        normal = _cross(ab, ac)
        squared = _dot(normal, normal)
        if squared <= 1e-14 * (_dot(ab, ab) + _dot(ac, ac)) ** 2:
            continue
        weight = squared**0.25
        areas[point[a], 0] += squared**0.5 / 6
        quadrics[a, _WEIGHT] += weight
        _add_plane(quadrics, a, _LENGTHS, normal[0], normal[1], normal[2], -_dot(normal, here), weight / squared)
        towards_b, towards_c = _cross(ac, normal), _cross(normal, ab)
        for index in range(values.shape[1] - 3):
            value = values[a, 3 + index]
            rise_b, rise_c = (values[b, 3 + index] - value) / squared, (values[c, 3 + index] - value) / squared
            x = rise_b * towards_b[0] + rise_c * towards_c[0]
            y = rise_b * towards_b[1] + rise_c * towards_c[1]
            z = rise_b * towards_b[2] + rise_c * towards_c[2]
            plane = (x, y, z, value - _dot((x, y, z), here))
            _add_plane(quadrics, a, _LENGTHS if index < _TEXTURE_ATTRIBUTES else _SHADING, x, y, z, plane[3], weight)
            for term in range(4):
                quadrics[a, _PLANES + 4 * index + term] += weight * plane[term]
        if border[corner]:
            x, y, z = towards_c
            firmness = _BORDER_WEIGHT * max(weight, _dot(ab, ab) ** 0.5) / _dot(towards_c, towards_c)
            for end in (a, b):
                _add_plane(quadrics, end, _LENGTHS, x, y, z, -_dot(towards_c, here), firmness)


@compiled
def _error(values: Floats, quadrics: Floats, wedge: int, target: int, shading_area: float) -> float:
    """The mean squared error over all that `wedge` stands for, if `target` took its place."""
    x, y, z = values[target, 0], values[target, 1], values[target, 2]
    terms = (x * x, y * y, z * z, x * y, x * z, y * z, x, y, z, 1.0)
    total, weight = 0.0, quadrics[wedge, _WEIGHT]
    for index in range(10):
        total += terms[index] * (quadrics[wedge, index] + shading_area * quadrics[wedge, _SHADING + index])
    for index in range(values.shape[1] - 3):
        value, at = values[target, 3 + index], _PLANES + 4 * index
        expected = (
            x * quadrics[wedge, at]
            + y * quadrics[wedge, at + 1]
            + z * quadrics[wedge, at + 2]
            + quadrics[wedge, at + 3]
        )
        total += value * (value * weight - 2 * expected) * (1.0 if index < _TEXTURE_ATTRIBUTES else shading_area)
    return total / weight if weight > 0 else 0.0


@compiled
def _gather(corners: Ints, following: Ints, head: Ints, source: int, fan: Ints) -> int:
    """List a point's corners in `fan`, unlinking those that have gone. Returns their number, or 0 if it is too many."""
    count, previous, corner = 0, -1, head[source]
    while corner >= 0:
        if corners[corner] >= 0:
            if count == _MAX_FAN:
                return 0
            fan[count], previous, count = corner, corner, count + 1
        elif previous < 0:
            head[source] = following[corner]
        else:
            following[previous] = following[corner]
        corner = following[corner]
    return count


@compiled
def _others(corners: Ints, corner: int) -> tuple[int, int]:
    face = corner - corner % 3
    return corners[face + (corner + 1) % 3], corners[face + (corner + 2) % 3]


@compiled
def _reshape(values: Floats, point: Ints, corners: Ints, fan: Ints, count: int, target: int) -> tuple[float, float]:
    """The error of moving a fan's centre to `target`, infinite if a face would fold over; and the area left."""
    worst, area = 0.0, 0.0
    for index in range(count):
        a, (b, c) = corners[fan[index]], _others(corners, fan[index])
        if point[b] != point[target] and point[c] != point[target]:
            old = _cross(_edge(values, a, b), _edge(values, a, c))
            new = _cross(_edge(values, target, b), _edge(values, target, c))
            squared, agreement = _dot(old, old), _dot(old, new)
            area += _dot(new, new) ** 0.5 / 2
            if squared > 1e-28:
                if agreement <= 1e-4 * squared or agreement * agreement < 0.1 * squared * _dot(new, new):
                    return _NEVER, area
                worst = max(worst, _dot(old, _edge(values, a, target)) ** 2 / squared)
    return _PLANE_SHARE * worst, area


@compiled
def _spokes(values: Floats, corners: Ints, fan: Ints, count: int, target: int) -> float:
    """The length of the edges that moving a fan's centre to `target` leaves. Rasterisers pay by the edge."""
    total = 0.0
    for index in range(count):
        spoke = _edge(values, target, _others(corners, fan[index])[0])
        total += _dot(spoke, spoke) ** 0.5
    return total


@compiled
def sweep(state: State, order: Ints, limit: float, shading: float) -> int:
    """Collapse each point in `order` whose squared error is within `limit`, and return how many did."""
    values, surface, point, corners, following, head, locked, floor, areas, quadrics, scratch = state
    fan, far_fan, mapped, best_mapped = scratch[0], scratch[1], scratch[2], scratch[3]
    collapsed = 0
    for source in order:
        if locked[source] or floor[source] > limit:
            continue
        count = _gather(corners, following, head, source, fan)
        area = 0.0
        for index in range(count):
            a, (b, c) = corners[fan[index]], _others(corners, fan[index])
            normal = _cross(_edge(values, a, b), _edge(values, a, c))
            area += _dot(normal, normal) ** 0.5 / 2
        least, shortest, best, best_lost = _NEVER, _NEVER, -1, 0.0
        for index in range(count):
            neighbour = _others(corners, fan[index])[0]
            length = _spokes(values, corners, fan, count, neighbour)
            if length >= shortest:
                continue
            far_count = _gather(corners, following, head, point[neighbour], far_fan)
            error = 0.0 if far_count else _NEVER
            for near in range(count):
                wedge, fit, tried = corners[fan[near]], _NEVER, -1
                if near and wedge == corners[fan[near - 1]]:
                    mapped[near] = mapped[near - 1]
                    continue
                for far in range(far_count):
                    target = corners[far_fan[far]]
                    if target != tried and surface[target] == surface[wedge]:
                        tried, trial = target, _error(values, quadrics, wedge, target, shading * _SHADING_SHARE * area)
                        if trial < fit:
                            fit, mapped[near] = trial, target
                error = max(error, fit)
                if error > limit and error >= least:
                    break
            lost = 0.0
            if error <= limit:
                shape, left = _reshape(values, point, corners, fan, count, neighbour)
                lost = areas[source, 1] + areas[point[neighbour], 1] + area - left
                shrunk = lost > _SHRUNK * (areas[source, 0] + areas[point[neighbour], 0])
                error = max(error, shape, _SHRINKAGE_SHARE * lost if shrunk else 0.0)
            least = min(least, error)
            if error <= limit:
                shortest, best, best_lost = length, point[neighbour], lost
                for near in range(count):
                    best_mapped[near] = mapped[near]
        floor[source] = least
        if least > limit:
            continue
        for index in range(count):
            corner, target = fan[index], best_mapped[index]
            wedge, (b, c) = corners[corner], _others(corners, corner)
            floor[point[b]] = floor[point[c]] = 0.0
            for term in range(quadrics.shape[1] if quadrics[wedge, _WEIGHT] else 0):
                quadrics[target, term] += quadrics[wedge, term]
            quadrics[wedge, _WEIGHT] = 0.0
            if point[b] == best or point[c] == best:
                for side in range(3):
                    corners[corner - corner % 3 + side] = -1
            else:
                corners[corner], following[corner], head[best] = target, head[best], corner
        areas[best, 0], areas[best, 1] = areas[best, 0] + areas[source, 0], best_lost
        head[source], floor[source], collapsed = -1, _NEVER, collapsed + 1
    return collapsed
