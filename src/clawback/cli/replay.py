"""`clawback replay`."""

from typing import Annotated

import typer

from clawback.cli.info import list_recordings
from clawback.cli.options import AssetOptions, BatchOptions, Force, Json, Output, Paths, command
from clawback.core.choices import Engine


def register(app: typer.Typer) -> None:
    @command(app, "replay")
    def replay(
        paths: Paths,
        output: Output,
        assets: AssetOptions,
        batch: BatchOptions,
        engine: Annotated[Engine | None, typer.Option(help="Default: the rollout's own.")] = None,
        force: Force = False,
        as_json: Json = False,
    ) -> None:
        """Simulate rollouts' commands again, into new recordings."""
        from clawback.jobs.replay import replay_rollouts

        list_recordings(replay_rollouts(paths, output, engine, force, assets, batch), as_json)
