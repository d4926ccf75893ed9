"""Values with 95% intervals. Episodes in one home are alike, so whole scenes are resampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from clawback.core.arrays import Floats
from clawback.replay.score.metrics import Share

MIN_SCENES = 5
RESAMPLES = 5000
_BLOCK = 500


@dataclass(frozen=True)
class Estimate:
    """`episodes` and `scenes` count those that have a value. There is no interval below `MIN_SCENES`."""

    value: float | None
    interval: tuple[float, float] | None
    episodes: int
    scenes: int


def estimate(
    scenes: Sequence[str], shares: Sequence[Share], seed: int = 0, baseline: Sequence[Share] | None = None
) -> Estimate:
    """The ratio of the sums of `shares`, less that of a `baseline` that is paired with them and resampled alike."""
    sides = [shares] if baseline is None else [shares, baseline]
    rows = [row for row in range(len(scenes)) if all(side[row] is not None for side in sides)]
    values = np.array([[side[row] for side in sides] for row in rows], np.float64).reshape(len(rows), len(sides), 2)
    counted = (values[..., 1] > 0).any(axis=1)
    names, scene_of = np.unique([scenes[row] for row in rows], return_inverse=True)
    sums = np.zeros((len(names), len(sides), 2))
    np.add.at(sums, scene_of, values)
    value, with_value = float(_statistic(sums.sum(axis=0))), int((sums[..., 1] > 0).sum(axis=0).min())
    interval = _interval(sums, seed) if with_value >= MIN_SCENES else None
    return Estimate(value if math.isfinite(value) else None, interval, int(counted.sum()), with_value)


def _statistic(sums: Floats) -> Floats:
    """From (..., sides, 2) sums. NaN where a side has nothing below the line."""
    ratios = sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)
    difference: Floats = ratios[..., 0] - ratios[..., 1:].sum(axis=-1)
    return difference


def _interval(sums: Floats, seed: int) -> tuple[float, float]:
    random, count = np.random.default_rng(seed), len(sums)
    draws = (random.integers(count, size=(count, _BLOCK)) for _ in range(RESAMPLES // _BLOCK))
    statistics = np.concatenate([_statistic(sums.take(draw, axis=0).sum(axis=0)) for draw in draws])
    tail = _tail(count)
    low, high = np.quantile(statistics[np.isfinite(statistics)], [tail, 1 - tail]).tolist()
    return low, high


def _tail(scenes: int) -> float:
    """The share cut from each end: 2.5% for many scenes, and less for few, whose resamples vary too little.

    This is Hesterberg's expanded percentile interval, with Student's quantile from its Cornish-Fisher series.
    """
    z, freedom = NormalDist().inv_cdf(0.975), scenes - 1
    terms = z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    student = sum(term / freedom**power for power, term in enumerate(terms))
    return NormalDist().cdf(-student * math.sqrt(scenes / freedom))
