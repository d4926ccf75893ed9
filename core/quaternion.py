"""Batched xyzw quaternions in float64.

SciPy's `Rotation` would do, but importing it takes longer than scoring or verifying a short episode, and before
1.17 it has one batch axis. The tests compare every function with it.
"""

import numpy as np
from numpy.typing import ArrayLike

from clawback.core.arrays import Floats

IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])


def _components(values: ArrayLike) -> Floats:
    return np.moveaxis(np.asarray(values, np.float64), -1, 0)


def multiply(first: ArrayLike, second: ArrayLike) -> Floats:
    """The rotation that applies `second`, then `first`."""
    (ax, ay, az, aw), (bx, by, bz, bw) = _components(first), _components(second)
    x = aw * bx + ax * bw + ay * bz - az * by
    y = aw * by - ax * bz + ay * bw + az * bx
    z = aw * bz + ax * by - ay * bx + az * bw
    w = aw * bw - ax * bx - ay * by - az * bz
    return np.stack([x, y, z, w], axis=-1)


def inverse(rotation: ArrayLike) -> Floats:
    return np.asarray(np.multiply(rotation, [-1.0, -1.0, -1.0, 1.0]), np.float64)


def normalize(rotation: ArrayLike) -> Floats:
    values = np.asarray(rotation, np.float64)
    unit: Floats = values / np.linalg.norm(values, axis=-1, keepdims=True)
    return unit


def rotate(rotation: ArrayLike, vectors: ArrayLike) -> Floats:
    (x, y, z, w), (a, b, c) = _components(rotation), _components(vectors)
    u, v, s = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return np.stack([a + w * u + y * s - z * v, b + w * v + z * u - x * s, c + w * s + x * v - y * u], axis=-1)


def from_rotvec(rotvec: ArrayLike) -> Floats:
    vector = np.asarray(rotvec, np.float64)
    half = np.linalg.norm(vector, axis=-1, keepdims=True) / 2
    return np.concatenate([vector * (np.sinc(half / np.pi) / 2), np.cos(half)], axis=-1)


def to_rotvec(rotation: ArrayLike) -> Floats:
    """The shortest arc: the angle is at most pi."""
    unit = normalize(rotation)
    unit = np.where(unit[..., 3:] < 0, -unit, unit)
    half = np.arctan2(np.linalg.norm(unit[..., :3], axis=-1, keepdims=True), unit[..., 3:])
    rotvec: Floats = unit[..., :3] * (2 / np.sinc(half / np.pi))
    return rotvec


def about_y(angle_rad: ArrayLike) -> Floats:
    return from_rotvec(np.asarray(angle_rad, np.float64)[..., None] * np.array([0.0, 1.0, 0.0]))


def to_matrix(rotation: ArrayLike) -> Floats:
    return np.swapaxes(rotate(np.asarray(rotation)[..., None, :], np.eye(3)), -1, -2)


def to_transform(position: ArrayLike, rotation: ArrayLike) -> Floats:
    """4x4 matrices that rotate, then translate."""
    linear = to_matrix(rotation)
    transform = np.zeros((*linear.shape[:-2], 4, 4))
    transform[..., :3, :3], transform[..., :3, 3], transform[..., 3, 3] = linear, position, 1.0
    return transform


def slerp(start: ArrayLike, end: ArrayLike, fraction: ArrayLike) -> Floats:
    arc = to_rotvec(multiply(inverse(start), end))
    return multiply(start, from_rotvec(arc * np.asarray(fraction, np.float64)[..., None]))
