"""`clawback cache`."""

from typing import Annotated

import typer

from clawback.cli.console import say
from clawback.cli.options import command


def register(app: typer.Typer) -> None:
    @command(app, "cache")
    def cache(clear: Annotated[bool, typer.Option("--clear", help="Empty it. This only costs time.")] = False) -> None:
        """Show where the cache is and how much it holds. CLAWBACK_CACHE moves it."""
        from clawback.jobs.cache import cache_usage

        usage = cache_usage(clear)
        say(f"{usage.folder}: {usage.used_bytes / 2**20:,.1f} MiB of at most {usage.limit_bytes / 2**20:,.0f} MiB")
