"""`clawback doctor`."""

import dataclasses
from typing import Annotated

import typer

from clawback.batch.options import parse_devices
from clawback.cli.console import say, say_json
from clawback.cli.options import Json, command
from clawback.core.errors import MissingError


def register(app: typer.Typer) -> None:
    @command(app, "doctor")
    def doctor(
        devices: Annotated[
            str | None, typer.Option("--devices", "--gpus", metavar="auto|0,1", help="GPUs to render on.")
        ] = None,
        as_json: Json = False,
    ) -> None:
        """Render a frame in a worker, and say what is missing and how to install it."""
        from clawback.jobs.doctor import doctor

        checks = doctor(parse_devices(devices or ""))
        if as_json:
            say_json([dataclasses.asdict(check) for check in checks])
        else:
            for check in checks:
                state = "ok" if check.ok else "MISSING" if check.required else "optional"
                say(f"{state:<8}  {check.name}: {check.detail}")
        if any(check.required and not check.ok for check in checks):
            raise typer.Exit(MissingError.exit_code)
