"""`metrics` and `compare`, as users run them."""

import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image
from toy_recordings import SIT, STOP, WALK, toy

from clawback.core.errors import ClawbackError, UsageError
from clawback.core.header import AgentInfo
from clawback.core.scene.plan import PlannedRollout, extend_plan
from clawback.jobs.compare import compare
from clawback.jobs.metrics import Scoring, metrics, sweep, write_metrics
from clawback.replay.score.documents import summary_document
from clawback.replay.score.episode import dotted
from clawback.replay.score.rules import THRESHOLDS

GUIDE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
ONE = ("--workers", 1)

# What `humanclaw_bench metrics --json` printed for the fixtures.
THEIR_SUMMARY = {
    "schema": "humanclaw_paper_metrics_summary_v1",
    "counts.episodes": 9,
    "counts.interact_episodes": 4,
    "counts.physical_metric_episodes": 9,
    "counts.initial_penetration_excluded": 0,
    "high_level_success_percent.find_sr": 77.77777777777777,
    "high_level_success_percent.geo_find_sr": 77.77777777777777,
    "high_level_success_percent.nav_sr_20cm": 44.44444444444444,
    "high_level_success_percent.geo_nav_sr_20cm": 44.44444444444444,
    "high_level_success_percent.nav_sr_1m": 44.44444444444444,
    "high_level_success_percent.interact_sr": 50.0,
    "high_level_success_percent.geo_interact_sr": 50.0,
    "body_scene.collision_step_percent": 22.25521319638967,
    "body_scene.collision_by_body_group_percent.hand_arm": 8.666666666666668,
    "body_scene.collision_by_body_group_percent.torso": 12.566137566137566,
    "body_scene.collision_by_body_group_percent.leg": 20.510945118788253,
    "body_scene.collision_by_body_group_percent.head": 8.333333333333332,
    "body_scene.disturbed_objects_per_episode": 0.6666666666666666,
    "body_scene.disturbed_object_path_length_mean_m": 1.0486310739174376,
    "action_quality.motion_jerk_m_s3": 3.1109212119873946,
    "cost.average_steps": 23.77777777777778,
    "cost.input_tokens_per_step": 4056.3598130841124,
    "cost.visible_output_tokens_per_step": 160.0607476635514,
}


@pytest.fixture(scope="module")
def runs(once):
    """Run a ends 0.1, 0.26, 0.42... m from the goal in five scenes, and b always 0.1 m. Each hits a table once."""

    def build(folder):
        for number in range(5):
            shared = {"scene": f"s{number}", "contacts": [(3, "left_knee", "table", 0.03 + 0.02 * number)]}
            toy(folder / "runs" / "a", end_x=1.9 - 0.16 * number, **shared)
            toy(folder / "runs" / "b", agent=AgentInfo(kind="model", name="=other\x1b[31m[/b]"), **shared)

    return once("toy-runs", build) / "runs"


@pytest.fixture
def saved(humanclaw, tmp_path):
    """The fixtures, without their poses and step files."""
    skipped = shutil.ignore_patterns("*.npz", "*.mp4", "step*")
    tree = shutil.copytree(humanclaw / "rollouts", tmp_path / "theirs", ignore=skipped, copy_function=shutil.copyfile)
    for folder in (tree, *tree.glob("*/"), *tree.glob("*/*/")):
        folder.chmod(0o755)
    return tree


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_guides_commands_run(cli, runs, tmp_path):
    (tmp_path / "runs").symlink_to(runs)
    before = files(runs)
    commands = [shlex.split(line, comments=True)[1:] for line in GUIDE.splitlines() if line.startswith("clawback ")]
    results = [cli(*command, *ONE, cwd=tmp_path) for command in commands]
    assert [result.returncode for result in results] == [0] * 5
    table, released, changed, swept, compared = (re.sub(" +", " ", result.stdout) for result in results)
    assert "some-model | rules: standard | engine: mujoco | contacts: recorded" in table
    assert "NavSR@20cm (%) 20.0 0.0 to " in table and "humanclaw rules would flip 2 episodes" in table
    assert "rules: humanclaw" in released and "NavSR@20cm (%) 60.0" in released
    assert "nav_distance_m=0.3" in changed and "NavSR@30cm (%) 40.0" in changed and "By category" in changed
    assert "0.0205 50.0 (50.0 to 50.0)" in swept and "0.1 10.0 (" in swept
    assert Image.open(tmp_path / "sweep" / "sweep_fixed_contact_min_height_m.png").width > 600
    assert "NavSR@20cm (%) 20.0 100.0 +80.0" in compared and "4 episodes flipped" in compared
    assert "\x1b" not in compared and "[/b]" in compared
    assert files(runs) == before


