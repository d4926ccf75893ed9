"""Summaries, sweeps and comparisons as tables for people."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple

from clawback.core.choices import Breakdown
from clawback.replay.score.bootstrap import MIN_SCENES, Estimate
from clawback.replay.score.comparison import Comparison
from clawback.replay.score.formats import Table
from clawback.replay.score.metrics import HEADLINE, Metric
from clawback.replay.score.outcome import OUTCOME_LABELS
from clawback.replay.score.result import EpisodeScore
from clawback.replay.score.runs import Entry
from clawback.replay.score.summary import Summary

UNAVAILABLE = "n/a"
MAX_LISTED = 20
_COUNTS = ("Planned", "Scored", "Failed", "Incomplete", "Missing", "Duplicate")
_BAR_CELLS = 24


def format_value(value: float | None, metric: Metric, signed: bool = False) -> str:
    if value is None:
        return UNAVAILABLE
    text = f"{value:+.{metric.decimals}f}" if metric.decimals is not None else f"{value:+.4g}"
    return text[1:] if float(text) == 0 or (text[0] == "+" and not signed) else text


def format_interval(found: Estimate, metric: Metric, signed: bool = False) -> str:
    """Empty where there is none."""
    return " to ".join(format_value(end, metric, signed) for end in found.interval or ())


def describe_run(run: Summary, swept: str = "") -> str:
    if not (score := run.example):
        return run.label
    label, rules = run.label, score.rules.reset(swept).label
    named = {"rules": rules, "engine": score.engine, "contacts": score.contact_source or "unavailable"}
    for key, value in named.items():
        label = label.replace(f", {key}={value}", "")
    return " | ".join([label, *(f"{key}: {value}" for key, value in named.items())])


def summary_tables(runs: Sequence[Summary], by: Breakdown | None = None) -> list[Table]:
    tables = []
    for run in runs:
        tables.append(Table(describe_run(run), _COUNTS, [_counts(run)], left=0))
        if run.scores:
            tables.append(_rates(run))
        if by and run.scores:
            tables.append(_side_by_side(f"By {by}", by.title(), run.by(by)))
        if len(run.entries) == 1 and run.example:
            tables.append(_events(run.example))
        tables += _not_scored(run)
    return [*tables, _side_by_side("All runs", "Run", runs)] if len(runs) > 1 else tables


def _counts(run: Summary) -> list[str]:
    return list(map(str, astuple(run.counts)[: len(_COUNTS)]))


def _rates(run: Summary) -> Table:
    rows = [
        [metric.heading, format_value(found.value, metric), format_interval(found, metric), str(found.episodes)]
        for metric, found in zip(run.metrics, run.estimates.values(), strict=True)
    ]
    return _without_empty(Table("", ("Metric", "Value", "95% interval", "Episodes"), rows, list(_notes(run))))


def _without_empty(table: Table) -> Table:
    kept = [index for index in range(len(table.columns)) if any(row[index] for row in table.rows)]
    rows = [[row[index] for index in kept] for row in table.rows]
    return Table(table.title, [table.columns[index] for index in kept], rows, table.notes, table.left)


def _notes(run: Summary) -> Iterator[str]:
    counts, flipped, example = run.counts, run.flipped_by_other_rules, run.scores[0]
    if counts.scored < counts.planned:
        yield f"The rates are over the {counts.scored} scored of {counts.planned} planned episodes."
    yield _interval_note(list(run.estimates.values()))
    if flipped is None and example.content_digest:
        yield "There is no evidence to tell what the other rule set would flip."
    elif flipped is None:
        yield "These are the saved scores. Re-score with --rules to see how many the other rule set would flip."
    else:
        changed = run.collisions_changed_by_other_rules
        also = f", and change the collision steps of {changed}" if changed else ""
        yield f"The {example.rules.other.name} rules would flip {_count(len(flipped), 'episode')}{also}."
    if len(run.entries) > 1:
        yield f"Outcomes: {'; '.join(f'{OUTCOME_LABELS[kind]} {count}' for kind, count in run.outcomes.items())}."
    if (seen := run.interventions) and any(dict(seen).values()):
        yield (
            f"Fallbacks: planner {seen.planner_fallbacks}, verifier {seen.verifier_fallbacks}. "
            f"Verifier replacements: {seen.verifier_replacements}."
        )
    yield from run.notes[:MAX_LISTED]


def _interval_note(estimates: Sequence[Estimate]) -> str:
    scenes = max(found.scenes for found in estimates)
    if scenes < MIN_SCENES:
        return f"Too few scenes for intervals: {scenes}, where {MIN_SCENES} are needed."
    lacking = any(found.value is not None and not found.interval for found in estimates)
    few = f" A value without one has too few scenes: under {MIN_SCENES}." if lacking else ""
    return f"Intervals are bootstrapped over {scenes} scenes.{few}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _with_interval(found: Estimate | None, metric: Metric) -> str:
    if found is None:
        return UNAVAILABLE
    value = format_value(found.value, metric)
    return f"{value} ({format_interval(found, metric)})" if found.interval else value


def _side_by_side(title: str, name: str, parts: Sequence[Summary]) -> Table:
    """The headline metrics, and the user's own."""
    shown = {m.name: m for part in parts for m in part.metrics if m.name in HEADLINE or m.path[0] == "custom"}
    rows = [
        [part.label, str(part.counts.scored), *(_with_interval(part.estimates.get(key), m) for key, m in shown.items())]
        for part in parts
    ]
    few = any(part.scene_count < MIN_SCENES for part in parts)
    notes = [f"A row from under {MIN_SCENES} scenes has too few for intervals."] if few else []
    return Table(title, (name, "Scored", *(metric.heading for metric in shown.values())), rows, notes)


