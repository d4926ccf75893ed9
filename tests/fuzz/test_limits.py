"""Files that claim absurd sizes, point outside their folder or hold pickles, read under a 2 GB memory cap."""

import base64
import json
import os
import pickle
import shutil
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from crash.episode import record
from fuzz.test_readers import ARRAY, HEADER, npz, signed, with_header

from clawback.jobs.inputs.archive import write_pack

READ_EACH = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from pathlib import Path
from clawback.core.errors import ClawbackError
from clawback.core.files import read_npz
from clawback.core.scene.mesh_files import load_meshes
from clawback.core.scene.urdf import load_urdf
from clawback.core.store import Recording
from clawback.jobs.inputs.archive import packed_assets
from clawback.jobs.inputs.sources import read_manifest

def store(path):
    Recording(path).poses(), Recording(path).check(), packed_assets(Recording(path))

readers = {".npz": read_npz, ".stl": load_meshes, ".gltf": load_meshes, ".urdf": load_urdf, ".jsonl": read_manifest}
results = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        readers.get(path.suffix, store)(path)
        results[path.name] = "accepted"
    except ClawbackError as error:
        results[path.name] = f"refused: {error}"
    except Exception as error:
        results[path.name] = repr(error)
print(json.dumps(results))
"""


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def claim(path, name, size):
    """Make a zip's directory say that a member unpacks to `size` bytes."""
    with zipfile.ZipFile(path, "a") as archive:
        archive.getinfo(name).file_size = size
        archive.writestr("padding", "")


def forged(path, recording, change):
    marker = json.loads((shutil.copytree(recording.path, path) / "zarr.json").read_text())
    change(marker["consolidated_metadata"]["metadata"])
    (path / "zarr.json").write_bytes(signed(marker))


def packed(path, recording, members=(), method=zipfile.ZIP_STORED):
    write_pack(path, recording, None)
    with zipfile.ZipFile(path, "a", method) as archive:
        for name, text in dict(members).items():
            archive.writestr(name, text)
    return path


def gltf(count, uri):
    return json.dumps(
        {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": count, "type": "VEC3"}],
            "bufferViews": [{"buffer": 0, "byteLength": 12 * count}],
            "buffers": [{"uri": uri, "byteLength": 12 * count}],
        }
    )


def write_stores(folder, recording):
    def set_shape(*shape):
        return lambda nodes: nodes["body/root_position"].update(shape=shape)

    forged(folder / "many-rows.zarr", recording, set_shape(2**39, 3))
    forged(folder / "wide-rows.zarr", recording, set_shape(30, 2**39))
    forged(folder / "escaping-array.zarr", recording, lambda nodes: nodes.update({"../x": nodes["command/step"]}))
    chunk = shutil.copytree(recording.path, folder / "huge-chunk.zarr") / "body/root_position/c/0/0"
    os.truncate(chunk, 3 << 30)
    claim(packed(folder / "huge-chunk.zip", recording), "body/root_position/c/0/0", 1 << 40)
    index = {"assets/index.json": json.dumps({"scene_dataset_config": "../../x.json", "agent_asset": "x"})}
    claim(packed(folder / "huge-asset.zip", recording, index), "assets/index.json", 1 << 40)
    packed(folder / "escaping-index.zip", recording, index)
    packed(folder / "escaping-member.zip", recording, index | {"assets/../../escaped": "x"})
    packed(folder / "bzip2-asset.zip", recording, index, zipfile.ZIP_BZIP2)
    with zipfile.ZipFile(folder / "bzip2-store.zip", "w", zipfile.ZIP_BZIP2) as archive:
        for file in recording.path.rglob("*"):
            archive.write(file, file.relative_to(recording.path))


def write_other_files(folder, outside):
    (folder / "huge-shape.npz").write_bytes(with_header(HEADER | {"shape": [2**40, 3]}))
    (folder / "huge-member.npz").write_bytes(npz(ARRAY))
    claim(folder / "huge-member.npz", "transl.npy", 1 << 40)
    (folder / "bzip2.npz").write_bytes(npz(ARRAY, zipfile.ZIP_BZIP2))
    np.savez(folder / "object-array.npz", transl=np.array([Trap(outside / "unpickled")], object))
    (folder / "pickle.npz").write_bytes(pickle.dumps(Trap(outside / "unpickled")))
    (folder / "huge-count.stl").write_bytes(bytes(80) + struct.pack("<I", 2**32 - 1) + bytes(50))
    (folder / "huge-count.gltf").write_text(gltf(2**31, "data:;base64," + base64.b64encode(bytes(36)).decode()))
    (outside / "private.bin").write_bytes(np.eye(3, dtype=np.float32).tobytes())
    (folder / "escaping-buffer.gltf").write_text(gltf(3, str(outside / "private.bin")))
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (folder / "entities.urdf").write_text(
        f'<!DOCTYPE r [<!ENTITY e0 "ha">{entities}]><robot><link name="&e10;"/></robot>'
    )
    (folder / "huge.jsonl").touch()
    os.truncate(folder / "huge.jsonl", 3 << 30)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    outside = tmp_path_factory.mktemp("limits")
    (folder := outside / "files").mkdir()
    write_stores(folder, record(outside / "rollout"))
    write_other_files(folder, outside)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "CLAWBACK_CACHE": str(outside / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", READ_EACH, folder], env=environment, timeout=120)
    shutil.rmtree(folder)
    assert not [*outside.rglob("unpickled"), *outside.rglob("escaped")]
    return json.loads(printed)


def test_each_is_refused_by_name(results):
    assert len(results) == 20
    assert {name: text for name, text in results.items() if not text.startswith("refused") or name not in text} == {}
    assert all("outside" in results[name] for name in ("escaping-index.zip", "escaping-member.zip"))
    assert all("limit" in results[name] for name in ("huge-asset.zip", "huge-chunk.zip", "huge-member.npz"))
