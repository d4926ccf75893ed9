"""The command line. A module here declares options and prints results; the work is in `clawback.jobs`."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import clawback
from clawback.batch.job import explain
from clawback.cli.console import complain
from clawback.core.errors import ClawbackError

MODULES = (
    *("demo", "run", "branch", "importing", "export", "replay", "verify", "metrics", "compare", "render", "compose"),
    *("report", "mtc", "info", "pack", "doctor", "assets", "config", "prepare_hssd", "cache"),
)


def build_app(command: str = "") -> typer.Typer:
    """The application. If `command` is a module's name, that module alone is loaded, which starts sooner."""
    app = typer.Typer(
        help=clawback.__doc__,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [command] if command in MODULES and command not in ("importing", "prepare_hssd") else MODULES:
        importlib.import_module(f"clawback.cli.{name}").register(app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"clawback {version('clawback')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. A failure is one message on standard error."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Our matrices are small, and idle BLAS threads spin.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            typer.main.get_command(build_app(*arguments[:1]))(arguments, prog_name="clawback")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        _drop_output()
        sys.exit(1)
    except MemoryError:
        complain("Out of memory. Close other programs, or try fewer --workers.")
        sys.exit(1)
    except OSError as error:
        complain(explain(error))
        _drop_output()
        sys.exit(1)
    except ClawbackError as error:
        complain(error)
        sys.exit(error.exit_code)


def _drop_output() -> None:
    """If standard output is what failed, keep Python from trying it again, and complaining, as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
