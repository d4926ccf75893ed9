"""`clawback compare`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli import metrics as shared
from clawback.cli.console import say, say_json
from clawback.cli.options import AssetOptions, BatchOptions, Json, command


def register(app: typer.Typer) -> None:
    @command(app, "compare")
    def compare(
        a: Annotated[Path, typer.Argument(metavar="A", help="The baseline run.")],
        b: Annotated[Path, typer.Argument(metavar="B", help="The run to set against it.")],
        assets: AssetOptions,
        batch: BatchOptions,
        rules: shared.RuleSet = None,
        thresholds: shared.Thresholds = None,
        custom: shared.Custom = None,
        mtc: shared.Mtc = False,
        contacts: shared.ContactSource = None,
        seed: shared.Seed = 0,
        output_format: shared.OutputFormat = None,
        as_json: Json = False,
    ) -> None:
        """Pair two runs' episodes, and show the differences and the episodes that flipped."""
        from clawback.jobs.compare import compare
        from clawback.jobs.metrics import Scoring
        from clawback.replay.score import documents, formats, tables
        from clawback.replay.score.rules import parse_assignments

        style, changes = shared.choose_format(output_format, as_json), parse_assignments(thresholds or ())
        scoring = Scoring(rules, changes, custom or (), mtc, contacts, seed=seed)
        compared = compare(a, b, scoring, assets=assets, batch=batch)
        if style is shared.Format.json:
            say_json(documents.comparison_document(compared))
        elif style is shared.Format.csv:
            say(formats.to_csv(documents.comparison_rows(compared)).rstrip("\n"))
        else:
            shared.show_tables(tables.comparison_tables(compared), style)
        shared.conclude(compared.errors)
