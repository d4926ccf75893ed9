"""`clawback report`."""

from typing import Annotated

import typer

from clawback.cli.console import finish, note, say
from clawback.cli.options import AssetOptions, BatchOptions, Output, Paths, RuleSet, command


def register(app: typer.Typer) -> None:
    @command(app, "report")
    def report(
        paths: Paths,
        output: Output,
        assets: AssetOptions,
        batch: BatchOptions,
        video: Annotated[bool, typer.Option(help="Include ego and exo videos, rendering any that are missing.")] = True,
        images: Annotated[bool, typer.Option(help="Include the image that the agent saw at each decision.")] = True,
        rules: RuleSet = None,
    ) -> None:
        """Write a review site that opens from a folder: results, and every episode's frames and reasoning."""
        from clawback.jobs.report import report

        site = report(paths, output, videos=video, images=images, rules=rules, assets=assets, batch=batch)
        note(f"Episode pages: {site.written} written, {site.pages - site.written} up to date.")
        say(site.index)
        finish(site.outcomes)
