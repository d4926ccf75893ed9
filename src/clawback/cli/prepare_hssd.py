"""`clawback prepare-hssd`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli.console import note, say
from clawback.cli.options import command


def register(app: typer.Typer) -> None:
    @command(app, "prepare-hssd")
    def prepare_hssd(
        hssd_root: Annotated[Path, typer.Option(metavar="DIR", help="Your copy of hssd-hab. It is only read.")],
        humanclaw: Annotated[
            Path | None, typer.Option(metavar="CHECKOUT", envvar="CLAWBACK_HUMANCLAW", help="A HumanCLAW checkout.")
        ] = None,
        modifications: Annotated[
            Path | None, typer.Option(metavar="DIR", help="The benchmark's scene configs. Default: the checkout's.")
        ] = None,
        supplement: Annotated[
            Path | None, typer.Option(metavar="ARCHIVE", help="The extra meshes. Default: download them.")
        ] = None,
        output: Annotated[
            Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: data/humanclaw-hssd-val41.")
        ] = None,
    ) -> None:
        """Build the benchmark's scene dataset from HSSD."""
        from clawback.jobs.prepare_hssd import prepare_hssd

        made = prepare_hssd(hssd_root, output, supplement=supplement, modifications=modifications, humanclaw=humanclaw)
        note(
            f"{made.scenes} scenes, with {made.meshes_from_hssd} meshes from HSSD and {made.meshes_from_supplement} "
            "from the supplement, each checked by hash."
        )
        say(made.dataset_config)
