import os
import subprocess
import sys

import pytest
import typer

from clawback.batch import LostError, NotRunError, Outcome
from clawback.cli import main
from clawback.cli.console import finish, say, show_table
from clawback.core.errors import ClawbackError, MissingError

PROGRAM = [sys.executable, "-m", "clawback"]


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numpy", "pydantic", "mujoco", "moderngl", "torch", "openai", "zarr", "av", "ray"}


def test_the_cache_is_shown_and_cleared(tmp_path, cli):
    (tmp_path / "entries/some").mkdir(parents=True)
    (tmp_path / "entries/some/file").write_bytes(bytes(3 << 20))
    (tmp_path / "the user's own").touch()
    assert "3.0 MiB of" in cli("cache", env={"CLAWBACK_CACHE": str(tmp_path)}).stdout
    assert "0.0 MiB of" in cli("cache", "--clear", env={"CLAWBACK_CACHE": str(tmp_path)}).stdout
    assert [path.name for path in tmp_path.iterdir()] == ["the user's own"]


@pytest.mark.parametrize(
    ("error", "code", "printed"),
    [
        (MissingError("No \x1b[31m[red]scene."), 3, "Error: No \\x1b[31m[red]scene.\n"),
        (PermissionError(13, "Permission denied", "out"), 1, "Error: out: Permission denied. Check its permissions"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_failure_is_one_message_and_its_exit_code(monkeypatch, capsys, error, code, printed):
    def fail(clear):
        raise error

    monkeypatch.setattr("clawback.jobs.cache.cache_usage", fail)
    with pytest.raises(SystemExit) as caught:
        main(["cache"])
    message = capsys.readouterr().err
    assert caught.value.code == code
    assert message.startswith(printed)
    assert len(message.splitlines()) == bool(printed)


def test_a_closed_pipe_is_quiet_and_a_full_output_is_one_line():
    reading, writing = os.pipe()
    os.close(reading)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    closed = subprocess.run([*PROGRAM, "cache"], stdout=writing, stderr=subprocess.PIPE, env=environment)
    os.close(writing)
    assert (closed.returncode, closed.stderr) == (1, b"")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        result = subprocess.run([*PROGRAM, "cache"], stdout=full, stderr=subprocess.PIPE, env=environment, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: No space left on device.")
    assert len(result.stderr.splitlines()) == 1


def test_any_script_can_be_printed_to_any_terminal(tmp_path, cli):
    result = cli("cache", env={"CLAWBACK_CACHE": str(tmp_path / "雪"), "PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0
    assert "\\u96ea" in result.stdout


def test_text_is_never_markup(capsys):
    say("[bold]a\x07\r")
    show_table(["[b]"], [["[/x] :smile: \x1b]0;title"]])
    assert capsys.readouterr().out.split() == ["[bold]a\\x07\\r", "[b]", "[/x]", ":smile:", "\\x1b]0;title"]


def test_the_summary_names_every_failure_with_its_log(capsys, tmp_path):
    outcomes = [
        Outcome("fine", 1),
        Outcome("a", error=MissingError("No scene.")),
        Outcome("b", error=MissingError("No scene.")),
        Outcome("c", error=LostError("It crashed."), log=tmp_path / "c.log", attempts=2),
        Outcome("d", error=NotRunError()),
    ]
    with pytest.raises(typer.Exit) as caught:
        finish(outcomes)
    assert caught.value.exit_code == ClawbackError.exit_code
    assert capsys.readouterr().err.splitlines() == [
        "Error: a, b: No scene.",
        f"Error: c: It crashed. Log: {tmp_path / 'c.log'}",
        "1 of 5 done, 3 failed, 1 not started.",
    ]
