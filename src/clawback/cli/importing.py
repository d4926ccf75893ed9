"""`clawback import`."""

from typing import Annotated

import typer

from clawback.cli.info import list_recordings
from clawback.cli.options import AssetOptions, BatchOptions, Json, Output, Paths, command
from clawback.core.choices import ContactChoice


def register(app: typer.Typer) -> None:
    @command(app, "import")
    def import_rollouts(
        paths: Paths,
        output: Output,
        assets: AssetOptions,
        batch: BatchOptions,
        contacts: Annotated[
            ContactChoice, typer.Option(help="From the poses, or from an exact replay on Habitat.")
        ] = "estimated",
        as_json: Json = False,
    ) -> None:
        """Turn HumanCLAW's rollout folders into recordings."""
        from clawback.jobs.importing import import_rollouts

        list_recordings(import_rollouts(paths, output, contacts, assets, batch), as_json)
