"""Models and frame buffers on the device. Everything here needs the context to be current."""

import bisect
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import moderngl
import numpy as np

from clawback.core.arrays import Array, Pixels
from clawback.render.context import is_software, wait_for_device
from clawback.render.model import Model
from clawback.render.prepare import WRAPS, Surface
from clawback.render.shaders import Variant, program

_SOLID_ALPHA = 0.98  # Above this, a blended surface hides what is behind it.
_ATTRIBUTES = (("position", "3f4", "12x"), ("uv", "2f4", "8x"), ("normal", "4f1", "4x"), ("color", "4f1", "4x"))


@dataclass(frozen=True, eq=False)
class Pass:
    """One way of drawing one of a model's surfaces."""

    array: moderngl.VertexArray
    placement: moderngl.Uniform
    cutoff: moderngl.Uniform | None
    cutoff_value: float
    sampler: moderngl.Sampler | None
    double_sided: bool


Draw = tuple[Pass, int, int]  # With the first index and the index count.


@dataclass(frozen=True)
class Detail:
    plain: list[Draw]
    textured: list[Draw]
    blended: list[Draw]


class Item(NamedTuple):
    detail: Detail
    placement: Array  # The shader's uniform of that name.
    mirrored: bool
    distance_m: float


class Piece:
    def __init__(self) -> None:
        self.errors: list[float] = []
        self.details: list[Detail] = []

    def within(self, error: float) -> Detail:
        """The coarsest level that strays by less than `error`."""
        return self.details[max(bisect.bisect_left(self.errors, error) - 1, 0)]


