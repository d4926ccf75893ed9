"""`clawback branch`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli import run
from clawback.cli.options import AssetOptions, Json, Output, command


def register(app: typer.Typer) -> None:
    @command(app, "branch")
    def branch(
        rollout: Annotated[Path, typer.Argument(help="The recording to start from.")],
        at: Annotated[int, typer.Option(metavar="STEP", help="The first decision to make anew, counted from 0.")],
        output: Output,
        assets: AssetOptions,
        action: Annotated[
            str | None, typer.Option(metavar="TEXT", help="What to do there, as 'Turn<left><45>'.")
        ] = None,
        model_config: run.ModelConfig = None,
        prompts: run.Prompts = None,
        agent: run.Agent = None,
        motion: run.Motion = None,
        weights_root: run.WeightsRoot = None,
        device: run.Device = "auto",
        max_steps: run.MaxSteps = None,
        video: run.Video = False,
        metrics: run.Metrics = False,
        resume: run.Resume = False,
        as_json: Json = False,
    ) -> None:
        """Replay a recording up to a decision, and go on differently."""
        from clawback.jobs.branch import branch

        outcome = branch(
            rollout,
            at,
            output,
            action=action,
            model_config=model_config,
            prompts=prompts,
            agent=agent,
            motion=motion,
            weights_root=weights_root,
            device=device,
            max_steps=max_steps,
            video=video,
            metrics=metrics,
            resume=resume,
            assets=assets,
        )
        run.list_rollouts([outcome], as_json)
