"""Summaries and comparisons for other programs: as JSON, and as flat rows for CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TypeAlias

from pydantic import JsonValue

from clawback.core.choices import Breakdown
from clawback.replay.score.bootstrap import MIN_SCENES, RESAMPLES, Estimate
from clawback.replay.score.comparison import Comparison
from clawback.replay.score.episode import dotted
from clawback.replay.score.result import EpisodeScore
from clawback.replay.score.summary import Counts, Summary

Document: TypeAlias = dict[str, JsonValue]

SUMMARY_SCHEMA = "humanclaw_paper_metrics_summary_v1"


def summary_document(runs: Sequence[Summary], by: Breakdown | None = None) -> Document:
    """One run has HumanCLAW's layout. Several are listed under `runs`, and only their counts are added up."""
    documents: list[Document] = [_run(run, by) for run in runs]
    if len(documents) == 1:
        return documents[0]
    counts = Counts.of([entry for run in runs for entry in run.entries])
    return {"schema": "clawback_runs_v1", "counts": {"episodes": counts.scored, **asdict(counts)}, "runs": [*documents]}


def _run(run: Summary, by: Breakdown | None) -> Document:
    example, flipped, interventions = run.example, run.flipped_by_other_rules, run.interventions
    document: Document = {"schema": SUMMARY_SCHEMA, **_rates(run), **_identity(run)}
    document |= {
        "planned_from": "plan" if run.has_plan else "folders",
        "bootstrap": {"unit": "scene", "resamples": RESAMPLES, "seed": run.seed, "min_scenes": MIN_SCENES},
        "outcomes": {kind: count for kind, count in run.outcomes.items()},  # noqa: C416 - widens the types
        "interventions": interventions.model_dump() if interventions else None,
        "other_rules": None,
        "not_scored": [
            {"episode": entry.name, "state": entry.state, "reason": entry.reason}
            for entry in run.entries
            if entry.state != "scored"
        ],
        "notes": list(run.notes),
    }
    if example and flipped is not None:
        document["other_rules"] = {
            "name": example.rules.other.name,
            "flipped_episodes": len(flipped),
            "flipped": {s.episode.name: list(s.other_rules.flipped) for s in flipped if s.other_rules},
            "episodes_with_other_collision_steps": run.collisions_changed_by_other_rules,
        }
    if by:
        document[f"by_{by}"] = {part.label: _rates(part) for part in run.by(by)}
    return document


def _identity(run: Summary) -> Document:
    keys = {"profile", "rules", "engine", "contact_source", "agent"}
    known = run.example.model_dump(mode="json", include=keys) if run.example else dict.fromkeys(sorted(keys))
    return {"run": run.label, **known, "settings": run.shared_settings}


def _rates(run: Summary) -> Document:
    scores = run.scores
    document: Document = {
        "counts": {
            "episodes": len(scores),
            "interact_episodes": sum(score.success.is_interact_episode for score in scores),
            "physical_metric_episodes": sum(score.body_scene.physical_metrics_eligible for score in scores),
            "initial_penetration_excluded": sum(score.body_scene.initial_penetration_excluded for score in scores),
            **asdict(run.counts),
            "scenes": run.scene_count,
        }
    }
    for metric in run.metrics:
        _put(document, metric.path, run[metric.name].value)
    _put(document, ("cost", "token_sources"), [*sorted({score.cost.token_source for score in scores})])
    return document | {"estimates": {name: _estimate(found) for name, found in run.estimates.items()}}


def _put(document: Document, path: Sequence[str], value: JsonValue) -> None:
    if len(path) == 1:
        document[path[0]] = value
    elif isinstance(inner := document.setdefault(path[0], {}), dict):
        _put(inner, path[1:], value)


def _estimate(found: Estimate) -> Document:
    low, high = found.interval or (None, None)
    return {"value": found.value, "low": low, "high": high, "episodes": found.episodes, "scenes": found.scenes}


def sweep_document(key: str, points: Mapping[float, Sequence[Summary]], by: Breakdown | None) -> Document:
    results: list[JsonValue] = [{"value": value, **summary_document(runs, by)} for value, runs in points.items()]
    return {"schema": "clawback_sweep_v1", "key": key, "results": results}


def comparison_document(comparison: Comparison) -> Document:
    return {
        "schema": "clawback_comparison_v1",
        "a": {**_identity(comparison.a), "counts": asdict(comparison.a.counts)},
        "b": {**_identity(comparison.b), "counts": asdict(comparison.b.counts)},
        "paired": comparison.paired,
        "only_in_a": list(comparison.only_in_a),
        "only_in_b": list(comparison.only_in_b),
        "differences": {
            name: {"a": difference.a, "b": difference.b, **_estimate(difference.change)}
            for name, difference in comparison.differences.items()
        },
        "flipped": [
            {
                "episode": flip.a.episode.name,
                "gained": list(flip.gained),
                "lost": list(flip.lost),
                "a": flip.a.outcome.text,
                "b": flip.b.outcome.text,
            }
            for flip in comparison.flips
        ],
    }


def summary_rows(runs: Sequence[Summary], by: Breakdown | None = None) -> list[Document]:
    """A row for each run, and under it one for each of its categories or scenes."""
    rows = []
    for run in runs:
        for part in (run, *(run.by(by) if by else ())):
            row: Document = {"run": run.label, **_conditions(run.example)}
            if by:
                row[by] = None if part is run else part.label
            flipped = part.flipped_by_other_rules
            row |= {**asdict(part.counts), "flipped_by_other_rules": None if flipped is None else len(flipped)}
            for name, found in part.estimates.items():
                values = _estimate(found)
                row |= {name: found.value} | {f"{name}_{key}": values[key] for key in ("low", "high", "episodes")}
            rows.append(row)
    return rows


def episode_rows(runs: Sequence[Summary]) -> list[Document]:
    """A row for every rollout, scored or not."""
    rows = []
    for run in runs:
        for entry in run.entries:
            row: Document = {"run": run.label, "rollout": entry.name, "state": entry.state, "reason": entry.reason}
            if score := entry.score:
                row |= {**score.episode.model_dump(), **_conditions(score), "outcome": score.outcome.text}
                for part in (score.success, score.body_scene, score.action_quality, score.cost, score.interventions):
                    row |= dotted(part.model_dump() if part else {})
                row |= dotted(score.model_dump(include={"mtc", "custom", "content_digest"}))
            rows.append(row)
    return rows


def comparison_rows(comparison: Comparison) -> list[Document]:
    """A row for each metric, with the episodes that gained or lost it."""
    return [
        {
            "metric": name,
            "rules": comparison.a.scores[0].rules.label,
            "a": difference.a,
            "b": difference.b,
            **{"difference" if key == "value" else key: value for key, value in _estimate(difference.change).items()},
            "gained": " ".join(flip.a.episode.name for flip in comparison.flips if name in flip.gained),
            "lost": " ".join(flip.a.episode.name for flip in comparison.flips if name in flip.lost),
        }
        for name, difference in comparison.differences.items()
    ]


def _conditions(score: EpisodeScore | None) -> Document:
    values = (score.agent_label, score.rules.label, score.engine, score.contact_source) if score else [None] * 4
    return dict(zip(("agent", "rules", "engine", "contact_source"), values, strict=True))
