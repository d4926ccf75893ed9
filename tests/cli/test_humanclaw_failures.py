"""Each situation in which HumanCLAW fails its users, through our commands. Being killed is in tests/crash."""

import json
import shutil

import numpy as np
import pytest
from crash.room import EPISODES, FIRST, Room, clawback, digests, shared_room, succeed, unbroken, write_room
from model_servers import ACCEPT, completion, failure, plan, serve

from clawback.core.store import EGO_VIDEO, EXO_VIDEO, REASONING_VIDEO, Recording
from clawback.render.video import probe, read_video

STOP = plan(1, "Stop/Stand")


@pytest.fixture
def server():
    with serve() as server:
        yield server


@pytest.fixture
def run(once, server, tmp_path):
    """The arguments of a run of the first episode into `tmp_path / name`."""
    config = server.write_config(tmp_path / "model.json")
    return lambda *options, name="run": shared_room(once).run(tmp_path / name, "--model-config", config, *options)


def frames(video):
    return (frame.to_ndarray(format="rgb24").astype(np.int16) for frame in read_video(video))


def test_a_rerun_keeps_the_decisions_of_the_run_before(run, server, tmp_path):
    server.script = [plan(2, "Turn<left><30>"), failure(401)]
    assert clawback(*run()).code == 1
    succeed(*run("--max-steps", 0))
    earlier = Recording(tmp_path / "run" / FIRST / "earlier/attempt_00")
    assert (earlier.frame_count, [each.action.text for each in earlier.decisions]) == (15, ["Turn<left><30>"])


AGENT = """
import pathlib
from clawback.core.actions import STOP, walk
from clawback.core.decisions import Decision

class Fragile:
    def __init__(self, assets, episode):
        pass

    def decide(self, seen):
        if seen.step == 1 and pathlib.Path(__file__).with_name("broken").exists():
            raise OSError("The agent broke")
        return Decision(action=walk() if seen.step < 2 else STOP)
"""


def test_an_episode_that_raises_is_not_taken_for_complete(once, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "broken").touch()
    arguments = shared_room(once).run(tmp_path / "run", "--agent", f"{tmp_path / 'agent.py'}:Fragile", "--resume")
    assert clawback(*arguments).code == 1
    assert Recording(tmp_path / "run" / FIRST).status == "failed"
    assert clawback("verify", tmp_path / "run").out.startswith("incomplete")
    (tmp_path / "broken").unlink()
    assert json.loads(succeed(*arguments, "--json").out)["work"] == "resumed"
    assert Recording(tmp_path / "run" / FIRST).frame_count == 30


@pytest.mark.parametrize(
    "name",
    [
        "run/room_ep0_tv/rollout_00/rollout.zarr/body/root_position/c/0/0",
        "home/objects/all/tv.glb",
        "home/scenes/room.scene_instance.json",
    ],
)
def test_a_changed_pose_mesh_or_scene_file_is_not_rendered(tmp_path, name):
    succeed(*write_room(tmp_path).run(tmp_path / "run", "--max-steps", 1))
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(
        data + b" " if name.endswith("json") else data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
    )
    result = clawback("render", tmp_path / "run")
    assert result.code != 0
    assert any(part in result.err for part in ("body/root_position, frames 0-14", "tv.glb", "scene_instance"))
    assert not list(tmp_path.rglob("*.mp4"))


def test_a_changed_pose_file_of_humanclaw_s_is_not_rendered(humanclaw, asset_flags, tmp_path):
    folder = shutil.copytree(humanclaw / "rollouts/flat_ep4_bed", tmp_path / "in", copy_function=shutil.copyfile)
    poses = dict(np.load(path := folder / "rollout_00/trajectory_after.npz"))
    np.savez(path, **poses | {"transl": poses["transl"] + 1})
    result = clawback("render", folder, "--output", tmp_path / "out", *asset_flags)
    assert (result.code, "trajectory_after.npz" in result.err) == (1, True)