class GpuModel:
    def __init__(self, context: moderngl.Context, model: Model, images: Sequence[Pixels], draft: bool) -> None:
        """With `draft`, a software rasteriser reads one mipmap level instead of blending two, which costs it dearly."""
        self._context = context
        self._minify = (
            moderngl.LINEAR_MIPMAP_NEAREST if draft and is_software(context) else moderngl.LINEAR_MIPMAP_LINEAR
        )
        self._vertices, self._indices = context.buffer(model.vertices.view(np.uint8)), context.buffer(model.indices)
        self._owned: list[moderngl.Buffer | moderngl.Texture | moderngl.Sampler | moderngl.VertexArray] = []
        self._owned += [self._vertices, self._indices]
        self.bytes = model.vertices.nbytes + model.indices.nbytes + sum(image.nbytes * 4 // 3 for image in images)

        texture = functools.cache(lambda index, wrap_u, wrap_v: self._texture(images[index], wrap_u, wrap_v))
        tinted = model.vertices["color"][:, 3].min() < 255
        passes = {}
        for index in np.unique(model.draws[:, 1]).tolist():
            row = model.surfaces[index].tolist()
            surface = Surface._make([*map(int, row[:-1]), row[-1]])
            sampler, see_through = None, tinted
            if surface.image >= 0:
                sampler = self._sampler(texture(surface.image, surface.wrap_u, surface.wrap_v), surface)
                see_through |= (surface.blended or surface.cutoff > 0) and images[surface.image][..., 3].min() < 255
            passes[index] = self._passes(surface, sampler, see_through or surface.cutoff > 1)

        details = [Detail([], [], []) for _ in model.levels]
        for level, index, first, count in model.draws.tolist():
            solid, blended = passes[index]
            (details[level].textured if solid.sampler else details[level].plain).append((solid, first, count))
            if blended:
                details[level].blended.append((blended, first, count))
        self.pieces = [Piece() for _ in model.boxes]
        for (piece, error), detail in zip(model.levels.tolist(), details, strict=True):
            self.pieces[int(piece)].errors.append(error)
            self.pieces[int(piece)].details.append(detail)

    def release(self) -> None:
        for resource in reversed(self._owned):
            resource.release()

    def _texture(self, image: Pixels, wrap_u: int, wrap_v: int) -> moderngl.Texture:
        """moderngl has no mirrored repeat, so such an image is doubled, and its coordinates were halved to match."""
        for axis, wrap in ((1, wrap_u), (0, wrap_v)):
            if WRAPS[wrap] == "mirror":
                image = np.concatenate([image, np.flip(image, axis)], axis)
        texture = self._context.texture((image.shape[1], image.shape[0]), 4, np.ascontiguousarray(image))
        texture.build_mipmaps()
        self._owned.append(texture)
        return texture

    def _sampler(self, texture: moderngl.Texture, surface: Surface) -> moderngl.Sampler:
        sampler = self._context.sampler(
            repeat_x=WRAPS[surface.wrap_u] != "clamp",
            repeat_y=WRAPS[surface.wrap_v] != "clamp",
            filter=(self._minify, moderngl.NEAREST if surface.nearest else moderngl.LINEAR),
            compare_func="",
            texture=texture,
        )
        self._owned.append(sampler)
        return sampler

    def _passes(
        self, surface: Surface, sampler: moderngl.Sampler | None, see_through: bool
    ) -> tuple[Pass, Pass | None]:
        """A blended surface is drawn twice: its solid texels with the opaque things, and the rest afterwards."""
        if not see_through:
            return self._pass(surface, sampler, 0.0, blended=False), None
        solid = self._pass(surface, sampler, _SOLID_ALPHA if surface.blended else surface.cutoff, blended=False)
        return solid, self._pass(surface, sampler, 0.0, blended=True) if surface.blended else None

    def _pass(self, surface: Surface, sampler: moderngl.Sampler | None, cutoff: float, blended: bool) -> Pass:
        variant = Variant(sampler is not None, bool(surface.double_sided), cutoff > 0, blended)
        shader = program(self._context, variant)
        used = [name for name, _, _ in _ATTRIBUTES if name in shader]  # A driver drops the inputs it can do without.
        layout = " ".join(kind if name in used else skip for name, kind, skip in _ATTRIBUTES)
        array = self._context.vertex_array(shader, [(self._vertices, layout, *used)], self._indices)
        self._owned.append(array)
        placement = cast(moderngl.Uniform, shader["placement"])
        threshold = cast(moderngl.Uniform, shader["cutoff"]) if variant.masked else None
        return Pass(array, placement, threshold, cutoff, sampler, bool(surface.double_sided))


class Canvas:
    """A frame buffer. Alpha holds how much of each pixel is a goal."""

    def __init__(self, context: moderngl.Context, size: tuple[int, int]) -> None:
        self._context, self._shape = context, (size[1], size[0])
        self._color, self._depth = context.renderbuffer(size, 4), context.depth_renderbuffer(size)
        self._frame = context.framebuffer(self._color, self._depth)
        self._depths = np.empty(self._shape, np.uint32)

    def begin(self) -> None:
        self._bind(depth_mask=True)
        self._frame.clear(0.0, 0.0, 0.0, 0.0)

    def draw_solid(self, items: Sequence[Item]) -> None:
        """Plain surfaces first: their fragments are cheap, and hide some of the dear ones."""
        plain = [(item.detail.plain, item) for item in items if item.detail.plain]
        self._draw(plain + [(item.detail.textured, item) for item in items if item.detail.textured], blend=False)

    def draw_blended(self, items: Iterable[Item]) -> None:
        if blended := [(item.detail.blended, item) for item in items if item.detail.blended]:
            self._draw(sorted(blended, key=lambda pair: -pair[1].distance_m), blend=True)

    def _draw(self, batches: Iterable[tuple[list[Draw], Item]], blend: bool) -> None:
        context = self._context
        flags = moderngl.DEPTH_TEST | (moderngl.BLEND if blend else 0)
        self._bind(depth_mask=not blend)
        sampler = double_sided = was_mirrored = None
        for draws, (_, placement, mirrored, _) in batches:
            if mirrored is not was_mirrored:
                context.front_face, was_mirrored = "ccw" if mirrored else "cw", mirrored  # The image is upside down.
            if blend:
                goal, rest = moderngl.ONE if placement[1, 3, 3] else moderngl.ZERO, moderngl.ONE_MINUS_SRC_ALPHA
                context.blend_func = moderngl.SRC_ALPHA, rest, goal, rest  # type: ignore[assignment]
            for each, first, count in draws:
                if each.double_sided is not double_sided:
                    double_sided = each.double_sided
                    context.enable_only(flags if double_sided else flags | moderngl.CULL_FACE)
                if each.sampler is not sampler and each.sampler is not None:
                    (sampler := each.sampler).use()
                if each.cutoff is not None:
                    each.cutoff.value = each.cutoff_value
                each.placement.write(placement)
                each.array.render(moderngl.TRIANGLES, count, first)

    def _bind(self, depth_mask: bool) -> None:
        self._frame.depth_mask = depth_mask
        self._frame.use()

    def depths(self) -> Array:
        """From 0 at the near plane to the greatest uint32 at the far one. The next call overwrites it."""
        wait_for_device()
        self._frame.read_into(self._depths, attachment=-1, components=1, dtype="u4")
        return self._depths

    def pixels(self) -> Pixels:
        image = np.empty((*self._shape, 4), np.uint8)
        wait_for_device()
        self._frame.read_into(image, components=4)
        return image

    def release(self) -> None:
        for resource in (self._frame, self._color, self._depth):
            resource.release()
