"""`CLAWBACK_FUZZ=5000 pytest tests/fuzz` searches for longer, from new seeds."""

import hashlib
import io
import json
import os
import re
import shutil
import struct
import zipfile

import numpy as np
import pytest
from crash.episode import record
from crash.test_store_damage import read_everything
from fuzz.mutations import changed_bytes, changed_json, read_or_refused
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clawback.core.files import read_npz
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.urdf import load_urdf
from clawback.core.store import Recording
from clawback.jobs.inputs.archive import write_pack
from clawback.jobs.inputs.sources import find_sources, output_folder

EXAMPLES = int(os.environ.get("CLAWBACK_FUZZ", 0))
fuzz = settings(max_examples=EXAMPLES or 100, derandomize=not EXAMPLES, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("fuzz"))


def signed(marker):
    """A marker whose own digest is right, as a forged one's would be."""
    if isinstance(marker.get("attributes"), dict):
        marker["attributes"]["content_digest"] = "0" * 64
    data = json.dumps(marker).encode()
    return data.replace(b"0" * 64, hashlib.sha256(data).hexdigest().encode(), 1)


def test_a_forged_commit_marker(recording, tmp_path):
    store = shutil.copytree(recording.path, tmp_path / "rollout.zarr")
    marker = json.loads((store / "zarr.json").read_text())
    (store / "zarr.json").write_bytes(signed(marker))
    Recording(store).check()

    @fuzz
    @given(changed_json(marker))
    def check(forged):
        (store / "zarr.json").write_bytes(signed(forged))
        with read_or_refused():
            read_everything(Recording(store))
        with read_or_refused():
            Recording(store).check()

    check()


def test_a_damaged_pack_gives_the_same_values_or_none(recording, tmp_path):
    write_pack(path := tmp_path / "rollout.zarr.zip", recording, None)
    truth = read_everything(recording)

    @fuzz
    @given(changed_bytes(path.read_bytes()))
    def check(data):
        path.write_bytes(data)
        with read_or_refused():
            assert read_everything(Recording(find_sources(tmp_path)[0].path)) == truth

    check()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(member, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        archive.writestr("transl.npy", member)
    return file.getvalue()


ARRAY = npy(np.arange(6, dtype=np.float32).reshape(2, 3))
HEADER = {"descr": "<f4", "fortran_order": False, "shape": [2, 3]}


def with_header(header):
    text = repr(
        {key: tuple(value) if key == "shape" and isinstance(value, list) else value for key, value in header.items()}
    )
    return npz(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text.encode())) + text.encode() + bytes(24))


@fuzz
@given(
    st.sampled_from([zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]).flatmap(
        lambda how: changed_bytes(npz(ARRAY, how))
    )
    | changed_bytes(ARRAY).map(npz)
    | changed_json(HEADER).map(with_header)
)
def test_a_damaged_npz(data):
    with read_or_refused():
        assert all(array.nbytes <= len(ARRAY) + 24 for array in read_npz(io.BytesIO(data), "poses.npz").values())


URDF = """<?xml version="1.0" encoding="utf-8"?><robot name="r">
<link name="a"><inertial><origin xyz="0 0 1"/><mass value="2"/><inertia ixx="1" iyy="1" izz="1"/></inertial>
<collision><origin xyz="0 0 0" rpy="0 1 0"/><geometry><box size="1 1 1"/></geometry></collision></link>
<link name="b"><visual><geometry><mesh filename="package://r/mesh.stl" scale="1 1 1"/></geometry></visual>
<collision><geometry><cylinder radius="1" length="2"/></geometry></collision></link>
<joint name="j" type="revolute"><parent link="a"/><child link="b"/><origin xyz="1 0 0"/><axis xyz="0 1 0"/></joint>
</robot>"""
STL = bytes(80) + struct.pack("<I12fH", 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0)
ATTRIBUTES = ["", "a", "b", "0", "-1", "nan", "1e308", "0 0 0", "-1 -1 -1", "1e308 1e308 1e308", "x" * 5000, "utf-32"]


@st.composite
def changed_attribute(draw):
    start, end = draw(st.sampled_from([match.span(1) for match in re.finditer('="([^"]*)"', URDF)]))
    value = draw(st.sampled_from([*ATTRIBUTES, "package://" + "x" * 5000, "package://r/" + "x" * 5000]))
    return (URDF[:start] + value + URDF[end:]).encode()


@fuzz
@given(changed_bytes(URDF.encode()) | changed_attribute())
def test_a_damaged_urdf(tmp_path, data):
    (tmp_path / "mesh.stl").write_bytes(STL)
    (tmp_path / "robot.urdf").write_bytes(data)
    with read_or_refused():
        for link in load_urdf(tmp_path / "robot.urdf").links.values():
            for shape in link.visuals + link.collisions:
                assert all(np.isfinite(mesh.vertices).all() for mesh in shape.meshes())


PLACED = {"translation": [1, 0, 2], "rotation": [1, 0, 0, 0], "non_uniform_scale": [1, 2, 1], "motion_type": "DYNAMIC"}
ASSET = {"render_asset": "mesh.stl", "collision_asset": "mesh.stl", "up": [0, 1, 0], "front": [0, 0, -1]}
SCENE = {
    "d.scene_dataset_config.json": {
        key: {"paths": {".json": ["."]}} for key in ("stages", "objects", "scene_instances")
    },
    "room.scene_instance.json": {
        "translation_origin": "asset_local",
        "stage_instance": {"template_name": "walls"},
        "object_instances": [{"template_name": "cup", **PLACED}],
    },
    "walls.stage_config.json": {**ASSET, "margin": 0.02},
    "cup.object_config.json": {**ASSET, "scale": [1, 1, 1], "mass": 1, "friction_coefficient": 0.5},
}


def test_a_damaged_scene(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWBACK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "mesh.stl").write_bytes(STL)

    def load(files):
        for name in SCENE:
            (tmp_path / name).write_text(json.dumps(files.get(name)))
        return load_scene(tmp_path / "d.scene_dataset_config.json", "room")

    assert load(SCENE).dynamic == (1,)

    @fuzz
    @given(changed_json(SCENE))
    def check(files):
        with read_or_refused():
            assert all(np.isfinite(instance.world_from_asset).all() for instance in load(files).instances)

    check()


def test_a_damaged_manifest_never_leads_outside_the_output(tmp_path):
    (tmp_path / "r").mkdir()
    (tmp_path / "r" / "metrics.json").touch()
    row = {"episode_key": "key", "rollout_dir": "r", "trajectory_path": "r/metrics.json"}
    line = (json.dumps(row) + "\n").encode()

    @fuzz
    @given(changed_bytes(line) | changed_json(row).map(lambda changed: json.dumps(changed).encode()))
    def check(data):
        (tmp_path / "list.jsonl").write_bytes(data)
        with read_or_refused():
            for source in find_sources(tmp_path / "list.jsonl"):
                assert tmp_path / "out" in output_folder(source, tmp_path / "out").resolve().parents

    check()