def test_a_scene_dataset_that_has_moved_is_named_by_option(tmp_path):
    succeed(*write_room(tmp_path / "here").run(tmp_path / "run", "--max-steps", 1))
    (tmp_path / "there").mkdir()
    (tmp_path / "here/home").rename(tmp_path / "there/home")
    lost = clawback("render", tmp_path / "run")
    assert (lost.code, "--scene-dataset-config" in lost.err) == (3, True)
    succeed("render", tmp_path / "run", "--scene-dataset-config", Room(tmp_path / "there").dataset)


def test_a_video_that_is_cut_short_is_rendered_again(once, tmp_path):
    arguments = "render", unbroken(once) / FIRST, "--output", tmp_path
    succeed(*arguments)
    whole = (tmp_path / EGO_VIDEO).read_bytes()
    (tmp_path / EGO_VIDEO).write_bytes(whole[: len(whole) // 2])
    assert [line.split()[0] for line in succeed(*arguments).out.splitlines()] == ["rendered", "up"]
    assert probe(tmp_path / EGO_VIDEO).frame_count == 61


@pytest.mark.parametrize(
    ("max_steps", "reply", "count"), [(0, STOP, 0), (9, STOP, 0), (1, plan(2, "Turn<left><30>"), 15)]
)
def test_rollouts_of_no_frames_or_one_step_work_in_every_command(run, server, tmp_path, max_steps, reply, count):
    server.script = [reply]
    succeed(*run("--max-steps", max_steps))
    folder = tmp_path / "run" / FIRST
    assert Recording(folder).frame_count == count
    for command in ("verify", "metrics", "info", "render", "compose", "pack"):
        succeed(command, folder)
    for command in ("replay", "export", "report"):
        succeed(command, folder, "--output", tmp_path / command)
    assert probe(folder / EXO_VIDEO).frame_count == count + 1
    assert probe(folder / REASONING_VIDEO).frame_count > count


def test_a_failed_planner_call_is_composed(run, server, tmp_path):
    server.script = [failure(500)] * 5 + [STOP]
    succeed(*run())
    assert Recording(tmp_path / "run" / FIRST).decisions[0].planner_error
    succeed("compose", tmp_path / "run")
    assert probe(tmp_path / "run" / FIRST / REASONING_VIDEO).frame_count > 15


def test_chinese_reasoning_is_drawn_and_wrapped(run, server, tmp_path):
    """Empty boxes would all look alike, and the end of a line that is not wrapped would not be seen."""
    pictures = []
    for last in "床门":
        server.script = [
            json.dumps(json.loads(STOP) | {"low_level_action_reasoning": "我看到房间里有一张桌子" * 11 + last})
        ]
        succeed(*run(name=last))
        succeed("compose", tmp_path / last, "--crf", 0, "--preset", "ultrafast")
        pictures.append(next(frames(tmp_path / last / FIRST / REASONING_VIDEO)))
    rows, columns = np.nonzero(np.abs(pictures[0] - pictures[1]).max(axis=2) > 60)
    assert len(rows) > 20
    assert max(np.ptp(rows), np.ptp(columns)) < 40  # One glyph differs.


def test_compose_video_batch_finds_what_render_batch_wrote(run, tmp_path):
    succeed(*run("--max-steps", 1))
    succeed("render-batch", "--input-root", tmp_path / "run", "--output-root", tmp_path / "rendered")
    succeed("compose-video-batch", "--input-root", tmp_path / "rendered", "--output-root", tmp_path / "composed")
    assert probe(tmp_path / "composed" / FIRST / REASONING_VIDEO).frame_count > 15
    (tmp_path / "empty").mkdir()
    assert clawback("compose-video-batch", "--input-root", tmp_path / "empty", "--output-root", tmp_path / "x").code


@pytest.mark.parametrize("fault", ["duplicate", "missing", "unreadable"])
def test_a_duplicated_missing_or_empty_metrics_file_is_named(humanclaw, tmp_path, fault):
    for name in ("flat_ep3_toilet", "flat_ep4_bed"):
        shutil.copytree(humanclaw / "rollouts" / name, tmp_path / name, copy_function=shutil.copyfile)
    clean, folder = json.loads(succeed("metrics", tmp_path, "--json").out), tmp_path / "flat_ep4_bed/rollout_00"
    match fault:
        case "duplicate":
            shutil.copytree(folder.parent, tmp_path / "flat_ep4_bed (copy)")
        case "missing":
            (folder / "metrics.json").unlink()
        case "unreadable":
            (folder / "metrics.json").write_text("")
    summary, table = json.loads(clawback("metrics", tmp_path, "--json").out), clawback("metrics", tmp_path)
    assert (summary["counts"][fault], summary["counts"]["planned"]) == (1, 2)
    assert "flat_ep4_bed" in table.out + table.err
    assert fault != "duplicate" or summary["high_level_success_percent"] == clean["high_level_success_percent"]


def test_two_runs_in_one_folder_are_not_pooled(once, tmp_path):
    shutil.copytree(unbroken(once), tmp_path / "model", ignore=shutil.ignore_patterns("verification.json"))
    succeed(*shared_room(once).run(tmp_path / "scripted", "--max-steps", 1))
    printed = clawback("metrics", tmp_path, "--json", "--workers", 1)
    assert sorted(run["counts"]["episodes"] for run in json.loads(printed.out)["runs"]) == [1, EPISODES]


def test_metrics_and_video_do_not_change_the_physics(once, run, tmp_path):
    succeed(*run("--metrics", "--video"))
    assert digests(tmp_path / "run")[FIRST] == digests(unbroken(once))[FIRST]
    assert np.ptp(Recording(tmp_path / "run" / FIRST).poses().object_position, axis=0).max() > 0.05


@pytest.mark.parametrize("reply", ["{}", plan(42, "Fly"), completion(STOP[:-40], "length")])
def test_an_unusable_reply_does_not_become_stop(run, server, tmp_path, reply):
    server.script = [reply]
    succeed(*run("--max-steps", 1))
    recording = Recording(tmp_path / "run" / FIRST)
    assert recording.attempts[0].error
    assert (recording.decisions[0].action.text, recording.end_reason) == ("Turn<left><30>", "step_limit")


def test_a_rejected_key_stops_the_batch_and_is_never_stored(once, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", key := "sk-not-a-real-key-0123456789")
    server.answer = lambda prompt: failure(401, f"Incorrect API key provided: {key}")
    config = server.write_config(tmp_path / "model.json", api_key_env="SOME_KEY")
    options = "--model-config", config, "--episodes", "fullval", "--workers", 1
    result = clawback(*shared_room(once).run(tmp_path / "run", *options))
    assert (result.code, len(server.received), digests(tmp_path / "run")) == (1, 1, {})
    assert f"{EPISODES - 1} not started" in result.err
    recording = Recording(tmp_path / "run" / FIRST)
    assert (recording.status, recording.frame_count) == ("failed", 0)
    assert key not in repr((result, recording.header, recording.error, recording.attempts))


def test_the_exo_view_shows_someone_who_sits_against_a_wall(run, server, tmp_path):
    """The room is a warm grey, so whatever is blue is the body."""
    server.answer = lambda prompt: ACCEPT if '"verdict"' in prompt else plan(4, "Sit down<0.5>")
    succeed(*run("--max-steps", 3))
    coloured = {}
    for camera in ("follow", "paper"):
        succeed(
            "render", tmp_path / "run" / FIRST, "-o", tmp_path / camera, *["--exo-camera", camera] * (camera == "paper")
        )
        coloured[camera] = [
            (frame[..., 2] - frame[..., 0] > 30).mean() for frame in frames(tmp_path / camera / EXO_VIDEO)
        ]
    assert min(coloured["follow"]) > 0.003
    assert max(coloured["paper"]) < 0.001
