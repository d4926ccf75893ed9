"""A run's rates, with their intervals and denominators."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from clawback.core.choices import Breakdown
from clawback.replay.score.bootstrap import Estimate, estimate
from clawback.replay.score.metrics import Metric, metrics_for
from clawback.replay.score.outcome import OUTCOME_LABELS
from clawback.replay.score.result import EpisodeScore, Interventions, OutcomeKind
from clawback.replay.score.rules import Rules
from clawback.replay.score.runs import PER_EPISODE_IN_HUMANCLAW, Entry, Plans, Run, sort_into_runs


@dataclass(frozen=True)
class Counts:
    """`planned` is the sum of the next four. `failed` includes the unreadable."""

    planned: int
    scored: int
    failed: int
    incomplete: int
    missing: int
    duplicate: int
    unreadable: int

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Counts":
        states = Counter(entry.state for entry in entries)
        return cls(
            planned=len(entries) - states["duplicate"],
            scored=states["scored"],
            failed=states["failed"] + states["unreadable"],
            incomplete=states["incomplete"],
            missing=states["missing"],
            duplicate=states["duplicate"],
            unreadable=states["unreadable"],
        )


@dataclass(frozen=True)
class Summary(Run):
    """One row of a table. `summary["find_sr"]` is an `Estimate`, and rates are in percent."""

    seed: int = 0

    def __getitem__(self, metric: str) -> Estimate:
        return self.estimates[metric]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.entries)

    @cached_property
    def scores(self) -> tuple[EpisodeScore, ...]:
        """Those that the rates are over."""
        return tuple(entry.score for entry in self.entries if entry.score and entry.state == "scored")

    @property
    def example(self) -> EpisodeScore | None:
        """Any one score, for the agent, engine, contact source and rules that all share."""
        return next((entry.score for entry in self.entries if entry.score), None)

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_for(self.scores, self.example.rules if self.example else Rules())

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        scenes = [score.episode.scene_id for score in self.scores]
        return {m.name: estimate(scenes, list(map(m.share, self.scores)), self.seed) for m in self.metrics}

    @property
    def scene_count(self) -> int:
        return len({score.episode.scene_id for score in self.scores})

    @property
    def outcomes(self) -> dict[OutcomeKind, int]:
        """How the episodes ended, the failed and incomplete included."""
        kinds = Counter(e.score.outcome.kind for e in self.entries if e.score and e.state != "duplicate")
        return {kind: kinds[kind] for kind in OUTCOME_LABELS if kinds[kind]}

    @property
    def flipped_by_other_rules(self) -> tuple[EpisodeScore, ...] | None:
        """Those with a success flag that the other rule set would flip. HumanCLAW's own files cannot say."""
        if not any(score.other_rules for score in self.scores):
            return None
        return tuple(score for score in self.scores if score.other_rules and score.other_rules.flipped)

    @property
    def collisions_changed_by_other_rules(self) -> int:
        others = [(score.other_rules, score.body_scene) for score in self.scores]
        return sum(other.collision_steps != body.collision_steps for other, body in others if other)

    @property
    def interventions(self) -> Interventions | None:
        known = [score.interventions for score in self.scores if score.interventions]
        totals = {field: sum(getattr(each, field) for each in known) for field in Interventions.model_fields}
        return Interventions(**totals) if known else None

    @property
    def shared_settings(self) -> dict[str, JsonValue]:
        """Those on which every episode agrees."""
        stated = [score.settings for score in self.scores if score.settings]
        return (
            {key: value for key, value in stated[0].items() if all(s.get(key) == value for s in stated)}
            if stated
            else {}
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know before trusting the values."""
        notes = Counter(note for score in self.scores for note in score.notes)
        estimated = sum("estimated" in score.cost.token_source for score in self.scores)
        notes["Some tokens are estimated from the length of the text."] = estimated
        for key in PER_EPISODE_IN_HUMANCLAW:
            values = Counter(json.dumps(score.settings[key]) for score in self.scores if key in score.settings)
            for value, count in values.most_common()[1:]:
                notes[f"{key} is {value}, where most have {values.most_common(1)[0][0]}."] = count
        return tuple(
            note if count == len(self.scores) else f"{count} of {len(self.scores)} episodes: {note}"
            for note, count in notes.items()
            if count
        )

    def by(self, breakdown: Breakdown) -> tuple["Summary", ...]:
        """The scored episodes of each category or scene."""
        parts: dict[str, list[Entry]] = {}
        for entry in self.entries:
            if entry.score and entry.state == "scored":
                episode = entry.score.episode
                parts.setdefault(episode.scene_id if breakdown == "scene" else episode.object_category, []).append(
                    entry
                )
        return tuple(Summary(label, tuple(parts[label]), self.has_plan, self.seed) for label in sorted(parts))


def summarise(entries: Sequence[Entry], plans: Plans | None = None, seed: int = 0) -> tuple[Summary, ...]:
    """A summary for each run among `entries`. Shards pool, and no rollout counts twice."""
    return tuple(Summary(run.label, run.entries, run.has_plan, seed) for run in sort_into_runs(entries, plans or {}))
