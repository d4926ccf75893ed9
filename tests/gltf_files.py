"""Small glTF files, written by hand."""

import base64
import io
import json
import struct

import numpy as np
from PIL import Image

_TYPES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
SQUARE = np.array([[-1, 1, 0], [-1, -1, 0], [1, 1, 0], [1, -1, 0]], np.float32)  # A strip that faces +Z.
SQUARE_UV = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)


def png(pixels):
    Image.fromarray(np.array(pixels, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


class Gltf:
    def __init__(self):
        self.binary, self.json = b"", {"asset": {"version": "2.0"}, "scenes": [{"nodes": []}]}

    def add(self, kind, **keys):
        self.json.setdefault(kind, []).append(keys)
        return len(self.json[kind]) - 1

    def view(self, data):
        start, self.binary = len(self.binary), self.binary + data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data))

    def accessor(self, values, **keys):
        kind = "SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}"
        view, component = self.view(values.tobytes()), _TYPES[values.dtype.name]
        return self.add("accessors", bufferView=view, componentType=component, count=len(values), type=kind, **keys)

    def material(self, color=(1, 1, 1, 1), image=None, extension=None, transform=None, sampler=None, **keys):
        """Unlit, so that pixels have the colours given."""
        base = {"baseColorFactor": color}
        if image is not None:
            source = {"source": self.add("images", bufferView=self.view(image))}
            texture = {"extensions": {extension: source}} if extension else source
            index = self.add("textures", sampler=self.add("samplers", **sampler or {}), **texture)
            extensions = {"KHR_texture_transform": transform} if transform else {}
            base["baseColorTexture"] = {"index": index, "extensions": extensions}
            if extension:
                self.json["extensionsRequired"] = [extension]
        return self.add("materials", pbrMetallicRoughness=base, extensions={"KHR_materials_unlit": {}}, **keys)

    def square(self, material=None, attributes=None, **node):
        attributes = {"POSITION": self.accessor(SQUARE), "TEXCOORD_0": self.accessor(SQUARE_UV), **(attributes or {})}
        return self.place({"attributes": attributes, "mode": 5, "material": material}, **node)

    def place(self, primitive, **node):
        self.json["scenes"][0]["nodes"].append(
            self.add("nodes", mesh=self.add("meshes", primitives=[primitive]), **node)
        )
        return self

    def write(self, path):
        buffer = {"byteLength": len(self.binary)}
        if path.suffix == ".gltf":
            buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        text = json.dumps({"buffers": [buffer], **self.json}).encode()
        if path.suffix == ".glb":
            text += b" " * (-len(text) % 4)
            chunks = struct.pack("<I4s", len(text), b"JSON") + text
            chunks += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
        path.write_bytes(text)
        return path
