"""`clawback info`, and the listing that `import` and `replay` print."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from clawback.batch import Outcome
from clawback.cli.console import finish, note, say_json, show_table, values
from clawback.cli.options import AssetOptions, BatchOptions, Json, Paths, command

if TYPE_CHECKING:
    from clawback.jobs.info import RecordingInfo


def register(app: typer.Typer) -> None:
    @command(app, "info")
    def info(paths: Paths, assets: AssetOptions, batch: BatchOptions, as_json: Json = False) -> None:
        """Check recordings' digests and say what they hold."""
        from clawback.jobs.info import info

        outcomes = info(paths, assets, batch)
        if len(outcomes) == 1 and outcomes[0].ok and not as_json:
            show_table(("", ""), _details(outcomes[0].unwrap()), left=2)
        else:
            list_recordings(outcomes, as_json)


def list_recordings(outcomes: Sequence[Outcome["RecordingInfo"]], as_json: bool) -> None:
    summaries = values(outcomes)
    if as_json:
        for summary in summaries:
            say_json(summary.model_dump(mode="json"), indent=None)
    elif summaries:
        rows = [
            (s.path, _status(s), s.settings.engine, s.contact_source or "unavailable", s.decisions, s.frames)
            for s in summaries
        ]
        show_table(("Recording", "Status", "Engine", "Contacts", "Decisions", "Frames"), rows, left=4)
    for text, count in Counter(text for summary in summaries for text in summary.notes).items():
        first = next(summary.episode for summary in summaries if text in summary.notes)
        note(f"{first}{f' and {count - 1} more' if count > 1 else ''}: {text}")
    finish(outcomes)


def _status(summary: "RecordingInfo") -> str:
    return summary.status + (f" ({summary.end_reason.replace('_', ' ')})" if summary.end_reason else "")


def _details(summary: "RecordingInfo") -> list[tuple[str, object]]:
    settings, parent = summary.settings, summary.parent
    rows: list[tuple[str, object]] = [
        ("Recording", summary.path),
        ("Episode", f"{summary.episode}, rollout {summary.rollout_index}"),
        ("Instruction", summary.instruction),
        ("Status", _status(summary)),
        ("Error", summary.error),
        ("Length", f"{summary.decisions} decisions, {summary.frames} frames, {summary.model_calls} model calls"),
        ("Agent", f"{summary.agent.name} ({summary.agent.kind})"),
        ("Settings", f"profile {settings.profile}, {settings.engine}, {settings.motion} motion, seed {settings.seed}"),
        ("Contacts", summary.contact_source or "unavailable"),
        ("Dynamic objects", summary.dynamic_objects),
        ("Made by", summary.origin),
        ("Parent", parent and f"{parent.content_digest} ({parent.relation})"),
        ("Environment", ", ".join(f"{key} {value}" for key, value in summary.environment.items()) or None),
        ("Format version", summary.format_version),
        ("Content digest", summary.content_digest),
        ("Trajectory digest", summary.trajectory_digest),
        *(("Note", text) for text in summary.notes),
    ]
    return [row for row in rows if row[1] is not None]
