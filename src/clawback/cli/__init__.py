"""The command line. A module here declares options and prints results; the work is in `clawback.jobs`."""

import atexit
import gc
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

COMMANDS = (
    *("demo", "run", "branch", "import", "export", "replay", "verify", "metrics", "compare", "render", "compose"),
    *("report", "mtc", "info", "pack", "doctor", "assets", "config", "prepare-hssd", "cache"),
)
_MODULES = {"import": "importing", "prepare-hssd": "prepare_hssd"}  # The others have their command's name.


def build_app(command: str = "") -> typer.Typer:
    """The application. If `command` is one of `COMMANDS`, its module alone is loaded, which starts sooner."""
    app = typer.Typer(
        help=clawback.__doc__,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [command] if command in COMMANDS else COMMANDS:
        importlib.import_module(f"clawback.cli.{_MODULES.get(name, name)}").register(app)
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
    gc.set_threshold(5000, 10, 100)  # Full collections find nothing among imported modules, and take a while.
    atexit.register(gc.freeze)  # Spares the last collection.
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
