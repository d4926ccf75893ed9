"""HumanCLAW's documented command lines, with only the program's name changed. Assets come from the environment."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from crash.room import FIRST, clawback, digests, shared_room, succeed
from model_servers import ACCEPT, follow_route, plan, serve

from clawback.core.store import REASONING_VIDEO, Recording
from clawback.render.video import probe, read_video

VIEWS = {"ego.mp4", "exo.mp4", "render_report.json"}


def line(text):
    return succeed(*shlex.split(text))


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def turn_and_stop(prompt):
    reply = follow_route(prompt)
    return reply if reply == ACCEPT or "Turn" in reply else plan(1, "Stop/Stand")


@pytest.fixture
def room(once, tmp_path, monkeypatch):
    """A working folder with episodes and a model.json, whose model turns once and stops."""
    room = shared_room(once)
    shutil.copytree(room.folder / "episodes", tmp_path / "benchmark/episodes")
    rows = [{"scene_id": "room", "episode_id": number, "object_category": "tv"} for number in "31"]
    (tmp_path / "benchmark/val100.json").write_text(json.dumps({"episodes": rows}))
    (tmp_path / "mine.json").write_text(json.dumps({"episodes": rows[:1]}))
    monkeypatch.setenv("CLAWBACK_SCENE_DATASET_CONFIG", str(room.dataset))
    monkeypatch.setenv("CLAWBACK_AGENT_ASSET", str(room.folder / "body"))
    monkeypatch.setenv("CLAWBACK_EPISODES_DIR", str(tmp_path / "benchmark/episodes"))
    monkeypatch.chdir(tmp_path)
    with serve() as server:
        server.answer = turn_and_stop
        server.write_config(tmp_path / "model.json")
        yield server


def test_run(room):
    line("run --episodes one --model-config model.json --output out --metrics --video")
    assert names("out" / FIRST) >= {"metrics.json", "ego.mp4", "exo.mp4"}
    line("run --episodes mine.json --model-config model.json --output out --resume")
    line("run --episodes val100 --model-config model.json --output out --gpus auto --workers-per-gpu 1 --resume")
    filters = "--scene-id room --episode-id 5 --object-category tv"
    line(f"run --episodes fullval --model-config model.json --output out {filters} --resume")
    assert sorted(place.parts[0] for place in digests(Path("out"))) == [f"room_ep{n}_tv" for n in (0, 1, 3, 5)]
    assert len(room.received) == 4 * len(Recording("out" / FIRST).attempts)


def test_rollout(room):
    episode = "--scene-id room --episode-id 0 --object-category tv"
    line(f"rollout --model-config model.json {episode} --output-root out --device cuda --max-steps 1")
    assert Recording("out" / FIRST).frame_count == 15


def test_the_paper_s_profile_and_second_body(room, humanclaw, monkeypatch):
    """Without the paper's weights the profile refuses to start, until each substitute is named."""
    shutil.copytree(humanclaw / "body-fingers", "checkout/resources/agent/neutral_beta0_finger_separated")
    monkeypatch.setenv("CLAWBACK_HUMANCLAW", "checkout")
    text = "run --episodes one --model-config model.json --output out --profile paper_fullval_v1"
    refused = clawback(*shlex.split(f"{text} --agent-asset finger-separated"))
    assert (refused.code, "--weights-root" in refused.err, room.received) == (3, True, [])
    line(f"{text} --agent-asset finger-separated --engine mujoco --motion procedural")
    assert "finger_separated" in Recording("out" / FIRST).header.assets.body_hints[0]


def test_assets_and_config(room, fixtures):
    pytest.importorskip("torch")
    assert "6 episodes" in line("assets").out
    assert "9 checkpoints" in line(f"assets --weights-root {shlex.quote(str(fixtures / 'motion-model/weights'))}").out
    assert json.loads(line("config paper_fullval_v1").out)["name"] == "paper_fullval_v1"


@pytest.fixture
def rollouts(humanclaw, fixture_assets, tmp_path, monkeypatch):
    """A working folder with HumanCLAW's own rollouts under `in`, none of whose files may change."""
    for name in ("flat_ep3_toilet", "flat_ep4_bed"):
        shutil.copytree(humanclaw / "rollouts" / name, tmp_path / "in" / name, copy_function=shutil.copyfile)
    for name in ("scene_dataset_config", "agent_asset", "episodes_dir"):
        monkeypatch.setenv(f"CLAWBACK_{name.upper()}", str(getattr(fixture_assets, name)))
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    yield
    assert {path: path.read_bytes() for path in before} == before


def test_metrics(rollouts):
    assert "FindSR" in line("metrics in").out
    printed = json.loads(line("metrics in --json --write-json").out)
    assert printed["counts"]["episodes"] == 2
    assert json.loads(Path("in/metrics_summary.json").read_text()) == printed


def test_render_and_compose_video(rollouts):
    still = "in/flat_ep3_toilet/rollout_00"
    line(f"render --rollout-dir {still} --output-dir out")
    assert names("out") == VIEWS
    assert (
        "up to date"
        not in line(f"render --rollout-dir {still} --output-dir out --preset veryfast --crf 20 --force").out
    )
    line(f"compose-video --rollout-dir {still} --output film.mp4")
    line(f"compose-video --rollout-dir {still}")
    assert probe(Path("film.mp4")) == probe(Path(still, REASONING_VIDEO))


def test_an_edited_trajectory_by_option_and_by_manifest(rollouts):
    moving, small = "in/flat_ep4_bed/rollout_00", "--resolution 32 --steps 0:1 --crf 0"
    poses = dict(np.load(f"{moving}/trajectory_after.npz"))
    np.savez("edited.npz", **poses | {"transl": poses["transl"] + np.float32(0.3)})
    line(f"render --rollout-dir {moving} --output-dir one --trajectory-path edited.npz {small}")
    rows = [{"episode_key": "plain"}, {"episode_key": "edited", "trajectory_path": "edited.npz"}]
    Path("list.jsonl").write_text("".join(json.dumps(row | {"rollout_dir": moving}) + "\n" for row in rows))
    line(f"render-batch --manifest list.jsonl --output-root out --max-parallel 1 {small}")
    last = (
        [*read_video(Path(name, "ego.mp4"))][-1].to_ndarray().astype(int) for name in ("one", "out/edited", "out/plain")
    )
    one, edited, plain = last
    assert np.abs(one - edited).mean() < 1 < np.abs(one - plain).mean()


def test_render_batch_then_compose_video_batch(rollouts):
    line("render-batch --input-root in/flat_ep3_toilet --output-root views --max-parallel 2 --devices 0,1")
    assert names("views/rollout_00") == VIEWS
    line("compose-video-batch --input-root views --output-root films")
    line("compose-video-batch --input-root in/flat_ep3_toilet --output-root views")
    assert names("films/rollout_00") == names("views/rollout_00") - VIEWS == {REASONING_VIDEO}
