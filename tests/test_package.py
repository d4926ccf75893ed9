"""The package as it is built and imported."""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import clawback

ROOT = Path(__file__).parents[1]
LAYERS = ("core", "replay", "render", "compose", "verify", "resources")


def python(*arguments, **keywords):
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **keywords)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_wheel_built_from_the_sdist_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "--target", "sdist", "--directory", tmp_path, cwd=ROOT)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path / "sdist", filter="data")
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=next(tmp_path.glob("sdist/*")))
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    files = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.*") if "__pycache__" not in path.parts]
    assert [path for path in files if not (tmp_path / "site/clawback" / path.relative_to(ROOT)).is_file()] == []
    script = "import clawback; print(clawback.__file__, clawback.run('out', max_steps=1)[0].unwrap().frames)"
    printed = python("-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert printed.split() == [str(tmp_path / "site/clawback/__init__.py"), "15"]


def test_every_public_name_loads_and_is_not_a_module():
    assert all(callable(getattr(clawback, name)) for name in clawback.__all__)
