"""Gaussians fitted to frames, and the Fréchet distance between two."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from clawback.core.arrays import Floats


@dataclass(frozen=True)
class Gaussian:
    frames: int
    mean: Floats
    covariance: Floats

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        centred = rows - rows.mean(axis=0)
        return cls(len(rows), rows.mean(axis=0), centred.T @ centred / len(rows))

    def without(self, part: Self) -> Self:
        """What fitting would have given had the frames of `part` been left out."""
        frames = self.frames - part.frames
        offset = (part.mean - self.mean) * (part.frames / frames)
        scatter = self.frames * self.covariance - part.frames * part.covariance
        between = np.outer(offset, offset) * (self.frames / part.frames)
        return type(self)(frames, self.mean - offset, scatter / frames - between)

    @cached_property
    def root(self) -> Floats:
        """R with R R^T the covariance, which may be singular."""
        variances, axes = np.linalg.eigh(self.covariance)
        root: Floats = axes * np.sqrt(variances.clip(min=0))
        return root


def frechet_distance(first: Gaussian, second: Gaussian) -> float:
    """tr (C1 C2)^(1/2) is the sum of the singular values of R1^T R2, which needs no inverse and no complex root."""
    shared = np.linalg.svd(first.root.T @ second.root, compute_uv=False).sum()
    spread = np.sum(first.root**2) + np.sum(second.root**2) - 2 * shared
    return math.sqrt(np.sum((first.mean - second.mean) ** 2) + max(spread, 0.0))
