"""Scores as pure functions of a recording, and tables of them. Nothing here needs a scene, an engine or GL."""

from clawback.replay.score.bootstrap import MIN_SCENES, Estimate
from clawback.replay.score.comparison import Comparison, compare_runs
from clawback.replay.score.contacts import collisions
from clawback.replay.score.episode import score_recording
from clawback.replay.score.outcome import OUTCOME_LABELS
from clawback.replay.score.result import EpisodeScore, Event, EventKind, Outcome, OutcomeKind
from clawback.replay.score.rules import Rules, RuleSet
from clawback.replay.score.runs import Entry
from clawback.replay.score.summary import Summary, summarise

__all__ = [
    "MIN_SCENES",
    "OUTCOME_LABELS",
    "Comparison",
    "Entry",
    "EpisodeScore",
    "Estimate",
    "Event",
    "EventKind",
    "Outcome",
    "OutcomeKind",
    "RuleSet",
    "Rules",
    "Summary",
    "collisions",
    "compare_runs",
    "score_recording",
    "summarise",
]
