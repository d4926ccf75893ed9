"""`clawback compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clawback.cli import metrics as shared
from clawback.cli.console import say, say_json
from clawback.cli.options import AssetOptions, BatchOptions, Json, command

if TYPE_CHECKING:
    from clawback.jobs.metrics import Scoring


def register(app: typer.Typer) -> None:
    @command(app, "compare", scoring=shared.scoring_options)
    def compare(
        a: Annotated[Path, typer.Argument(metavar="A", help="The baseline run.")],
        b: Annotated[Path, typer.Argument(metavar="B", help="The run to set against it.")],
        assets: AssetOptions,
        batch: BatchOptions,
        scoring: "Scoring",
        output_format: shared.OutputFormat = None,
        as_json: Json = False,
    ) -> None:
        """Pair two runs' episodes, and show the differences and the episodes that flipped."""
        from clawback.jobs.compare import compare
        from clawback.replay.score import documents, formats, tables

        style = shared.choose_format(output_format, as_json)
        compared = compare(a, b, scoring, assets=assets, batch=batch)
        if style is shared.Format.json:
            say_json(documents.comparison_document(compared))
        elif style is shared.Format.csv:
            say(formats.to_csv(documents.comparison_rows(compared)).rstrip("\n"))
        else:
            shared.show_tables(tables.comparison_tables(compared), style)
        shared.conclude(compared.errors)
