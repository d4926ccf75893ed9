"""The index: each run's table, how episodes ended, a comparison, and a row for every episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from clawback.compose.site.pages import Page, fill, pathless
from clawback.compose.story import outcome
from clawback.core.errors import ClawbackError
from clawback.replay.score import Comparison, Entry, EpisodeScore, Summary, compare_runs
from clawback.replay.score.bootstrap import MIN_SCENES
from clawback.replay.score.metrics import Metric
from clawback.replay.score.result import FLAGS
from clawback.replay.score.tables import format_interval, format_value

_COLUMNS = {
    "find_sr": "Find",
    "nav_sr_20cm": "Nav",
    "interact_sr": "Interact",
    "collision_step_percent": "Collision %",
    "disturbed_objects_per_episode": "Disturbed",
    "average_steps": "Steps",
}
_MINOR = ("geo_", "collision_hand", "collision_torso", "collision_leg", "collision_head", "mtc.")
_TAGS = {
    "collision": "with a collision",
    "disturbance": "with a disturbance",
    "replacement": "with a replaced action",
    "fallback": "with a failed call",
    "unscored": "not scored",
    "unverified": "not verified as exact",
}


class _Cell(NamedTuple):
    value: float | None = None
    text: str = "n/a"
    passed: bool | None = None


@dataclass(frozen=True)
class _Row:
    run: int
    name: str
    detail: str
    page: Page | None
    outcome: str
    ending: str
    cells: list[_Cell]
    tags: list[str]


def index_page(runs: Sequence[Summary], pages: Mapping[Path, Page]) -> str:
    """`pages` is by each entry's folder."""
    metrics = {metric.name: metric for run in reversed(runs) for metric in run.metrics}
    letters = "AB" if len(runs) == 2 else [str(number + 1) for number in range(len(runs))]
    names = [pathless(run.label) for run in runs]
    if len(runs) > 1:
        names = [f"{letter}: {name}" for letter, name in zip(letters, names, strict=True)]
    rows = [
        _row(entry, pages.get(entry.folder), metrics, number, f"run {letters[number]}" if len(runs) > 1 else "")
        for number, run in enumerate(runs)
        for entry in run.entries
    ]
    by_score = {id(entry.score): pages.get(entry.folder) for run in runs for entry in run.entries}
    flags = {
        f"{sign}{flag}": f"{metrics[flag].label} {word}"
        for flag in FLAGS
        for sign, word in (("not_", "failed"), ("", "passed"))
    }
    columns = {
        "episode": "Episode",
        "ending": "Ending",
        **_COLUMNS,
        "distance": "Distance m",
        "verdict": "Verification",
    }
    return fill(
        "index.html",
        root="",
        runs=runs,
        run_names=names,
        metrics=[[m for m in metrics.values() if m.name.startswith(_MINOR) == minor] for minor in (False, True)],
        metric_query=_metric_query,
        number=format_value,
        interval=format_interval,
        least_scenes=MIN_SCENES,
        comparison=_comparison(runs),
        page_of=lambda score: by_score[id(score)],
        columns=columns,
        tag_labels=flags | _TAGS,
        rows=sorted(rows, key=lambda row: row.name),
    )


def _comparison(runs: Sequence[Summary]) -> Comparison | str | None:
    """Or why two runs cannot be compared."""
    try:
        return compare_runs(runs[0], runs[1]) if len(runs) == 2 else None
    except ClawbackError as error:
        return str(error)


def _metric_query(metric: Metric) -> str:
    """The episodes that explain a number: a rate's failures, or the largest values."""
    if metric.name in FLAGS:
        return f"tag=not_{metric.name}"
    if metric.name.startswith("collision"):
        return "tag=collision&sort=-collision_step_percent"
    if metric.name.startswith("disturbed"):
        return "tag=disturbance&sort=-disturbed_objects_per_episode"
    return "sort=-average_steps"


def _row(entry: Entry, page: Page | None, metrics: Mapping[str, Metric], run: int, run_name: str) -> _Row:
    score, is_scored = entry.score, entry.state == "scored"
    name, _, rollout = entry.name.rpartition("/")
    tags = [] if page and page.verification and page.verification.verdict == "exact" else ["unverified"]
    cells = [_Cell()] * (len(_COLUMNS) + 1)
    if score and is_scored:
        distance_m = score.success.final_body_target_aabb_distance_m
        cells = [_cell(score, metrics[key]) for key in _COLUMNS]
        cells.append(_Cell() if distance_m is None else _Cell(distance_m, f"{distance_m:.2f}"))
    return _Row(
        run=run,
        name=name or rollout,
        detail=", ".join(filter(None, (rollout if name else "", run_name))),
        page=page,
        outcome=score.outcome.kind if score and entry.state != "duplicate" else "",
        ending=outcome(score)[0] if score and is_scored else f"Not scored ({entry.state}): {entry.reason}",
        cells=cells,
        tags=[*tags, *(_tags(score, metrics) if score and is_scored else ["unscored"])],
    )


def _cell(score: EpisodeScore, metric: Metric) -> _Cell:
    if not (share := metric.share(score)):
        return _Cell()
    value = share[0]
    if metric.name in FLAGS:
        return _Cell(value, "yes" if value else "no", bool(value))
    return _Cell(value, format_value(value, metric) if metric.unit else f"{value:.0f}")


def _tags(score: EpisodeScore, metrics: Mapping[str, Metric]) -> Iterator[str]:
    for flag in FLAGS:
        if share := metrics[flag].share(score):
            yield flag if share[0] else f"not_{flag}"
    if score.body_scene.collision_step_fraction:
        yield "collision"
    if score.body_scene.affected_dynamic_object_count:
        yield "disturbance"
    if score.interventions and score.interventions.verifier_replacements:
        yield "replacement"
    if score.interventions and score.interventions.planner_fallbacks + score.interventions.verifier_fallbacks:
        yield "fallback"