def _events(score: EpisodeScore) -> Table:
    rows = [[str(event.step), str(event.frame), event.kind.replace("_", " "), event.text] for event in score.events]
    more = [f"And {len(rows) - MAX_LISTED} more events; --per-episode lists all."] if len(rows) > MAX_LISTED else []
    title = f"{score.episode.name}: {score.outcome.text}"
    return Table(title, ("Step", "Frame", "Event", "What happened"), rows[:MAX_LISTED], more, left=4)


def _not_scored(run: Summary) -> list[Table]:
    left_out = sorted((e for e in run.entries if e.state != "scored"), key=lambda entry: entry.state == "missing")
    rows = [[entry.name, entry.state, entry.reason] for entry in left_out]
    more = [f"And {len(rows) - MAX_LISTED} more; --json lists all."] if len(rows) > MAX_LISTED else []
    return [Table("Not scored", ("Rollout", "State", "Why"), rows[:MAX_LISTED], more, left=3)] if rows else []


def episode_tables(runs: Sequence[Summary]) -> list[Table]:
    def row(entry: Entry, metrics: Sequence[Metric]) -> list[str]:
        if entry.score is None or entry.state != "scored":
            return [entry.name, f"{entry.state}: {entry.reason}", *[""] * len(metrics)]
        return [entry.name, entry.score.outcome.text, *(_episode_value(entry.score, metric) for metric in metrics)]

    tables = []
    for run in runs:
        metrics = [metric for metric in run.metrics if metric.name in HEADLINE or metric.path[0] == "custom"]
        columns = ("Rollout", "Outcome", *(m.label if m.is_rate else m.heading for m in metrics))
        tables.append(Table(describe_run(run), columns, [row(entry, metrics) for entry in run.entries], left=2))
    return tables


def _episode_value(score: EpisodeScore, metric: Metric) -> str:
    if not (share := metric.share(score)):
        return UNAVAILABLE
    return ("yes" if share[0] else "no") if metric.is_rate else format_value(share[0], metric)


def sweep_lines(points: Mapping[float, Sequence[Summary]]) -> Iterator[tuple[dict[float, Summary], list[Metric]]]:
    """For each run, its summary at each value, and the metrics that the threshold moves."""
    lines: dict[str, dict[float, Summary]] = {}
    for value, runs in points.items():
        for run in runs:
            if run.scores:
                lines.setdefault(run.label, {})[value] = run
    for line in lines.values():
        metrics = next(iter(line.values())).metrics
        yield line, [m for m in metrics if len({run[m.name].value for run in line.values()}) > 1]


