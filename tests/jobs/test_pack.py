import os
import shutil
import zipfile

import numpy as np
import pytest
import zarr
from crash.episode import record

from clawback.core.cache import cache_root
from clawback.core.errors import CorruptError, MissingError
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import Recording
from clawback.jobs.inputs.sources import find_sources, open_assets
from clawback.jobs.pack import pack


def test_a_pack_is_the_store_and_no_stray_file_and_stock_zarr_reads_it(tmp_path):
    recording = record(tmp_path / "run")
    expected = {str(path.relative_to(recording.path)) for path in recording.path.rglob("*") if path.is_file()}
    (recording.path / "my-key.txt").write_text("secret")
    path = pack(tmp_path / "run")[0].unwrap().path
    assert path == tmp_path / "run/rollout.zarr.zip"
    assert set(zipfile.ZipFile(path).namelist()) == expected
    assert Recording(path).content_digest == recording.content_digest
    with zarr.storage.ZipStore(path) as store:
        assert np.array_equal(zarr.open_group(store, mode="r")["body/root_position"], recording.poses().root_position)
    assert pack(path, tmp_path / "again.zip")[0].unwrap().path.read_bytes() == path.read_bytes()


def test_a_damaged_store_is_not_packed_and_another_file_is_not_replaced(tmp_path):
    recording, target = record(tmp_path / "run"), tmp_path / "mine.zip"
    target.write_text("something else")
    assert "--force" in str(pack(recording.path, target)[0].error)
    assert target.read_text() == "something else"
    assert pack(recording.path, target, force=True)[0].ok
    next(recording.path.glob("images/ego/c/1/*/*/*")).unlink()
    assert isinstance(pack(recording.path, tmp_path / "out")[0].error, CorruptError)
    assert not (tmp_path / "out").exists()


def test_a_pack_with_assets_needs_nothing_else(tmp_path, humanclaw, cli, monkeypatch):
    monkeypatch.setenv("CLAWBACK_CACHE", str(tmp_path / "cache"))
    homes = shutil.copytree(humanclaw / "homes", tmp_path / "gone/homes", copy_function=os.symlink)
    body = shutil.copytree(humanclaw / "body", tmp_path / "gone/body")
    rollout = humanclaw / "rollouts/flat_ep1_tv"
    flags = ["--scene-dataset-config", homes, "--agent-asset", body, "--episodes-dir", humanclaw / "episodes"]
    assert cli("replay", rollout, "--engine", "mujoco", "-o", tmp_path / "run", *flags).returncode == 0
    with_assets = pack(tmp_path / "run", tmp_path / "with.zip", with_assets=True)[0].unwrap().path
    without = pack(tmp_path / "run", tmp_path / "without.zip")[0].unwrap().path
    (tmp_path / "gone").rename(tmp_path / "moved")
    assert not any("house" in name or ".." in name for name in zipfile.ZipFile(with_assets).namelist())
    with pytest.raises(MissingError):
        open_assets(find_sources(without)[0], Recording(without), AssetOptions())
    next(cache_root().glob("pack-*/assets/body/*.urdf")).write_text("damaged in the cache")
    result = cli("verify", with_assets)
    assert (result.returncode, result.stdout.split()[0]) == (0, "exact")
    assert cli("report", with_assets, "--no-video", "-o", tmp_path / "site").returncode == 0
    assert "exact: All 525 frames" in next(tmp_path.glob("site/episodes/*/index.html")).read_text()
