"""`export`, judged against the folders that HumanCLAW wrote."""

import hashlib
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from habitat_builds import needs_habitat
from toy_recordings import STOP, WALK, toy

import clawback
from clawback.core import actions
from clawback.core.decisions import Attempt, Decision, Plan, Review
from clawback.core.errors import UsageError
from clawback.core.store import Recording
from clawback.jobs.inputs.conversion import Import

ARCHIVES = ("trajectory_before.npz", "trajectory_after.npz")
NAMES = ["flat_ep0_couch", "flat_ep1_tv", "flat_ep3_toilet", "flat_ep4_bed", "flat_ep6_toilet"]


def export(path, output, **options):
    return clawback.export_rollouts(path, output, **options)[0].unwrap()


def load(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
def test_import_then_export_returns_what_humanclaw_wrote(name, humanclaw, imported, tmp_path):
    source, folder = humanclaw / "rollouts" / name / "rollout_00", export(imported(name).path, tmp_path).path
    manifest = load(folder / "replay_manifest.json")
    for archive in ARCHIVES:
        ours, theirs = np.load(folder / archive), np.load(source / archive)
        assert set(ours) == set(theirs)
        for key in set(theirs) - {"meta_json"}:
            assert (ours[key].dtype, ours[key].shape) == (theirs[key].dtype, theirs[key].shape), key
            assert ours[key].tobytes() == theirs[key].tobytes(), key
        assert manifest["files"][archive]["sha256"] == hashlib.sha256((folder / archive).read_bytes()).hexdigest()
    texts = [{path.name: load(path) for path in each.glob("*.json")} for each in (folder, source)]
    original = texts[1].pop("replay_manifest.json")
    assert texts[0] == {**texts[1], "replay_manifest.json": manifest}
    assert all(manifest[key] == original[key] for key in ("schema", "profile", "physics", "rendering", "execution"))
    for key in ("scene_dataset_config", "scene_instance", "agent_urdf", "agent_shift_npy"):
        with open(manifest["assets"][key]["path"], "rb") as asset:  # noqa: PTH123
            assert hashlib.file_digest(asset, "sha256").hexdigest() == original["assets"][key]["sha256"]


@pytest.mark.parametrize("name", ["flat_ep0_couch", "flat_ep3_toilet"])
def test_a_recording_of_ours_has_humanclaws_arrays_and_comes_back_as_ours(name, humanclaw, replayed, tmp_path):
    recording, source = replayed(name), humanclaw / "rollouts" / name / "rollout_00"
    folder = export(recording.path, tmp_path / "out").path
    ours, theirs = (dict(np.load(each / ARCHIVES[0])) for each in (folder, source))
    assert set(ours) == set(theirs)
    for key in set(theirs) - {"meta_json", "initial_object_rotation"}:
        if ours[key].dtype.kind == "U":
            assert ours[key].tolist() == [re.sub(r"^action id \d+: ", "", text) for text in theirs[key]], key
        else:
            np.testing.assert_allclose(ours[key], theirs[key], atol=1e-5, err_msg=key)
    assert set(np.load(source / ARCHIVES[1])) <= set(np.load(folder / ARCHIVES[1]))
    scores = load(folder / "metrics.json")
    assert (scores["rules"]["name"], scores["engine"]) == ("humanclaw", "mujoco")

    again = Recording(Import(folder, clawback.AssetOptions(), evidence=False).write(tmp_path / "again"))
    assert (again.header.settings.engine, again.decisions) == ("mujoco", recording.decisions)
    for field, was in recording.poses().columns().items():
        now = getattr(again.poses(), field)
        sign = np.sign((was * now).sum(axis=-1, keepdims=True)) if "rotation" in field else 1
        np.testing.assert_allclose(now * sign, was, atol=1e-5, err_msg=field)


def test_step_files_hold_each_stages_answer_or_error(tmp_path):
    replaced = Decision(
        action=actions.turn(30),
        plan=Plan(visible_state="墙", action_name="Walk<forward><fast>"),
        review=Review(verdict="replace", reason="A wall."),
    )
    steps = (replaced, Decision(action=WALK, planner_error="Not JSON."), Decision(action=STOP))
    calls = [Attempt(step=0, stage="planner", reply="{", error="Cut off."), Attempt(step=0, stage="planner", reply="x")]
    calls.append(Attempt(step=1, stage="planner", reply="Sure!", error="Not JSON."))
    folder = export(toy(tmp_path / "ours", steps, calls=calls).path, tmp_path / "out").path
    planner = [load(folder / f"step00{step}_percept_mid_low.json") for step in range(3)]
    assert planner[0]["response"].items() >= {"visible_state": "墙", "action_id": 0}.items()
    assert (planner[0]["prompt"], planner[0]["reply"], "error" in planner[0]) == ("prompt", "x", False)
    assert planner[1] == {"prompt": "prompt", "response": "", "error": "Not JSON.", "reply": "Sure!"}
    assert planner[2]["response"].items() >= {"action_id": 1, "action_name": "Stop/Stand"}.items()
    assert [load(path)["response"] for path in folder.glob("*verifier.json")] == [
        {"verdict": "replace", "reason": "A wall.", "final_action_id": 2, "final_action_name": "Turn<left><30>"}
    ]


@pytest.mark.parametrize(
    ("changes", "why"),
    [({"status": "failed", "end_reason": "physics_error"}, "did not finish"), ({"pixels": None}, "lacks the evidence")],
)
def test_what_humanclaw_would_count_as_a_failure_gets_no_scores(changes, why, tmp_path):
    exported = export(toy(tmp_path / "ours", (WALK, WALK), **changes).path, tmp_path / "out")
    assert not (exported.path / "metrics.json").exists() and (exported.path / ARCHIVES[1]).exists()
    assert why in exported.notes[-1] and "no paths to the scene" in exported.notes[0]


def test_videos_go_along_only_if_they_show_this_rollout(humanclaw, fixture_assets, tmp_path):
    source = humanclaw / "rollouts" / "flat_ep0_couch" / "rollout_00"
    folder = export(source, tmp_path / "theirs", assets=fixture_assets).path
    recording = toy(tmp_path / "ours")
    for name in ("ego.mp4", "exo.mp4"):
        assert (folder / name).read_bytes() == (source / name).read_bytes()
        (recording.folder / name).write_bytes((source / name).read_bytes())
    assert not list(export(recording.path, tmp_path / "out").path.glob("*.mp4"))


def test_another_rollout_is_never_overwritten(tmp_path):
    first, second = toy(tmp_path / "first"), toy(tmp_path / "second", end_x=1.0)
    folder = export(first.path, tmp_path / "out").path
    before = contents(tmp_path)
    assert export(first.path, folder).path == folder
    for taken in (folder, first.folder, second.folder):
        with pytest.raises(UsageError, match="already holds a rollout"):
            export(second.path, taken)
    assert contents(tmp_path) == before


def test_the_command_mirrors_a_tree_and_names_a_corrupt_recording(cli, tmp_path):
    good, bad = (toy(tmp_path / "ours", episode=episode) for episode in "01")
    next(path for path in (bad.path / "body" / "root_position").rglob("[!z]*") if path.is_file()).write_bytes(b"")
    result = cli("export", tmp_path / "ours", "-o", tmp_path / "out", "-j", 1)
    assert result.returncode == 1 and "corrupt" in result.stderr
    assert result.stdout.split() == [str(tmp_path / "out" / good.folder.relative_to(tmp_path / "ours"))]
    assert len(list((tmp_path / "out").iterdir())) == 1


def test_the_rerun_format_writes_one_file_a_rollout(imported, tmp_path):
    pytest.importorskip("rerun")
    path = export(imported("flat_ep3_toilet").path, tmp_path, format="rerun").path
    assert path == tmp_path / "rollout.rrd" and path.read_bytes().startswith(b"RRF")


@needs_habitat
def test_humanclaws_own_tools_accept_a_recording_of_ours(replayed, tmp_path):
    pytest.importorskip("humanclaw_bench", reason="HumanCLAW is not installed")
    folder = export(replayed("flat_ep4_bed").path, tmp_path / "out").path
    # HumanCLAW asks for CUDA device 0, which a build without CUDA cannot give.
    start = (
        "import runpy, habitat_sim as h; made = h.Configuration; "
        "h.Configuration = lambda sim, agents: setattr(sim, 'gpu_device_id', -1) or made(sim, agents); "
        "runpy.run_module('humanclaw_bench', run_name='__main__')"
    )

    def run(*arguments):
        command = [sys.executable, "-c", start, *map(str, arguments)]
        return subprocess.check_output(command, text=True, env=os.environ | {"EGL_PLATFORM": "surfaceless"})

    assert json.loads(run("metrics", folder, "--json"))["high_level_success_percent"]["find_sr"] == 100
    run("render", "--rollout-dir", folder, "--output-dir", folder)
    run("compose-video", "--rollout-dir", folder, "--output", tmp_path / "reasoning.mp4")
    assert load(folder / "render_report.json")["frames"] == 75 and (tmp_path / "reasoning.mp4").stat().st_size