def test_the_guide_lists_every_threshold():
    assert all(f"`{key}`" in GUIDE for key in THRESHOLDS)


def test_the_guides_metric_leaves_out_the_requested_sit(tmp_path):
    (file := tmp_path / "my_metrics.py").write_text(re.search(r"(?s)# my_metrics.py\n(.*?)```", GUIDE)[1])
    contacts = [(3, "left_knee", "goal", 0.4), (29, "pelvis", "goal", 0.5)]
    recording = toy(tmp_path, [WALK, SIT, STOP], category="couch", contacts=contacts)
    run = metrics(recording.folder, Scoring(custom=[file])).run
    assert (run["collision_step_percent"].value, run["custom.unrequested_collision_percent"].value) == (100, 50)


def test_a_metric_from_an_entry_point(cli, runs, tmp_path):
    (tmp_path / "mine.py").write_text("def far(recording):\n    return recording.poses().root_position[-1, 0] > 1.7\n")
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[clawback.metrics]\nwent_far = mine:far\n")
    result = cli("metrics", runs / "a", "--metric", "went_far", "--json", *ONE, env={"PYTHONPATH": str(tmp_path)})
    assert json.loads(result.stdout)["custom"] == {"went_far": 40.0}


def test_a_failing_metric_is_named_and_the_rest_stand(runs, tmp_path):
    source = "def wrong(recording):\n    return 1 / 0\ndef words(recording):\n    return 'x'\n"
    (file := tmp_path / "bad.py").write_text(source)
    board = metrics(runs / "a" / "s0_ep0_tv", Scoring(custom=[file, lambda recording: recording.frame_count]))
    assert re.search(r"wrong failed: ZeroDivisionError.*bad.py, line 2", board.errors[0])
    assert "returned 'x'" in board.errors[1]
    assert board.run.scores[0].custom == {"wrong": None, "words": None, "<lambda>": 30}
    assert board.run["nav_sr_20cm"].value == 100


@pytest.mark.parametrize(
    ("source", "suffix", "message"),
    [
        ("def f(:", "", "SyntaxError"),
        ("import no_such_module", "", "no_such_module"),
        ("def f(recording): ...", ":g", "no function g. It defines: f"),
        ("def f(): ...", "", r"should take \(recording\)"),
        ("", "x", "not a metric"),
    ],
)
def test_a_metric_that_cannot_be_loaded(runs, tmp_path, source, suffix, message):
    (file := tmp_path / "m.py").write_text(source)
    with pytest.raises(ClawbackError, match=message):
        metrics(runs, Scoring(custom=[f"{file}{suffix}"]))


def test_models_get_separate_rows_in_every_format(cli, runs):
    document = json.loads(cli("metrics", runs, "--json", "--by", "scene", *ONE).stdout)
    assert "high_level_success_percent" not in document and document["counts"]["scored"] == 10
    assert [run["high_level_success_percent"]["nav_sr_20cm"] for run in document["runs"]] == [20, 100]
    assert document["runs"][0]["by_scene"]["s1"]["high_level_success_percent"]["nav_sr_20cm"] == 0
    rows = list(csv.DictReader(io.StringIO(cli("metrics", runs, "--format", "csv", *ONE).stdout)))
    assert [(row["agent"][:6], float(row["nav_sr_20cm"])) for row in rows] == [("some-m", 20), ("'=othe", 100)]
    assert "| some-model | 5 | 100.0 (100.0 to 100.0) | 20.0" in cli("metrics", runs, "--format=markdown", *ONE).stdout


