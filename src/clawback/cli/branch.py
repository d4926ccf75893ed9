"""`clawback branch`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli.options import AssetOptions, Json, Output, command
from clawback.cli.run import RecordingOptions, list_rollouts


def register(app: typer.Typer) -> None:
    @command(app, "branch", recording=RecordingOptions)
    def branch(
        rollout: Annotated[Path, typer.Argument(help="The recording to start from.")],
        at: Annotated[int, typer.Option(metavar="STEP", help="The first decision to make anew, counted from 0.")],
        output: Output,
        recording: RecordingOptions,
        assets: AssetOptions,
        action: Annotated[
            str | None, typer.Option(metavar="TEXT", help="What to do there, as 'Turn<left><45>'.")
        ] = None,
        as_json: Json = False,
    ) -> None:
        """Replay a recording up to a decision, and go on differently."""
        from clawback.jobs.branch import branch

        outcome = branch(rollout, at, output, action=action, assets=assets, **vars(recording))
        list_rollouts([outcome], as_json)
