"""`clawback assets`."""

import typer

from clawback.cli.console import say_json, show_table
from clawback.cli.options import AssetOptions, Json, command
from clawback.cli.run import WeightsRoot


def register(app: typer.Typer) -> None:
    @command(app, "assets")
    def check(assets: AssetOptions, weights_root: WeightsRoot = None, as_json: Json = False) -> None:
        """Check bodies, episodes, scenes and weights against their hashes."""
        from clawback.jobs.assets import check_assets

        checks = check_assets(assets, weights_root)
        if as_json:
            say_json([each.model_dump() for each in checks])
        else:
            show_table(("Asset", "State", "Detail"), [(each.asset, each.state, each.detail) for each in checks], left=3)
        if any(each.failed for each in checks):
            raise typer.Exit(1)