def test_an_unreadable_recording_is_named_and_counted(cli, runs, tmp_path):
    tree = shutil.copytree(runs / "a", tmp_path / "a")
    planned = [PlannedRollout(scene_id=f"s{number}", episode_id="0", object_category="tv") for number in range(6)]
    extend_plan(tree, planned)
    (tree / "s2_ep0_tv/rollout_00/rollout.zarr/contacts/point/c/0/0").unlink()
    result = cli("metrics", tree, "--per-episode", "--write-json", *ONE)
    assert result.returncode == 1 and "s2_ep0_tv" in result.stderr and "contacts/point" in result.stderr
    lines = list(map(json.loads, result.stdout.splitlines()))
    assert lines == [json.loads(path.read_text()) for path in sorted(tree.glob("*/*/metrics.json"))]
    counts = json.loads((tree / "metrics_summary.json").read_text())["counts"]
    assert [counts[key] for key in ("planned", "scored", "failed", "missing")] == [6, 4, 1, 1]


def test_saved_scores_are_never_a_cache_or_a_second_rollout(tmp_path):
    recording = toy(tmp_path, end_x=1.5)
    write_metrics(recording, "humanclaw")
    metrics(tmp_path, "humanclaw", output=tmp_path / "scores")
    board = metrics(tmp_path, "standard")
    assert (board.run.counts.planned, board.run["nav_sr_20cm"].value, board.errors) == (1, 0, ())
    assert metrics(tmp_path / "scores").run["nav_sr_20cm"].value == 100


def test_humanclaws_tree_summarises_as_it_does_there(cli, saved):
    before = files(saved)
    result = cli("metrics", saved, "--json", "--write-json", *ONE)
    ours = dict(dotted(json.loads(result.stdout)))
    assert result.returncode == 0
    assert {key: ours[key] for key in THEIR_SUMMARY} == pytest.approx(THEIR_SUMMARY, abs=1e-9)
    assert ours["cost.token_sources"] == ["estimated_chars_div_4", "provider_exact"]
    assert (ours["rules.name"], ours["counts.planned"], ours["counts.missing"]) == ("humanclaw", 10, 1)
    assert files(saved) == before | {saved / "metrics_summary.json": result.stdout.encode()}


def test_damage_to_humanclaws_tree_never_changes_the_rates_silently(saved, tmp_path):
    def edit(name, **cost):
        document = json.loads((path := saved / name / "rollout_00/metrics.json").read_text())
        path.write_text(json.dumps(document | {"cost": document["cost"] | cost}))

    names = [folder.name for folder in saved.iterdir()]
    (saved / "backup").mkdir()
    shutil.copy(saved / "flat_ep0_couch/rollout_00/metrics.json", saved / "backup")
    (saved / "flat_ep1_tv/rollout_00/metrics.json").write_text("")
    (saved / "flat_ep3_toilet/rollout_00/metrics.json").write_text("{}")
    shutil.rmtree(saved / "flat_ep4_bed")
    edit("house_ep0_tv", decision_steps=40)
    listed = [re.fullmatch(r"(.+)_ep(\d)_(.+)", name).groups() for name in names]
    rows = [dict(zip(("scene_id", "episode_id", "object_category"), row, strict=True)) for row in listed]
    (tmp_path / "list.json").write_text(json.dumps({"episodes": rows}))
    board = metrics(saved, Scoring(episodes=tmp_path / "list.json"))
    left_out = {row["episode"].split("/")[0]: row["state"] for row in summary_document(board.runs)["not_scored"]}
    assert left_out == {
        "flat_ep0_couch": "duplicate",
        "flat_ep1_tv": "unreadable",
        "flat_ep3_toilet": "unreadable",
        "flat_ep4_bed": "missing",
        "flat_ep6_toilet": "missing",
        "house_ep0_tv": "incomplete",
    }
    assert (board.run.counts.scored, board.run["nav_sr_20cm"].value, len(board.errors)) == (5, 60, 2)


def test_a_list_selects_episodes(runs, tmp_path):
    rows = [{"scene_id": scene, "episode_id": 0, "object_category": "TV "} for scene in ("s0", "s1", "s9")]
    (listing := tmp_path / "list.json").write_text(json.dumps(rows), "utf-8-sig")
    run = metrics(runs / "a", Scoring(episodes=listing)).run
    assert (run.counts.planned, run.counts.missing, run["nav_sr_20cm"].value) == (3, 1, 50)