def sweep_tables(key: str, points: Mapping[float, Sequence[Summary]], by: Breakdown | None = None) -> list[Table]:
    tables = []
    for line, moved in sweep_lines(points):
        first = next(iter(line.values()))
        shown = moved or [metric for metric in first.metrics if metric.name in HEADLINE]
        tables.append(Table(describe_run(first, swept=key), _COUNTS, [_counts(first)], left=0))
        rows = [
            [f"{value:g}", *([part.label if part is not run else "all"] if by else ()), *_cells(part, shown)]
            for value, run in line.items()
            for part in (run, *(run.by(by) if by else ()))
        ]
        columns = (key, *([by.title()] if by else ()), *(m.heading_in_sweep(key) for m in shown), "Other rules flip")
        notes = ["The other metrics do not change." if moved else "No metric changes over these values."]
        notes += [_interval_note(list(first.estimates.values())), *first.notes[:MAX_LISTED]]
        tables.append(Table("", columns, rows, notes, left=1 + bool(by)))
        tables += [_bars(key, line, moved[0])] if moved else []
        tables += _not_scored(first)
    return tables or summary_tables(next(iter(points.values())))


def _cells(run: Summary, metrics: Sequence[Metric]) -> list[str]:
    flips = UNAVAILABLE if (flipped := run.flipped_by_other_rules) is None else str(len(flipped))
    return [*(_with_interval(run.estimates.get(metric.name), metric) for metric in metrics), flips]


def _bars(key: str, line: Mapping[float, Summary], metric: Metric) -> Table:
    heights = {value: run[metric.name].value for value, run in line.items()}
    top = max(abs(height or 0) for height in heights.values()) or 1
    rows = [
        [f"{value:g}", "#" * round(_BAR_CELLS * abs(height or 0) / top) + f" {format_value(height, metric)}"]
        for value, height in heights.items()
    ]
    return Table("", (key, metric.heading_in_sweep(key)), rows, left=2)


def comparison_tables(comparison: Comparison) -> list[Table]:
    sides = {"A": comparison.a, "B": comparison.b}
    counts = [[name, *_counts(run)] for name, run in sides.items()]
    rows = [
        [
            (metric := each.metric).heading,
            format_value(each.a, metric),
            format_value(each.b, metric),
            format_value(each.change.value, metric, signed=True),
            format_interval(each.change, metric, signed=True),
            str(each.change.episodes),
        ]
        for each in comparison.differences.values()
    ]
    notes = [
        f"{_count(comparison.paired, 'episode')} paired. Left out: {len(comparison.only_in_a)} scored only in A, "
        f"{len(comparison.only_in_b)} only in B.",
        _interval_note([each.change for each in comparison.differences.values()]),
        *(f"{name}: {note}" for name, run in sides.items() for note in run.notes[:MAX_LISTED]),
    ]
    return [
        Table("", ("Run", *_COUNTS), counts, [f"{name}: {describe_run(run)}" for name, run in sides.items()]),
        _without_empty(Table("", ("Metric", "A", "B", "B - A", "95% interval", "Pairs"), rows, notes)),
        _flips(comparison),
    ]


def _flips(comparison: Comparison) -> Table:
    if not comparison.can_flip:
        return Table("Flipped episodes are unavailable: no pair has a success flag on both sides.")

    def names(sign: str, flags: Sequence[str]) -> list[str]:
        return [sign + comparison.differences[flag].metric.label for flag in flags]

    rows = [
        [f.a.episode.name, " ".join(names("+", f.gained) + names("-", f.lost)), f.a.outcome.text, f.b.outcome.text]
        for f in comparison.flips
    ]
    return Table(f"{_count(len(rows), 'episode')} flipped", ("Episode", "In B", "A", "B"), rows, left=4)
