"""Scoring a tree of rollouts, under one set of rules or a sweep of them."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.core.choices import Breakdown, ContactChoice
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import absolute
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import Recording
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, find_sources, run_on_sources
from clawback.jobs.scores.custom import CustomMetric, load_metrics
from clawback.jobs.scores.files import (
    find_plans,
    listed_rollouts,
    summary_path,
    write_score,
    write_summary,
    write_sweep,
)
from clawback.jobs.scores.worker import Request, Scored, score_source
from clawback.replay.score import Entry, EpisodeScore, Rules, Summary, score_recording, summarise
from clawback.replay.score.rules import Value, as_rules, sweep_rules


@dataclass(frozen=True)
class Scoring:
    """What to compute. With none of `rules` to `contacts` given, HumanCLAW's folders keep their saved scores."""

    rules: Rules | str | None = None
    thresholds: Mapping[str, Value] = dataclasses.field(default_factory=dict)
    custom: Sequence[str | Path | CustomMetric] = ()
    mtc: bool = False
    contacts: ContactChoice | None = None
    episodes: str | Path | None = None  # Only these, and all of them: a JSON list, val100 or fullval.
    seed: int = 0  # Of the bootstrap.

    @property
    def keeps_saved(self) -> bool:
        return not (self.rules or self.thresholds or self.custom or self.mtc or self.contacts)


@dataclass(frozen=True)
class Scoreboard:
    runs: tuple[Summary, ...]
    errors: tuple[str, ...]  # Unreadable rollouts, and added metrics that failed. Each message names its rollout.
    written: tuple[Path, ...] = ()  # Summaries and plots.

    @property
    def run(self) -> Summary:
        """The only run."""
        if len(self.runs) > 1:
            labels = "; ".join(run.label for run in self.runs[:10])
            raise ClawbackError(f"The rollouts belong to {len(self.runs)} runs ({labels}). Name the folder of one.")
        return self.runs[0]


@dataclass(frozen=True)
class Sweep:
    key: str
    points: dict[float, tuple[Summary, ...]]  # The runs at each value.
    errors: tuple[str, ...]
    written: tuple[Path, ...] = ()


