"""Comparing two runs, episode by episode."""

import dataclasses
from dataclasses import dataclass

from clawback.batch import BatchOptions
from clawback.core.errors import ClawbackError
from clawback.core.scene.assets import AssetOptions
from clawback.jobs.inputs.sources import Paths, find_sources
from clawback.jobs.metrics import Scoring, as_scoring, metrics
from clawback.replay.score import Comparison, Rules, Summary, compare_runs


@dataclass(frozen=True)
class Compared(Comparison):
    errors: tuple[str, ...] = ()  # As in a `Scoreboard`.


def compare(
    a: Paths,
    b: Paths,
    scoring: Scoring | Rules | str | None = None,
    *,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> Compared:
    """B less A, on the episodes that both have scored. Recordings set against saved scores take those rules."""
    scoring, sides = as_scoring(scoring), {"A": a, "B": b}
    is_saved = {
        name: scoring.keeps_saved and all(source.kind == "humanclaw" for source in find_sources(paths))
        for name, paths in sides.items()
    }
    runs: dict[str, Summary] = {}
    errors: list[str] = []
    for name in sorted(sides, key=lambda name: not is_saved[name]):
        board = metrics(sides[name], scoring, assets=assets, batch=batch)
        errors += [f"{name}: {error}" for error in board.errors]
        try:
            runs[name] = board.run
        except ClawbackError as error:
            raise ClawbackError(f"{name}: {error}") from None
        if not (scores := runs[name].scores):
            first = runs[name].entries[0]
            raise ClawbackError(f"{name} has no scored episode. {first.name} is {first.state}: {first.reason}")
        if is_saved[name] and not all(is_saved.values()):
            scoring = dataclasses.replace(scoring, rules=scores[0].rules)
    return Compared(**vars(compare_runs(runs["A"], runs["B"], scoring.seed)), errors=tuple(errors))
