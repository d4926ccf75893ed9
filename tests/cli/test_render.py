import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from clawback.core.errors import ClawbackError, UsageError
from clawback.jobs.render import RenderOptions, render_videos
from clawback.render.video import probe, read_stamp, read_video

TINY = RenderOptions(ego_size=(64, 48), exo_size=(48, 64))
NO_EGL = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent.json"}


@pytest.fixture
def rollout(humanclaw):
    return lambda name: humanclaw / "rollouts" / name / "rollout_00"


@pytest.fixture
def render(tmp_path, fixture_assets):
    def run(path, options=TINY, output=tmp_path / "out", assets=fixture_assets, **keys):
        return render_videos(path, output, assets, options=options, **keys)[0].unwrap()

    return run


def redone(result):
    return [film.view for film in result.report.videos if film.rendered]


def pixels(path):
    return np.stack([frame.to_ndarray(format="rgb24") for frame in read_video(path)]).astype(int)


def test_humanclaws_command_line_on_a_frameless_rollout(cli, rollout, asset_flags, tmp_path):
    flags = "--rollout-dir", rollout("flat_ep3_toilet"), "--output-dir", tmp_path, "--preset", "veryfast", "--crf", 20
    result = cli("render", *flags, "--force", "--top-down", *asset_flags)
    assert result.returncode == 0, result.stderr
    found = [probe(tmp_path / f"{view}.mp4") for view in ("ego", "exo", "top")]
    assert [(each.size[0], each.frame_count) for each in found] == [(448, 1), (512, 1), (512, 1)]
    assert json.loads((tmp_path / "render_report.json").read_text())["frame_count"] == 1
    red, _, blue = pixels(tmp_path / "top.mp4")[0, 256, 256]
    assert blue > red + 60  # The body, through the ceiling.


def test_a_manifest_with_an_edited_trajectory(cli, rollout, asset_flags, tmp_path):
    folder = rollout("flat_ep0_couch")
    arrays = dict(np.load(folder / "trajectory_after.npz"))
    arrays["transl"] = arrays["transl"] + np.float32([0.5, 0.5, 0])
    np.savez(tmp_path / "edited.npz", **arrays)
    rows = [{"episode_key": "plain"}, {"episode_key": "edited", "trajectory_path": str(tmp_path / "edited.npz")}]
    (tmp_path / "list.jsonl").write_text("\n".join(json.dumps({"rollout_dir": str(folder), **row}) for row in rows))
    flags = "--manifest", tmp_path / "list.jsonl", "--output-root", tmp_path, "--max-parallel", 1, "--devices", 0
    result = cli("render-batch", *flags, "--resolution", "64x48", "--steps", ":1", *asset_flags)
    assert result.returncode == 0, result.stderr
    plain, edited = (pixels(tmp_path / key / "ego.mp4") for key in ("plain", "edited"))
    change = np.abs(plain - edited).mean(axis=(1, 2, 3))
    assert plain.shape == (16, 48, 64, 3) and change[0] < 3 and change[1:].min() > 6


def test_a_whole_rollout_has_the_reset_frame_and_one_for_each_command(render, imported):
    recording = imported("flat_ep0_couch")
    whole = render(recording.path).videos["exo"]
    frames = pixels(whole)
    assert len(frames) == recording.frame_count + 1 and read_stamp(whole).whole
    part = render(recording.path, replace(TINY, steps=(12, 14))).videos["exo"]
    assert np.abs(pixels(part) - frames[180:211]).mean() < 4 and not read_stamp(part).whole


def test_only_stale_or_damaged_videos_are_made_again(render, rollout):
    first, short = rollout("flat_ep3_toilet"), replace(TINY, steps=(0, 1))
    result = render(first)
    assert redone(result) == ["ego", "exo"] and redone(render(first)) == []
    result.videos["ego"].write_bytes(result.videos["ego"].read_bytes()[:-100])
    assert redone(render(first)) == ["ego"]
    assert redone(render(first, replace(TINY, exo_camera="paper"))) == ["exo"]
    assert redone(render(first, replace(TINY, crf=30))) == ["ego", "exo"]
    assert redone(render(first, replace(TINY, crf=30), force=True)) == ["ego", "exo"]
    render(rollout("flat_ep0_couch"), short)
    assert redone(render(rollout("flat_ep1_tv"), short)) == ["ego", "exo"]


def test_a_changed_mesh_is_refused_even_if_the_videos_exist(render, imported, fixture_assets, tmp_path):
    path = imported("flat_ep3_toilet").path
    render(path)
    body = shutil.copytree(fixture_assets.agent_asset.parent, tmp_path / "body", copy_function=shutil.copyfile)
    with (body / "meshes/head.stl").open("r+b") as file:
        file.write(b"changed")
    with pytest.raises(ClawbackError, match=r"head\.stl"):
        render(path, assets=replace(fixture_assets, agent_asset=body))


def test_humanclaws_own_videos_are_never_replaced(render, rollout, tmp_path):
    folder = shutil.copytree(rollout("flat_ep0_couch"), tmp_path / "rollout_00")
    with pytest.raises(ClawbackError, match="--output"):
        render(folder, output=None, force=True)
    assert (folder / "ego.mp4").read_bytes() == (rollout("flat_ep0_couch") / "ego.mp4").read_bytes()


@pytest.mark.parametrize(
    "bad",
    [
        {"ego_size": (63, 64)},
        {"exo_camera": "papr"},
        {"steps": (3, 3)},
        {"steps": (9, None)},
        {"crf": 52},
        {"preset": "x"},
    ],
)
def test_bad_options(render, rollout, bad):
    with pytest.raises(UsageError):
        render(rollout("flat_ep3_toilet"), RenderOptions(**bad))


def test_without_egl_there_is_one_message_and_no_file(cli, imported, asset_flags, tmp_path):
    result = cli("render", imported("flat_ep3_toilet").path, "-o", tmp_path, *asset_flags, env=NO_EGL)
    assert result.returncode == 3 and len(result.stderr.splitlines()) == 1 and "libegl1" in result.stderr
    assert not list(tmp_path.iterdir())


def test_doctor(cli):
    healthy, broken = cli("doctor", "--json"), cli("doctor", env=NO_EGL)
    assert healthy.returncode == 0 and all(check["ok"] for check in json.loads(healthy.stdout) if check["required"])
    assert broken.returncode == 3 and "MISSING   rendering" in broken.stdout and "apt install" in broken.stdout