def test_rescoring_leaves_humanclaws_files_alone(humanclaw, fixture_assets, saved):
    source = humanclaw / "rollouts" / "flat_ep7_potted_plant" / "rollout_00"
    theirs, before = saved / "flat_ep7_potted_plant" / "rollout_00", files(saved)
    board = metrics(source, "standard", output=theirs, assets=fixture_assets)
    assert "never replaced" in board.errors[0] and files(saved).items() >= before.items()
    assert board.run.counts.scored == 1
    score = metrics(source, "standard", assets=fixture_assets).run.scores[0]
    assert (score.contact_source, score.success.nav_sr_20cm) == ("estimated", False)
    (saved / "metrics_summary.json").write_text('{"schema": "humanclaw_paper_metrics_summary_v1"}')
    with pytest.raises(ClawbackError, match="never replaced"):
        metrics(saved, "standard", write_json=True)


def test_rescoring_without_assets_says_what_is_unavailable(humanclaw):
    run = metrics(humanclaw / "rollouts" / "flat_ep7_potted_plant", "standard").run
    assert run["nav_sr_20cm"].value is run["collision_step_percent"].value is run["find_sr"].value is None
    assert run.flipped_by_other_rules is None
    assert run["motion_jerk_m_s3"].value > 0 and any("--scene-dataset-config" in note for note in run.notes)


def test_a_recording_is_set_against_saved_scores_under_their_rules(humanclaw, imported):
    name = "flat_ep7_potted_plant"
    compared = compare(imported(name).folder, humanclaw / "rollouts" / name)
    assert (compared.paired, compared.flips, compared.a.scores[0].rules.name) == (1, (), "humanclaw")


def test_mtc_reaches_the_scores_the_summary_and_the_comparison(imported, fixture_assets, tmp_path):
    folder, scoring = imported("flat_ep8_bed").folder, Scoring(mtc=True)
    board = metrics(folder, scoring, plot=tmp_path / "mtc.png", assets=fixture_assets)
    (score,) = board.run.scores
    deepest = max(event.depth_m for event in score.events if event.kind == "penetration")
    assert summary_document(board.runs)["mtc"]["d_max"] == score.mtc["d_max"] == pytest.approx(deepest)
    assert board.written[0].stat().st_size and not board.errors
    difference = compare(folder, folder, scoring, assets=fixture_assets).differences["mtc.adaptation_score"]
    assert (difference.a, difference.change.value) == (score.mtc["adaptation_score"], 0) and difference.a > 0


def test_compare_as_json(cli, runs):
    document = json.loads(cli("compare", runs / "b", runs / "a", "--json", *ONE).stdout)
    change = document["differences"]["nav_sr_20cm"]
    assert (change["a"], change["b"], change["value"]) == (100, 20, -80) and change["low"] < -80 < change["high"]
    assert document["flipped"][0]["b"] == "stopped 0.26 m short of the tv"


def test_compare_refuses_a_side_with_two_runs(runs):
    with pytest.raises(ClawbackError, match="A: The rollouts belong to 2 runs"):
        compare(runs, runs / "a")


def test_a_sweep_sorts_its_values(runs):
    swept = sweep(runs / "a" / "s1_ep0_tv", "nav_distance_m", ["0.3", 0.1, " 0.30"])
    assert {value: run["nav_sr_20cm"].value for value, (run,) in swept.points.items()} == {0.1: 0, 0.3: 100}
    with pytest.raises(UsageError, match="both set and swept"):
        sweep(runs, "jerk_stride", [1], Scoring(thresholds={"jerk_stride": 2}))


def test_a_bad_key_is_a_usage_error(cli, runs):
    result = cli("metrics", runs, "--sweep", "height=1,2")
    assert result.returncode == 2 and "fixed_contact_min_height_m" in result.stderr


def test_flips_are_unavailable_against_a_run_without_evidence(cli, humanclaw, tmp_path):
    rollout = humanclaw / "rollouts" / "flat_ep5_chair"
    assert cli("import", rollout, "-o", tmp_path).returncode == 0
    assert "Flipped episodes are unavailable" in cli("compare", rollout, tmp_path).stdout
    assert "0 episodes flipped" in cli("compare", rollout, rollout).stdout
