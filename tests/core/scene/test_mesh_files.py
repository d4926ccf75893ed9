import contextlib
import json
import os
import struct
import tracemalloc

import numpy as np
import pytest
import trimesh
from gltf_files import SQUARE, SQUARE_UV, Gltf, png
from hypothesis import given, settings
from hypothesis import strategies as st

from clawback.core.errors import ClawbackError
from clawback.core.scene.mesh_files import load_meshes, referenced_files


def triangles(meshes):
    return np.concatenate([mesh.vertices[mesh.faces] for mesh in meshes])


def normals(meshes):
    a, b, c = triangles(meshes).transpose(1, 0, 2)
    return np.cross(b - a, c - a)


def test_every_sample_loads_as_trimesh_reads_it(fixtures):
    paths = sorted((fixtures / "formats/gltf").rglob("*.gl*"))
    assert len(paths) >= 19
    for path in paths:
        meshes = load_meshes(path)
        if path.parent.name != "magnum" and meshes:
            theirs = trimesh.load(path, force="scene", process=False, skip_materials=True).to_mesh()
            assert len(triangles(meshes)) == len(theirs.faces), path
            assert np.allclose(triangles(meshes).mean(axis=(0, 1)), theirs.triangles.mean(axis=(0, 1)), atol=1e-4)
            assert np.isclose(np.linalg.norm(normals(meshes), axis=1).sum() / 2, theirs.area, rtol=1e-4)


def test_a_file_without_nodes_is_all_its_meshes(fixtures):
    (mesh,) = load_meshes(fixtures / "formats/gltf/magnum/mesh-colors.gltf")
    assert mesh.colors.shape == (3, 4) and (mesh.colors[:, 3] == 1).all()
    assert len(load_meshes(fixtures / "formats/gltf/magnum/mesh-primitives-types.gltf")) == 5  # Three are lines.


@pytest.mark.parametrize(("mode", "order"), [(4, [0, 1, 2, 2, 1, 3]), (5, [0, 1, 2, 3]), (6, [0, 1, 3, 2])])
@pytest.mark.parametrize("scale_x", [1, -1])
def test_lists_strips_and_fans_face_the_same_way_even_mirrored(tmp_path, mode, order, scale_x):
    file = Gltf()
    indices = file.accessor(np.array(order, np.uint8))
    file.place(
        {"attributes": {"POSITION": file.accessor(SQUARE)}, "indices": indices, "mode": mode}, scale=[scale_x, 1, 1]
    )
    assert normals(load_meshes(file.write(tmp_path / "a.glb"))).tolist() == [[0, 0, 4]] * 2


def test_node_transforms_compose_from_the_root(tmp_path):
    file = Gltf().square(translation=[1, 0, 0], scale=[2, 2, 2])
    column_major = [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1]  # A quarter turn about Z, then up Z.
    file.json["scenes"][0]["nodes"] = [file.add("nodes", children=[0], matrix=column_major)]
    (mesh,) = load_meshes(file.write(tmp_path / "a.gltf"))
    assert mesh.vertices[0].tolist() == [-2, -1, 5]


def test_instancing_places_every_copy(tmp_path):
    file = Gltf()
    moves = file.accessor(np.array([[0, 0, 1], [0, 0, 2]], np.float32))
    file.square(extensions={"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": moves}}})
    assert [mesh.vertices[0, 2] for mesh in load_meshes(file.write(tmp_path / "a.glb"))] == [1, 2]


@pytest.mark.parametrize("over_zeros", [False, True])
def test_sparse_and_normalised_accessors(tmp_path, over_zeros):
    file = Gltf()
    sparse = {
        "count": 1,
        "indices": {"bufferView": file.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": file.view(np.array([-32768, 0, 16384], np.int16).tobytes())},
    }
    positions = file.accessor((SQUARE * 32767).astype(np.int16), normalized=True, sparse=sparse)
    if over_zeros:
        del file.json["accessors"][positions]["bufferView"]
    colors = file.accessor(np.full((4, 3), 51, np.uint8), normalized=True)
    (mesh,) = load_meshes(file.square(attributes={"POSITION": positions, "COLOR_0": colors}).write(tmp_path / "a.glb"))
    expected = SQUARE * (not over_zeros)
    expected[2] = -1, 0, 0.5
    assert np.allclose(mesh.vertices, expected, atol=1e-4) and np.allclose(mesh.colors, [0.2, 0.2, 0.2, 1])


def test_a_texture_transform_is_applied_to_the_set_that_it_names(tmp_path):
    """The extension's own example, which takes an image's lower left quarter, turned by a right angle."""
    file = Gltf()
    transform = {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5], "texCoord": 1}
    sets = {"TEXCOORD_0": file.accessor(SQUARE_UV * 9), "TEXCOORD_1": file.accessor(SQUARE_UV)}
    file.square(file.material(image=b"never decoded", transform=transform), sets)
    (mesh,) = load_meshes(file.write(tmp_path / "a.glb"))
    assert np.allclose(mesh.uv, [[0, 1], [0.5, 1], [0, 0.5], [0.5, 0.5]], atol=1e-6)


