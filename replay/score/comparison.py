"""Two runs, compared on the episodes that both have scored."""

from collections.abc import Sequence
from dataclasses import dataclass

from clawback.core.errors import ClawbackError
from clawback.replay.score.bootstrap import Estimate, estimate
from clawback.replay.score.metrics import Metric, Share, metrics_for
from clawback.replay.score.result import FLAGS, EpisodeScore
from clawback.replay.score.summary import Summary


@dataclass(frozen=True)
class Difference:
    """Over the pairs that have a value on both sides. `change` is B less A."""

    metric: Metric
    a: float | None
    b: float | None
    change: Estimate


@dataclass(frozen=True)
class Flip:
    """An episode with success flags that B has and A has not (`gained`), or the reverse."""

    a: EpisodeScore
    b: EpisodeScore
    gained: tuple[str, ...]
    lost: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    a: Summary
    b: Summary
    paired: int
    only_in_a: tuple[str, ...]
    only_in_b: tuple[str, ...]
    differences: dict[str, Difference]
    flips: tuple[Flip, ...]

    @property
    def can_flip(self) -> bool:
        """Whether any pair has a success flag on both sides. If not, no flips is no finding."""
        return any(self.differences[flag].change.episodes for flag in FLAGS)


def compare_runs(a: Summary, b: Summary, seed: int = 0) -> Comparison:
    left, right = _keyed(a.scores, b.scores)
    pairs = [(score, right[key]) for key, score in left.items() if key in right]
    if not pairs:
        raise ClawbackError(
            f"The runs share no scored episode: A has {len(left)} and B has {len(right)}. "
            "Compare runs of the same episodes."
        )
    rules, others = (score.rules for score in pairs[0])
    if rules != others:
        raise ClawbackError(
            f"A was scored under the rules {rules.label} and B under {others.label}. Re-score both with --rules."
        )
    metrics = metrics_for([*a.scores, *b.scores], rules)
    return Comparison(
        a=a,
        b=b,
        paired=len(pairs),
        only_in_a=tuple(score.episode.name for key, score in left.items() if key not in right),
        only_in_b=tuple(score.episode.name for key, score in right.items() if key not in left),
        differences={metric.name: _difference(metric, pairs, seed) for metric in metrics},
        flips=tuple(flip for pair in pairs if (flip := _flip(*pair)).gained or flip.lost),
    )


def _keyed(*sides: Sequence[EpisodeScore]) -> list[dict[str, EpisodeScore]]:
    """Rollouts pair by episode; and by their index too, if some episode has several."""
    by_episode = [{score.episode.name.rpartition("/")[0]: score for score in side} for side in sides]
    if all(len(keyed) == len(side) for keyed, side in zip(by_episode, sides, strict=True)):
        return by_episode
    return [{score.episode.name: score for score in side} for side in sides]


def _difference(metric: Metric, pairs: Sequence[tuple[EpisodeScore, EpisodeScore]], seed: int) -> Difference:
    shares = [
        (metric.share(a), metric.share(b)) if metric.share(a) and metric.share(b) else (None, None) for a, b in pairs
    ]
    before, after = [a for a, _ in shares], [b for _, b in shares]
    change = estimate([a.episode.scene_id for a, _ in pairs], after, seed, baseline=before)
    return Difference(metric, _ratio(before), _ratio(after), change)


def _ratio(shares: Sequence[Share]) -> float | None:
    return estimate([""] * len(shares), shares).value


def _flip(a: EpisodeScore, b: EpisodeScore) -> Flip:
    flags = {flag: (getattr(a.success, flag), getattr(b.success, flag)) for flag in FLAGS}
    gained = tuple(flag for flag, pair in flags.items() if pair == (False, True))
    return Flip(a, b, gained, lost=tuple(flag for flag, pair in flags.items() if pair == (True, False)))
