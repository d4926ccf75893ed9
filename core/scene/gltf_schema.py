"""The part of glTF 2.0's JSON that geometry and base colour need. Other keys are ignored."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Index = Annotated[int, Field(ge=0, lt=1 << 40)]
Rgba = tuple[float, float, float, float]


class _Object(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False, defer_build=True)


class Buffer(_Object):
    uri: str | None = None


class BufferView(_Object):
    buffer: Index
    byte_offset: Index = 0
    byte_length: Index
    byte_stride: Index = 0


class SparsePart(_Object):
    buffer_view: Index
    byte_offset: Index = 0
    component_type: Literal[5121, 5123, 5125] = 5125


class Sparse(_Object):
    count: Index
    indices: SparsePart
    values: SparsePart


class Accessor(_Object):
    buffer_view: Index | None = None
    byte_offset: Index = 0
    component_type: int
    normalized: bool = False
    count: Index
    type: str
    sparse: Sparse | None = None


class Primitive(_Object):
    attributes: dict[str, Index] = {}
    indices: Index | None = None
    material: Index | None = None
    mode: Literal[0, 1, 2, 3, 4, 5, 6] = 4


class Mesh(_Object):
    primitives: list[Primitive] = []


class Instancing(_Object):
    attributes: dict[str, Index] = {}


class NodeExtensions(_Object):
    instancing: Instancing | None = Field(None, alias="EXT_mesh_gpu_instancing")


class Node(_Object):
    children: list[Index] = []
    mesh: Index | None = None
    matrix: Annotated[list[float], Field(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rotation: Rgba = (0.0, 0.0, 0.0, 1.0)
    scale: tuple[float, float, float] = (1.0, 1.0, 1.0)
    extensions: NodeExtensions | None = None


class Scene(_Object):
    nodes: list[Index] = []


class Image(_Object):
    uri: str | None = None
    buffer_view: Index | None = None


class Sampler(_Object):
    mag_filter: int = 9729
    wrap_s: Literal[10497, 33071, 33648] = 10497
    wrap_t: Literal[10497, 33071, 33648] = 10497


class ImageSource(_Object):
    source: Index | None = None


class Texture(ImageSource):
    sampler: Index | None = None
    extensions: dict[str, ImageSource] = {}


class TextureTransform(_Object):
    offset: tuple[float, float] = (0.0, 0.0)
    rotation: float = 0.0
    scale: tuple[float, float] = (1.0, 1.0)
    tex_coord: Index | None = None


class TextureInfoExtensions(_Object):
    transform: TextureTransform | None = Field(None, alias="KHR_texture_transform")


class TextureInfo(_Object):
    index: Index
    tex_coord: Index = 0
    extensions: TextureInfoExtensions | None = None


class MetallicRoughness(_Object):
    base_color_factor: Rgba = (1.0, 1.0, 1.0, 1.0)
    base_color_texture: TextureInfo | None = None


class SpecularGlossiness(_Object):
    diffuse_factor: Rgba = (1.0, 1.0, 1.0, 1.0)
    diffuse_texture: TextureInfo | None = None


class MaterialExtensions(_Object):
    unlit: dict[str, object] | None = Field(None, alias="KHR_materials_unlit")
    specular_glossiness: SpecularGlossiness | None = Field(None, alias="KHR_materials_pbrSpecularGlossiness")


class Material(_Object):
    pbr_metallic_roughness: MetallicRoughness | None = None
    alpha_mode: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: float = 0.5
    double_sided: bool = False
    extensions: MaterialExtensions | None = None


class Asset(_Object):
    version: str = Field(pattern=r"^2\.")


class References(_Object):
    buffers: list[Buffer] = []
    images: list[Image] = []


class Document(References):
    asset: Asset
    extensions_required: list[str] = []
    scene: Index = 0
    scenes: list[Scene] = []
    nodes: list[Node] = []
    meshes: list[Mesh] = []
    accessors: list[Accessor] = []
    buffer_views: list[BufferView] = []
    materials: list[Material] = []
    textures: list[Texture] = []
    samplers: list[Sampler] = []
