"""`clawback pack`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli.console import finish, say, values
from clawback.cli.options import AssetOptions, BatchOptions, Paths, command


def register(app: typer.Typer) -> None:
    @command(app, "pack")
    def pack(
        paths: Paths,
        assets: AssetOptions,
        batch: BatchOptions,
        output: Annotated[
            Path | None,
            typer.Option(
                "--output", "-o", metavar="DIR|FILE.zip", help="Where to write. Default: beside each rollout."
            ),
        ] = None,
        with_assets: Annotated[
            bool, typer.Option("--with-assets", help="Add the scene and body, if their licences let you share them.")
        ] = False,
        force: Annotated[bool, typer.Option("--force", help="Replace a zip that holds something else.")] = False,
    ) -> None:
        """Make one zip of each recording, which every command reads directly."""
        from clawback.jobs.pack import pack

        outcomes = pack(paths, output, with_assets=with_assets, force=force, assets=assets, batch=batch)
        for packed in values(outcomes):
            unfinished = "" if packed.status == "complete" else f", status: {packed.status}"
            say(f"{packed.path} ({packed.size_bytes / 1e6:.1f} MB{unfinished})")
        finish(outcomes)