def test_primitives_that_share_their_vertices_get_only_their_own(tmp_path):
    file = Gltf()
    positions = file.accessor(np.arange(300_000 * 3, dtype=np.float32).reshape(-1, 3))
    for first in range(100):
        file.place(
            {"attributes": {"POSITION": positions}, "indices": file.accessor(np.uint32([first + 9, first, 500]))}
        )
    meshes = load_meshes(file.write(tmp_path / "a.glb"))
    assert len(meshes[7].vertices) == 3 and triangles(meshes[7:8])[0, :, 0].tolist() == [48, 21, 1500]


@pytest.mark.parametrize("name", ["a.stl", "a.STL", "text.stl", "a.obj", "a.ply", "a.off"])
def test_other_formats(tmp_path, name):
    kind = "stl_ascii" if name == "text.stl" else name[-3:].lower()
    data = trimesh.creation.box((1, 2, 3)).export(file_type=kind)
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    meshes = load_meshes(tmp_path / name)
    assert np.isclose((triangles(meshes)[:, 0] * normals(meshes)).sum() / 6, 6)
    assert referenced_files(tmp_path / name) == ()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\t").encode(),
        lambda text: text.replace("\nv", "\n  v", 1).encode(),
        lambda text: f"# Küche\n{text}".encode("latin-1"),
    ],
    ids=["bom", "cr", "tabs", "indented", "latin-1"],
)
def test_an_obj_as_people_save_it(tmp_path, save):
    (tmp_path / "a.obj").write_bytes(save("v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 3\n"))
    assert triangles(load_meshes(tmp_path / "a.obj")).tolist() == [[[0, 0, 0], [1, 0, 0], [0, 2, 0]]]


def test_an_empty_obj_is_refused(tmp_path):
    (tmp_path / "a.obj").touch()
    with pytest.raises(ClawbackError, match=r"a\.obj: it holds no triangles"):
        load_meshes(tmp_path / "a.obj")


def test_external_files_are_listed_and_read(tmp_path):
    file, folder = Gltf(), tmp_path / "网格 meshes"
    folder.mkdir()
    file.square(file.material(image=b""))
    file.json |= {"buffers": [{"uri": "my%20data.bin"}], "images": [{"uri": "../shared.png"}]}
    (folder / "my data.bin").write_bytes(file.binary)
    (tmp_path / "shared.png").write_bytes(b"image")
    path = file.write(folder / "a.gltf")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert referenced_files(path) == (folder / "my data.bin", folder / "../shared.png")
    assert load_meshes(path)[0].material.texture.data == b"image"


@pytest.mark.parametrize(
    "uri", ["../data.bin", "a/../../data.bin", "%2e%2e/data.bin", "..\\data.bin", "{}", "file://{}"]
)
def test_a_buffer_outside_the_folder_is_refused(tmp_path, uri):
    file = Gltf().square()
    (tmp_path / "data.bin").write_bytes(file.binary)
    (tmp_path / "meshes").mkdir()
    file.json["buffers"] = [{"uri": uri.format(tmp_path / "data.bin")}]
    for read in (load_meshes, referenced_files):
        with pytest.raises(ClawbackError, match="outside its folder"):
            read(file.write(tmp_path / "meshes/a.gltf"))


def test_a_buffer_that_is_a_pipe_is_refused(tmp_path):
    file = Gltf().square()
    file.json["buffers"] = [{"uri": "pipe"}]
    os.mkfifo(tmp_path / "pipe")
    for read in (load_meshes, referenced_files):
        with pytest.raises(ClawbackError, match="not an ordinary file"):
            read(file.write(tmp_path / "a.gltf"))


