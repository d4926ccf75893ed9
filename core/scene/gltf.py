"""glTF 2.0 scenes as meshes. Points and lines have no surface and are left out; skins and morphs stay at rest."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats, Ints
from clawback.core.errors import ClawbackError
from clawback.core.scene import gltf_schema as schema
from clawback.core.scene.gltf_file import GltfFile, invalid
from clawback.core.scene.mesh import MAX_TRIANGLES, Material, Mesh, Texture, Wrap

MAX_PRIMITIVES = 100_000

_IMAGE_EXTENSIONS = ("KHR_texture_basisu", "GOOGLE_texture_basis", "EXT_texture_webp")
EXTENSIONS = frozenset(
    {
        *_IMAGE_EXTENSIONS,
        "EXT_mesh_gpu_instancing",
        "KHR_materials_pbrSpecularGlossiness",
        "KHR_materials_unlit",
        "KHR_mesh_quantization",
        "KHR_texture_transform",
    }
)
_WRAPS: dict[int, Wrap] = {10497: "repeat", 33071: "clamp", 33648: "mirror"}
_TRIANGLES, _STRIP = 4, 5


def load_gltf(path: Path) -> tuple[Mesh, ...]:
    file = GltfFile(path)
    if lacking := sorted(set(file.document.extensions_required) - EXTENSIONS):
        raise ClawbackError(
            f"{path} requires the glTF extension {', '.join(map(repr, lacking[:5]))}, which Clawback does not read. "
            "Export the mesh without it."
        )
    placements = _within_limits(file, _placements(file))

    @functools.cache
    def primitives(index: int) -> list[Mesh]:
        return [mesh for item in file.document.meshes[index].primitives if (mesh := _primitive(file, item))]

    identity = np.eye(4)
    meshes = []
    for index, transform in placements:
        if not np.isfinite(transform).all():
            raise invalid(path, "a node's transform is not finite")
        unmoved = np.array_equal(transform, identity)
        meshes += [mesh if unmoved else mesh.transformed(transform) for mesh in primitives(index)]
    return tuple(meshes)


def _placements(file: GltfFile) -> Iterator[tuple[int, Floats]]:
    """Each mesh index with its transform. A file without nodes is a library, whose meshes all count."""
    document = file.document
    if not document.nodes:
        yield from ((index, np.eye(4)) for index in range(len(document.meshes)))
        return
    if document.scenes:
        roots = file.item(document.scenes, document.scene, "scene").nodes
    else:
        children = {child for node in document.nodes for child in node.children}
        roots = [index for index in range(len(document.nodes)) if index not in children] or [0]
    pending: list[tuple[int, Floats]] = [(root, np.eye(4)) for root in reversed(roots)]
    seen = set()
    while pending:
        index, parent = pending.pop()
        if index in seen:
            raise invalid(file.path, f"node {index} is its own ancestor, or has two parents")
        seen.add(index)
        node = file.item(document.nodes, index, "node")
        transform = parent @ _local(node)
        pending += [(child, transform) for child in reversed(node.children)]
        if node.mesh is not None:
            yield from ((node.mesh, transform @ copy) for copy in _copies(file, node))


def _local(node: schema.Node) -> Floats:
    if node.matrix:
        return np.reshape(node.matrix, (4, 4)).T
    return _compose(np.array(node.translation), np.array(node.rotation), np.array(node.scale))


def _compose(translation: Floats, rotation_xyzw: Floats, scale: Floats) -> Floats:
    length = np.linalg.norm(rotation_xyzw)
    unit = rotation_xyzw / length if length else np.array(quaternion.IDENTITY)
    return np.asarray(quaternion.to_transform(translation, unit) * np.append(scale, 1.0))


def _copies(file: GltfFile, node: schema.Node) -> Iterator[Floats]:
    attributes = node.extensions.instancing.attributes if node.extensions and node.extensions.instancing else {}
    defaults = {"TRANSLATION": np.zeros(3), "ROTATION": quaternion.IDENTITY, "SCALE": np.ones(3)}
    given = {name: file.floats(attributes[name], (len(defaults[name]),)) for name in defaults if name in attributes}
    if not given:
        yield np.eye(4)
    for row in range(min(map(len, given.values()), default=0)):
        yield _compose(*(given[name][row] if name in given else value for name, value in defaults.items()))


def _within_limits(file: GltfFile, placements: Iterator[tuple[int, Floats]]) -> list[tuple[int, Floats]]:
    """Count from the JSON what the placements would take, before any of it is allocated."""
    accessors = file.document.accessors
    kept, primitives, vertices, triangles = [], 0, 0, 0
    for index, transform in placements:
        parts = file.item(file.document.meshes, index, "mesh").primitives
        primitives += max(len(parts), 1)
        for part in parts:
            points = _count(file, part.attributes.get("POSITION"))
            corners = points if part.indices is None else _count(file, part.indices)
            faces = corners // (3 if part.mode == _TRIANGLES else 1)
            sparse = any(file.item(accessors, each, "accessor").sparse for each in part.attributes.values())
            vertices += points if sparse else min(points, 3 * faces)
            triangles += faces
        if max(vertices, triangles) > MAX_TRIANGLES or primitives > MAX_PRIMITIVES:
            raise ClawbackError(
                f"{file.path} holds more than the limit of {MAX_TRIANGLES:,} triangles or vertices, or of "
                f"{MAX_PRIMITIVES:,} primitives. Simplify the mesh, or split it into several objects."
            )
        kept.append((index, transform))
    return kept


def _count(file: GltfFile, accessor: int | None) -> int:
    return 0 if accessor is None else file.item(file.document.accessors, accessor, "accessor").count


def _primitive(file: GltfFile, primitive: schema.Primitive) -> Mesh | None:
    if primitive.mode < _TRIANGLES or "POSITION" not in primitive.attributes:
        return None
    count = _count(file, primitive.attributes["POSITION"])
    faces = _faces(file, primitive, count)
    if not len(faces):
        return None
    rows: Ints | slice = slice(None)
    if faces.size < count:  # Primitives may share one long list of vertices.
        rows, renumbered = np.unique(faces, return_inverse=True)
        faces = renumbered.reshape(-1, 3).astype(np.int32)
    vertices = file.floats(primitive.attributes["POSITION"], (3,), rows)

    def attribute(name: str, *widths: int) -> Floats | None:
        if name not in primitive.attributes:
            return None
        if (found := _count(file, primitive.attributes[name])) != count:
            raise invalid(file.path, f"a primitive has {count} positions but {found} of {name}")
        values = file.floats(primitive.attributes[name], widths, rows)
        return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)

    material, info = (Material(), None) if primitive.material is None else _material(file, primitive.material)
    transform = info.extensions.transform if info and info.extensions else None
    channel = transform.tex_coord if transform and transform.tex_coord is not None else info.tex_coord if info else 0
    uv = attribute(f"TEXCOORD_{channel}", 2)
    if uv is not None and transform:
        uv = _transform_uv(uv, transform)
    colors = attribute("COLOR_0", 3, 4)
    if colors is not None and colors.shape[1] == 3:
        colors = np.pad(colors, ((0, 0), (0, 1)), constant_values=1)
    return Mesh(vertices, faces, attribute("NORMAL", 3), uv, material, colors)


def _faces(file: GltfFile, primitive: schema.Primitive, vertex_count: int) -> Ints:
    stored = np.arange(vertex_count) if primitive.indices is None else file.array(primitive.indices, (1,))[:, 0]
    if stored.dtype.kind == "f" or (len(stored) and not 0 <= stored.min() <= stored.max() < vertex_count):
        raise invalid(file.path, f"a primitive's indices do not fit its {vertex_count} vertices")
    indices = stored.astype(np.int32)
    if primitive.mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    faces = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=1)
    if primitive.mode == _STRIP:
        faces[1::2] = faces[1::2, [0, 2, 1]]
    else:
        faces[:, 0] = indices[:1]
    return faces


def _transform_uv(uv: Floats, transform: schema.TextureTransform) -> Floats:
    cos, sin = math.cos(transform.rotation), math.sin(transform.rotation)
    return np.asarray((uv * transform.scale) @ np.array([[cos, -sin], [sin, cos]]) + transform.offset, np.float32)


def _material(file: GltfFile, index: int) -> tuple[Material, schema.TextureInfo | None]:
    source = file.item(file.document.materials, index, "material")
    color, info = Material.base_color, None
    if source.extensions and (glossy := source.extensions.specular_glossiness):
        color, info = glossy.diffuse_factor, glossy.diffuse_texture
    elif metallic := source.pbr_metallic_roughness:
        color, info = metallic.base_color_factor, metallic.base_color_texture
    unlit = bool(source.extensions and source.extensions.unlit is not None)
    texture = _texture(file, info.index) if info else None
    return Material(color, texture, source.double_sided, source.alpha_mode, source.alpha_cutoff, unlit), info


def _texture(file: GltfFile, index: int) -> Texture:
    texture = file.item(file.document.textures, index, "texture")
    choices = [texture, *(texture.extensions[name] for name in _IMAGE_EXTENSIONS if name in texture.extensions)]
    source = next((choice.source for choice in choices if choice.source is not None), None)
    if source is None:
        raise invalid(file.path, f"texture {index} has no image that we can read, only {sorted(texture.extensions)}")
    if texture.sampler is None:
        return Texture(file.image(source))
    sampler = file.item(file.document.samplers, texture.sampler, "sampler")
    return Texture(file.image(source), (_WRAPS[sampler.wrap_s], _WRAPS[sampler.wrap_t]), sampler.mag_filter == 9728)
