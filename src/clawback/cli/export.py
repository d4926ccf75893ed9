"""`clawback export`."""

from typing import Annotated

import typer

from clawback.cli.console import finish, note, say, values
from clawback.cli.options import AssetOptions, BatchOptions, Output, Paths, command
from clawback.core.choices import ExportFormat


def register(app: typer.Typer) -> None:
    @command(app, "export")
    def export(
        paths: Paths,
        output: Output,
        assets: AssetOptions,
        batch: BatchOptions,
        format: Annotated[
            ExportFormat,
            typer.Option(help="HumanCLAW's rollout folders, or files for Rerun's viewer."),
        ] = "humanclaw",
    ) -> None:
        """Write recordings in another tool's format."""
        from clawback.jobs.export import export_rollouts

        outcomes = export_rollouts(paths, output, format, assets, batch)
        for exported in values(outcomes):
            say(exported.path)
            for text in exported.notes:
                note(f"{exported.path}: {text}")
        finish(outcomes)