def _zeros(document, count, copies=1):
    document["accessors"] = [{"componentType": 5126, "count": count, "type": f"VEC{n}"} for n in (3, 2)]
    document["nodes"], document["scenes"] = [{"mesh": 0}] * copies, []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(extensionsRequired=["KHR_draco_mesh_compression"]), "KHR_draco_mesh_compression"),
        (lambda d: d["nodes"][0].update(children=[0]), "its own ancestor"),
        (lambda d: d.update(nodes=[{"children": [n + 1] * 2} for n in range(60)] + [{"mesh": 0}]), "two parents"),
        (lambda d: d["accessors"][0].update(count=1000), "more than buffer view"),
        (lambda d: d["bufferViews"][0].update(byteLength=1 << 39), "past the end"),
        (lambda d: _zeros(d, 10**11), "limit"),
        (lambda d: _zeros(d, 10**6, copies=1000), "limit"),
        (lambda d: d["nodes"][0].update(scale=[1e300] * 3), "not finite"),
        (lambda d: d["nodes"][0].update(mesh=7), "mesh 7"),
        (lambda d: d["asset"].update(version="1.0"), "asset.version"),
    ],
)
def test_bad_files_are_refused_by_name_before_memory_is_spent(tmp_path, damage, message):
    file = Gltf().square()
    load_meshes(file.write(tmp_path / "good.glb"))
    damage(file.json)
    tracemalloc.start()
    with pytest.raises(ClawbackError, match=f"bad.glb.*{message}"):
        load_meshes(file.write(tmp_path / "bad.glb"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20


def test_an_stl_that_claims_too_much_is_refused(tmp_path):
    (tmp_path / "a.stl").write_bytes(bytes(80) + struct.pack("<I", 4 * 10**9) + bytes(500))
    with pytest.raises(ClawbackError, match="claims 4,000,000,000 triangles"):
        load_meshes(tmp_path / "a.stl")


def _rich():
    file = Gltf()
    material = file.material(
        image=png([[[1, 2, 3]]]), transform={"rotation": 1, "texCoord": 0}, sampler={"wrapS": 33648}
    )
    where = {"bufferView": file.view(bytes([1])), "componentType": 5121}
    colors = file.accessor(SQUARE, sparse={"count": 1, "indices": where, "values": {"bufferView": 0}})
    attributes = {"POSITION": file.accessor(SQUARE), "NORMAL": file.accessor(SQUARE), "COLOR_0": colors}
    indices = file.accessor(np.uint16([0, 1, 2]))
    file.place({"attributes": attributes, "indices": indices, "material": material}, rotation=[0, 1, 0, 0])
    file.json["bufferViews"][2]["byteStride"] = 12
    return file.square(material, scale=[1, 2, 3], children=[])


def _places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _places(child)


def _loads_soundly_or_is_refused(path):
    with contextlib.suppress(ClawbackError):
        referenced_files(path)
        for mesh in load_meshes(path):
            assert np.isfinite(mesh.vertices).all() and 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)
            for values in (mesh.normals, mesh.uv, mesh.colors):
                assert values is None or len(values) == len(mesh.vertices)


ODD = [-1, 0, 1, 2, 3, 5, 6, 10**6, 2**39, 2**70, 1e308, 5120, 5126, None, True, "", "SCALAR", "MAT4", [], [0], {}]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(ODD)), min_size=1, max_size=3))
def test_any_change_to_the_json(tmp_path_factory, changes):
    file = _rich()
    file.json = json.loads(json.dumps(file.json))
    places = list(_places(file.json))
    for index, value in changes:
        parent, key = places[index % len(places)]
        parent[key] = value
    _loads_soundly_or_is_refused(file.write(tmp_path_factory.getbasetemp() / "fuzz.glb"))


@settings(max_examples=150)
@given(st.sampled_from(["glb", "stl", "ply", "obj"]), st.integers(0, 9999), st.binary(max_size=6), st.booleans())
def test_any_change_to_the_bytes(tmp_path_factory, kind, at, patch, cut):
    path = tmp_path_factory.getbasetemp() / f"bytes.{kind}"
    _rich().write(path) if kind == "glb" else trimesh.creation.box().export(path)
    data = path.read_bytes()
    at %= len(data)
    path.write_bytes(data[:at] + patch + (b"" if cut else data[at + len(patch) :]))
    _loads_soundly_or_is_refused(path)
