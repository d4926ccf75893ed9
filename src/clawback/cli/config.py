"""`clawback config`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli.console import say, say_json
from clawback.cli.options import command


def register(app: typer.Typer) -> None:
    @command(app, "config")
    def config(
        profile: Annotated[str, typer.Argument(help="default, paper_fullval_v1, or a JSON file.")] = "default",
        write_prompts: Annotated[
            Path | None, typer.Option(metavar="DIR", help="Copy the prompt templates there instead, to edit them.")
        ] = None,
    ) -> None:
        """Print every setting of a profile as JSON."""
        from clawback.jobs import config as job

        if write_prompts:
            say("\n".join(map(str, job.write_prompts(write_prompts))))
        else:
            say_json(job.config(profile).model_dump(mode="json"))