def metrics(
    paths: Paths,
    scoring: Scoring | Rules | str | None = None,
    *,
    by: Breakdown | None = None,
    output: str | Path | None = None,
    write_json: bool = False,
    plot: str | Path | None = None,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> Scoreboard:
    """Score every rollout from its store, and summarise each run. `scoring` may be just the rules.

    `write_json` saves each `metrics.json` beside its recording and the summary at the top; `output` saves them there.
    """
    scoring, sources = as_scoring(scoring), find_sources(paths)
    if plot and not scoring.mtc:
        raise UsageError("--plot draws a sweep or the MTC metrics. Add --sweep KEY=A,B,C or --mtc.")
    _check_plot(plot)
    target = summary_path(paths, sources, output, scoring.keeps_saved, batch) if output or write_json else None
    rules = as_rules(scoring.rules).changed(scoring.thresholds)
    request = _request(scoring, [rules], assets, output=output, write=target is not None, keep_mtc=bool(plot))
    (runs,), errors, scored = _score(paths, sources, scoring, request, batch)
    written = [write_summary(runs, by, target)] if target else []
    if plot and (measured := {each.entries[0].name: each.mtc for each in scored if each.mtc}):
        from clawback.compose.mtc_plot import plot_mtc

        plot_mtc(measured, Path(plot))
        written.append(Path(plot))
    return Scoreboard(runs, errors, tuple(written))


def sweep(
    paths: Paths,
    key: str,
    values: Iterable[Value],
    scoring: Scoring | Rules | str | None = None,
    *,
    by: Breakdown | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> Sweep:
    """Score at each value of one threshold, reading each store once. `output` gets a table, JSON and a plot."""
    scoring = as_scoring(scoring)
    if key in scoring.thresholds:
        raise UsageError(f"{key} is both set and swept. Leave it out of --set.")
    _check_plot(plot)
    rules = sweep_rules(as_rules(scoring.rules).changed(scoring.thresholds), key, values)
    request = dataclasses.replace(_request(scoring, rules, assets), keep_saved=False, keep_events=False)
    summaries, errors, _ = _score(paths, find_sources(paths), scoring, request, batch)
    points = {getattr(each, key): runs for each, runs in zip(rules, summaries, strict=True)}
    return Sweep(key, points, errors, write_sweep(key, points, by, output, plot))


def write_metrics(recording: Recording, rules: Rules | str | None = None) -> EpisodeScore:
    """Score one recording, and save its `metrics.json` beside it."""
    write_score(score := score_recording(recording, rules), recording.folder)
    return score


def as_scoring(scoring: Scoring | Rules | str | None) -> Scoring:
    return scoring if isinstance(scoring, Scoring) else Scoring(scoring)


def _check_plot(plot: str | Path | None) -> None:
    if plot:
        from clawback.compose.charts import check_plot_path

        check_plot_path(Path(plot))


def _request(
    scoring: Scoring,
    rules: Sequence[Rules],
    assets: AssetOptions,
    output: str | Path | None = None,
    write: bool = False,
    keep_mtc: bool = False,
) -> Request:
    load_metrics(scoring.custom)  # A mistake in one is reported once, before any work.
    return Request(
        rules=tuple(rules),
        assets=assets,
        custom=tuple(scoring.custom),
        mtc=scoring.mtc,
        contacts=scoring.contacts or "estimated",
        keep_saved=scoring.keeps_saved,
        keep_mtc=keep_mtc,
        write=write,
        output=output,
    )


def _score(
    paths: Paths, sources: list[Source], scoring: Scoring, request: Request, batch: BatchOptions
) -> tuple[list[tuple[Summary, ...]], tuple[str, ...], list[Scored]]:
    """The runs under each of the request's rules, the errors, and what each job gave."""
    if scoring.seed < 0:
        raise UsageError(f"--seed is {scoring.seed}. Give 0 or more.")
    listed = listed_rollouts(scoring.episodes, request.assets) if scoring.episodes else None
    plans, errors = ({}, []) if batch.shard else find_plans(paths, sources, listed)
    outcomes = run_on_sources(functools.partial(score_source, request=request), sources, batch)
    by_name = {source.name: source for source in sources}
    results = _without_copies({o.name: _or_unreadable(o, by_name[o.name], len(request.rules)) for o in outcomes})
    if listed is not None and not (results := _only(listed, results)):
        raise ClawbackError(f"None of the rollouts is among --episodes {scoring.episodes}. Check the list and PATH.")
    for name, each in results.items():
        problems = [entry.reason for entry in each.entries if entry.state == "unreadable"]
        problems += [error for entry in each.entries for error in entry.errors]
        errors += [f"{name}: {problem}" for problem in dict.fromkeys(problems)]
    columns = zip(*(each.entries for each in results.values()), strict=True)
    return [summarise(entries, plans, scoring.seed) for entries in columns], tuple(errors), list(results.values())


def _without_copies(results: dict[str, Scored]) -> dict[str, Scored]:
    """Scores that an earlier `--output` left in the tree, beside their recordings, are no further rollouts."""
    scores = (each.entries[0].score for each in results.values() if not each.derived_from)
    digests = {score.content_digest for score in scores if score and score.content_digest}
    return {name: each for name, each in results.items() if each.derived_from not in digests}


def _only(listed: frozenset[str], results: dict[str, Scored]) -> dict[str, Scored]:
    """Every rollout of the listed episodes, and any whose episode cannot be told."""
    episodes = {name.rpartition("/")[0] for name in listed}

    def is_wanted(entry: Entry) -> bool:
        episode, _, rollout = entry.name.rpartition("/")
        return episode in episodes or not rollout.startswith("rollout_")

    return {name: each for name, each in results.items() if is_wanted(each.entries[0])}


def _or_unreadable(outcome: Outcome[Scored], source: Source, count: int) -> Scored:
    if outcome.ok:
        return outcome.unwrap()
    reason = f"{outcome.error}{f' Log: {outcome.log}' if outcome.log else ''}"
    return Scored((Entry(absolute(source.folder), "unreadable", reason=reason),) * count)
