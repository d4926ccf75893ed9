"""The manual's commands run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order in one folder, but for those under a `<!-- needs ... -->` line. A
Python block that begins with `# name.py` is saved under that name instead.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from small_scenes import FLOOR

import clawback

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- needs [^\n]*-->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def runnable(page):
    blocks = BLOCK.findall(page.read_text())
    return [(language, code) for needs, language, code in blocks if language in ("sh", "python") and not needs]


@pytest.fixture(scope="session")
def short_runs(once):
    def record(folder):
        for name, steps in (("a", 2), ("b", 3)):
            clawback.run(folder / name, max_steps=steps)[0].unwrap()

    return once("short-runs", record)


def lay_out(folder, text, request):
    """What the page takes its reader to have. Returns the variables that the reader has set."""
    if re.search(r"runs/[ab]\b", text):
        shutil.copytree(request.getfixturevalue("short_runs"), folder / "runs")
    if re.search(r"\bdemo\b(?!\n)", text):
        shutil.copytree(request.getfixturevalue("demo_output"), folder / "demo")
    if "g1.urdf" in text:
        fixtures = request.getfixturevalue("fixtures")
        shutil.copytree(fixtures / "g1", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        shutil.copyfile(next(folder.rglob("*.urdf")), folder / "g1.urdf")
        shutil.copyfile(fixtures / "mocap" / "cmu_127_29_duck.bvh", folder / "duck.bvh")
        rows = (folder / "walk2_subject3.csv").read_text().splitlines(keepends=True)
        (folder / "walk.csv").write_text("".join(rows[300:1500]))
        (folder / "crouch.csv").write_text("".join(rows[5100:5400]))
        FLOOR.export(folder / "room.glb")
    if "outputs/" not in text:
        return {}
    rollouts, assets = request.getfixturevalue("humanclaw") / "rollouts", request.getfixturevalue("fixture_assets")
    shutil.copytree(rollouts / "flat_ep4_bed", folder / "outputs" / "flat_ep4_bed")
    return {f"CLAWBACK_{name.upper()}": str(value) for name, value in vars(assets).items() if value}


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.stem)
def test_the_commands_run(page, tmp_path, request):
    blocks = runnable(page)
    environment = os.environ | lay_out(tmp_path, "".join(code for _, code in blocks), request)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    for language, code in blocks:
        if named := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / named[1]).write_text(code)
            continue
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0 and result.stdout, f"{code}\n{result.stdout}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
