"""Meshes to a GLB file, with the same bytes on every machine."""

import json
import struct
from collections.abc import Iterable

import numpy as np

from clawback.core.arrays import Array, Floats
from clawback.core.scene.mesh import Material, Mesh, Texture

_COMPONENT_TYPES = {"float32": 5126, "uint16": 5123, "uint32": 5125}
_REPEAT, _LINEAR, _TRILINEAR = 10497, 9729, 9987
_UNLIT = "KHR_materials_unlit"


def encode_glb(meshes: Iterable[Mesh]) -> bytes:
    """One node and one primitive a mesh. Textures must be PNG."""
    document = _Document()
    for mesh in meshes:
        document.add_mesh(mesh)
    return document.encode()


class _Document:
    def __init__(self) -> None:
        self._tables: dict[str, list[object]] = {}
        self._binary = bytearray()
        self._textures: dict[Texture, int] = {}

    def add_mesh(self, mesh: Mesh) -> None:
        uv = mesh.uv if mesh.material.texture else None
        columns = {"POSITION": mesh.vertices, "NORMAL": mesh.normals, "TEXCOORD_0": uv, "COLOR_0": mesh.colors}
        attributes = {name: self._accessor(_snapped(rows)) for name, rows in columns.items() if rows is not None}
        indices = self._accessor(mesh.faces.reshape(-1, 1).astype("<u2" if len(mesh.vertices) < 65535 else "<u4"))
        primitive = {"attributes": attributes, "indices": indices, "material": self._material(mesh.material)}
        self._add("nodes", {"mesh": self._add("meshes", {"primitives": [primitive]})})

    def encode(self) -> bytes:
        document = {
            "asset": {"version": "2.0", "generator": "Clawback"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self._tables["nodes"])))}],
            "buffers": [{"byteLength": len(self._binary)}],
            **self._tables,
        }
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._binary), len(text), b"JSON")
        return head + text + struct.pack("<I4s", len(self._binary), b"BIN\0") + self._binary

    def _add(self, table: str, entry: object) -> int:
        entries = self._tables.setdefault(table, [])
        entries.append(entry)
        return len(entries) - 1

    def _view(self, data: bytes) -> int:
        view = self._add("bufferViews", {"buffer": 0, "byteOffset": len(self._binary), "byteLength": len(data)})
        self._binary += data + bytes(-len(data) % 4)
        return view

    def _accessor(self, rows: Array) -> int:
        accessor = {
            "bufferView": self._view(rows.tobytes()),
            "componentType": _COMPONENT_TYPES[rows.dtype.name],
            "count": len(rows),
            "type": "SCALAR" if rows.shape[1] == 1 else f"VEC{rows.shape[1]}",
            "min": rows.min(axis=0).tolist(),
            "max": rows.max(axis=0).tolist(),
        }
        return self._add("accessors", accessor)

    def _material(self, material: Material) -> int:
        shading: dict[str, object] = {"baseColorFactor": material.base_color, "metallicFactor": 0}
        if material.texture:
            shading["baseColorTexture"] = {"index": self._texture(material.texture)}
        entry = {"pbrMetallicRoughness": shading, "doubleSided": material.double_sided}
        if material.unlit:
            self._tables["extensionsUsed"] = [_UNLIT]
            entry["extensions"] = {_UNLIT: {}}
        return self._add("materials", entry)

    def _texture(self, texture: Texture) -> int:
        if texture not in self._textures:
            self._tables["samplers"] = [
                {"magFilter": _LINEAR, "minFilter": _TRILINEAR, "wrapS": _REPEAT, "wrapT": _REPEAT}
            ]
            image = self._add("images", {"bufferView": self._view(bytes(texture.data)), "mimeType": "image/png"})
            self._textures[texture] = self._add("textures", {"source": image, "sampler": 0})
        return self._textures[texture]


def _snapped(values: Floats) -> Floats:
    """On a grid of 2^-15, which hides the last bits in which maths libraries differ, and the sign of zero."""
    snapped: Floats = (np.round(values * 32768.0) / 32768 + 0.0).astype("<f4")
    return snapped
