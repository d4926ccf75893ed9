"""The site's files."""

import io
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from clawback.batch import BatchOptions
from clawback.compose.site.pages import pathless
from clawback.compose.site.pictures import encode_png
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.jobs.metrics import metrics
from clawback.jobs.report import report
from clawback.jobs.verify import verify_rollouts
from clawback.render.video import probe


@pytest.fixture
def copied(recorded, tmp_path):
    """The recording alone, without its videos."""
    folder = tmp_path / "my run" / recorded.header.episode.key / "rollout_00"
    shutil.copytree(recorded.path, folder / "rollout.zarr")
    return folder


def files(site):
    return {path: path.stat().st_mtime_ns for path in site.index.parent.rglob("*") if path.is_file()}


def page_folder(site):
    (folder,) = (site.index.parent / "episodes").iterdir()
    return folder


def test_missing_videos_are_rendered_once_and_only_changes_are_redone(recorded, copied, tmp_path):
    site = report(copied, tmp_path / "site")
    folder, before = page_folder(site), files(site)
    assert probe(folder / "ego.mp4").frame_count == probe(folder / "exo.mp4").frame_count == 31
    assert np.array_equal(Image.open(folder / "images" / "step002.png"), recorded.image(1))
    assert [path.name for path in copied.iterdir()] == ["rollout.zarr"]
    assert report(copied, tmp_path / "site").written == 0 and files(site) == before

    assert ">not verified</span>" in site.index.read_text()
    verify_rollouts(copied)
    report(copied, tmp_path / "site")
    assert ">exact</span>" in site.index.read_text() and ">exact</span>" in (folder / "index.html").read_text()
    assert all(files(site)[path] == time for path, time in before.items() if path.suffix in (".mp4", ".png"))

    (folder / "images" / "step001.png").write_bytes(b"")
    assert report(copied, tmp_path / "site").written == 1
    assert np.array_equal(Image.open(folder / "images" / "step001.png"), recorded.image(0))


def test_no_video_and_no_images(cli, recorded, tmp_path):
    result = cli("report", recorded.folder, "--output", tmp_path, "--no-video", "--no-images")
    assert (result.returncode, result.stdout.strip()) == (0, str(tmp_path / "index.html"))
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".html", ".css", ".js", ".json", ".jpg"}


def test_broken_rollouts_are_listed_and_no_path_leaks(recorded, copied, rewrite, tmp_path):
    agent = recorded.header.agent.model_copy(update={"kind": "model", "name": f"{tmp_path}/weights/vlm-7b"})
    decisions = [each.model_copy(update={"verifier_error": f"No reply in {copied}/q"}) for each in recorded.decisions]
    header = recorded.header.model_copy(update={"agent": agent, "rollout_index": 1})
    failure = {"status": "failed", "end_reason": "error", "error": f"Cannot read '{copied}/mesh.glb'"}
    rewrite(recorded, copied.with_name("rollout_01"), header=header, decisions=decisions, **failure)
    shutil.copytree(copied, copied.with_name("rollout_02"))
    shutil.rmtree(copied / "rollout.zarr" / "body")
    site = report(tmp_path / "my run", tmp_path / "site", videos=False, batch=BatchOptions(workers=1))
    assert [outcome.ok for outcome in site.outcomes] == [False, True, True]
    assert "Not scored (unreadable)" in site.index.read_text() and "vlm-7b" in site.index.read_text()
    for path in files(site):
        assert not re.search(rb"my run|pytest-|" + tmp_path.name.encode(), path.read_bytes()), path


def test_without_a_scene_the_page_is_written_and_the_error_kept(humanclaw, tmp_path):
    rollout = humanclaw / "rollouts" / "flat_ep4_bed"
    site = report(rollout, tmp_path)
    assert isinstance(site.outcomes[0].error, MissingError) and "--no-video" in str(site.outcomes[0].error)
    assert site.runs[0].estimates == metrics(rollout).run.estimates
    page = (page_folder(site) / "index.html").read_text()
    saved = json.loads((rollout / "rollout_00" / "step002_percept_mid_low.json").read_text())
    data = json.loads(re.search(r'application/json">(.*)</script>', page)[1])
    assert "\n".join(data["lines"][line] for line in data["decisions"][2]["attempts"][0]["prompt"]) == saved["prompt"]
    assert "<script>alert" not in page


def test_pages_of_an_earlier_report_are_removed_and_nothing_else(recorded, imported, tmp_path):
    (tmp_path / "episodes" / "notes").mkdir(parents=True)
    report(imported("flat_ep3_toilet").path, tmp_path, videos=False)
    report(recorded.path, tmp_path, videos=False)
    assert sorted(path.name.split("_")[0] for path in (tmp_path / "episodes").iterdir()) == ["home", "notes"]


def test_someone_elses_site_and_shards_are_refused(recorded, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(ClawbackError, match="never replaced"):
        report(recorded.path, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with pytest.raises(UsageError, match="--shard"):
        report(recorded.path, tmp_path / "site", batch=BatchOptions(shard=(0, 2)))


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))))
def test_pillow_reads_our_pngs_back_exactly(pixels):
    Image.open(io.BytesIO(encode_png(pixels))).verify()
    assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/a b/run/x.zarr is not /mnt/y.zarr", "…/x.zarr is not …/y.zarr"),
        ("Cannot read '~/data/a.glb': gone", "Cannot read '…/a.glb': gone"),
        ("model=../../models/vlm, seed=1", "model=…/vlm, seed=1"),
        (r"in C:\Users\me\a.json", "in …/a.json"),
        ("Stop/Stand with org/model at 3 m/s </b>", "Stop/Stand with org/model at 3 m/s </b>"),
    ],
)
def test_pathless(text, expected):
    assert pathless(text) == expected
