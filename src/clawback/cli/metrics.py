"""`clawback metrics`, and the options and printing that `compare` shares."""

import dataclasses
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from clawback.cli.console import complain, note, say, say_json, show_table
from clawback.cli.options import OUTPUT_NAMES, AssetOptions, BatchOptions, Json, Paths, RuleSet, command
from clawback.core.choices import Breakdown, ContactChoice
from clawback.core.errors import UsageError

if TYPE_CHECKING:
    from clawback.jobs.metrics import Scoreboard, Scoring, Sweep
    from clawback.replay.score.formats import Table

_MAX_ERRORS = 50


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


OutputFormat: TypeAlias = Annotated[Format | None, typer.Option("--format", case_sensitive=False, help="How to print.")]


def scoring_options(
    rules: RuleSet = None,
    thresholds: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a threshold. Repeatable.")
    ] = None,
    custom: Annotated[
        list[str] | None,
        typer.Option(
            "--metric", metavar="FILE.py[:FUNCTION]", help="Add your own metric, or an installed one by name."
        ),
    ] = None,
    mtc: Annotated[bool, typer.Option("--mtc", help="Add the MTC metrics, which need the scene.")] = False,
    contacts: Annotated[ContactChoice | None, typer.Option(help="For HumanCLAW's folders. Default: estimated.")] = None,
    seed: Annotated[int, typer.Option(help="The bootstrap's seed.")] = 0,
) -> "Scoring":
    from clawback.jobs.metrics import Scoring
    from clawback.replay.score.rules import parse_assignments

    return Scoring(rules, parse_assignments(thresholds or ()), custom or (), mtc, contacts, seed=seed)


def register(app: typer.Typer) -> None:
    @command(app, "metrics", scoring=scoring_options)
    def metrics(
        paths: Paths,
        assets: AssetOptions,
        batch: BatchOptions,
        scoring: "Scoring",
        sweep: Annotated[
            list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Score at each value of a threshold.")
        ] = None,
        by: Annotated[Breakdown | None, typer.Option(help="Break the rates down.")] = None,
        episodes: Annotated[
            str | None,
            typer.Option(metavar="val100|fullval|FILE", help="Score only these, and count any that are missing."),
        ] = None,
        output_format: OutputFormat = None,
        as_json: Json = False,
        per_episode: Annotated[bool, typer.Option("--per-episode", help="Print a metrics.json object a line.")] = False,
        write_json: Annotated[
            bool, typer.Option("--write-json", help="Save metrics_summary.json in PATH, and each metrics.json.")
        ] = False,
        output: Annotated[Path | None, typer.Option(*OUTPUT_NAMES, metavar="DIR", help="Save them here.")] = None,
        plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a plot of --sweep or --mtc.")] = None,
    ) -> None:
        """Score rollouts from their recordings, and summarise each run."""
        from clawback.jobs import metrics as jobs
        from clawback.replay.score.rules import parse_assignments

        style = choose_format(output_format, as_json, Format.json if per_episode else Format.table)
        scoring = dataclasses.replace(scoring, episodes=episodes)
        if not sweep:
            board = jobs.metrics(
                paths, scoring, by=by, output=output, write_json=write_json, plot=plot, assets=assets, batch=batch
            )
            _show_episodes(board, style) if per_episode else show_scoreboard(board, style, by)
            return conclude(board.errors, board.written, any(run.scores for run in board.runs))
        if per_episode or write_json or len(sweep) > 1:
            raise UsageError("Give --sweep once, without --per-episode or --write-json. --output saves its results.")
        ((key, values),) = parse_assignments(sweep).items()
        swept = jobs.sweep(
            paths, key, values.split(","), scoring, by=by, output=output, plot=plot, assets=assets, batch=batch
        )
        _show_sweep(swept, style, by)
        return conclude(swept.errors, swept.written, any(run.scores for runs in swept.points.values() for run in runs))


def choose_format(named: Format | None, as_json: bool, default: Format = Format.table) -> Format:
    if as_json and named not in (None, Format.json):
        raise UsageError(f"--json and --format {named} ask for different things. Give one.")
    return Format.json if as_json else named or default


def show_scoreboard(board: "Scoreboard", style: Format = Format.table, by: Breakdown | None = None) -> None:
    from clawback.replay.score import documents, formats, tables

    if style is Format.json:
        say_json(documents.summary_document(board.runs, by))
    elif style is Format.csv:
        say(formats.to_csv(documents.summary_rows(board.runs, by)).rstrip("\n"))
    else:
        show_tables(tables.summary_tables(board.runs, by), style)


def _show_episodes(board: "Scoreboard", style: Format) -> None:
    from clawback.replay.score import documents, formats, tables

    if style is Format.json:
        for entry in (entry for run in board.runs for entry in run.entries):
            if entry.score and entry.state != "duplicate":
                say(entry.score.to_json())
            elif entry.state != "unreadable":
                note(f"{entry.name} is {entry.state}: {entry.reason}")
    elif style is Format.csv:
        say(formats.to_csv(documents.episode_rows(board.runs)).rstrip("\n"))
    else:
        show_tables(tables.episode_tables(board.runs), style)


def _show_sweep(sweep: "Sweep", style: Format, by: Breakdown | None) -> None:
    from clawback.jobs.scores.files import sweep_csv
    from clawback.replay.score import documents, tables

    if style is Format.json:
        say_json(documents.sweep_document(sweep.key, sweep.points, by))
    elif style is Format.csv:
        say(sweep_csv(sweep.key, sweep.points, by).rstrip("\n"))
    else:
        show_tables(tables.sweep_tables(sweep.key, sweep.points, by), style)
        if not sweep.written:
            note("--output DIR saves this sweep with a plot of every metric that moves.")


def show_tables(tables: Sequence["Table"], style: Format) -> None:
    from clawback.replay.score.formats import to_markdown

    if style is Format.markdown:
        return say(to_markdown(tables).rstrip("\n"))
    for index, table in enumerate(tables):
        if index:
            say()
        if table.title:
            say(table.title)
        if table.rows:
            show_table(table.columns, table.rows, left=table.left)
        if table.notes:
            say("\n".join(["", *table.notes]))
    return None


def conclude(errors: Sequence[str], written: Sequence[Path] = (), any_scored: bool = True) -> None:
    for path in written:
        note(f"Saved {path}")
    for error in errors[:_MAX_ERRORS]:
        complain(error)
    if len(errors) > _MAX_ERRORS:
        complain(f"And {len(errors) - _MAX_ERRORS} more.")
    if not any_scored and not errors:
        complain("No episode could be scored.")
    if errors or not any_scored:
        raise typer.Exit(1)
