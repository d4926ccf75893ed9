"""Words to pixels, with HarfBuzz and the Noto fonts that install with the package, and nothing from the system."""

import functools
import itertools
import unicodedata
from importlib import resources
from typing import NamedTuple

import uharfbuzz as hb
from PIL import Image

_EM = 1000  # Shaping is unhinted, so one result in these units serves every size.
_SIMPLIFIED_CHINESE = 2  # Every face of the CJK collection holds Chinese, Japanese and Korean.
_JOINING = ("Mn", "Mc", "Me", "Cf")  # Marks and joiners, which stay in the font of the letter before them.


class Style(NamedTuple):
    size_px: int
    weight: int = 400


class Ink(NamedTuple):
    """Coverage, and its top left corner relative to the start of the baseline."""

    mask: Image.Image
    left: int
    top: int


class Glyph(NamedTuple):
    face: int
    index: int  # type: ignore[assignment]
    x: int
    y: int


@functools.cache
def _faces() -> tuple[hb.Face, ...]:
    """In order of preference: Latin, Greek and Cyrillic; CJK and mathematics; emoji; the other scripts."""
    noto, cjk = resources.files("manimgx_fonts"), resources.files("manimgx_fonts_cjk")
    first = [(noto / "NotoSans[wght].ttf", 0), (cjk / "NotoSansCJK-VF.otf.ttc", _SIMPLIFIED_CHINESE)]
    others = sorted(file.name for file in noto.iterdir() if file.name.endswith(".ttf") and "Italic" not in file.name)
    files = [*first, *((noto / name, 0) for name in others if name != first[0][0].name)]
    return tuple(hb.Face(hb.Blob.from_file_path(str(file)), index) for file, index in files)


@functools.cache
def _font(face: int, weight: int) -> hb.Font:
    font = hb.Font(_faces()[face])
    font.scale = (_EM, _EM)
    font.set_variations({"wght": weight})
    return font


@functools.lru_cache(maxsize=8192)
def _faces_with(character: str) -> tuple[int, ...]:
    return tuple(face for face in range(len(_faces())) if _font(face, 400).get_nominal_glyph(ord(character)))


def is_drawable(character: str) -> bool:
    category = unicodedata.category(character)
    is_invisible = category == "Cf" or "\ufe00" <= character <= "\ufe0f"
    return is_invisible or (category != "Cc" and bool(_faces_with(character)))


def is_joining(character: str) -> bool:
    return unicodedata.category(character) in _JOINING


def is_right_to_left(text: str) -> bool | None:
    """The direction of the first letter, or None if there is none."""
    classes = (unicodedata.bidirectional(character) for character in text)
    return next((kind != "L" for kind in classes if kind in ("L", "R", "AL")), None)


def _runs(word: str, backwards: bool) -> list[tuple[int, bool, str]]:
    """Stretches in one face and one direction, from left to right."""
    keys = []
    face, direction = 0, backwards
    for position, character in enumerate(word):
        faces = _faces_with(character)
        stays = position and face in faces and (is_joining(character) or 0 not in faces)
        if faces and not stays and unicodedata.category(character) != "Cf":
            face = _own_face(character, faces)
        if character.isalnum():
            direction = bool(is_right_to_left(character))
        elif not (word[position + 1 : position + 2].isdigit() or is_joining(character)):
            direction = backwards
        keys.append((face, direction))
    groups = itertools.groupby(zip(keys, word, strict=True), key=lambda pair: pair[0])
    runs = [(key[0], key[1], "".join(character for _, character in group)) for key, group in groups]
    return runs[::-1] if backwards else runs


def _own_face(character: str, faces: tuple[int, ...]) -> int:
    """Noto Sans has some Devanagari, but a script's own face shapes it better."""
    return faces[-1] if "\u0900" <= character <= "\u097f" and faces[0] == 0 else faces[0]


@functools.lru_cache(maxsize=16384)
def _shape(word: str, weight: int, backwards: bool) -> tuple[tuple[Glyph, ...], int]:
    glyphs, pen = [], 0
    for face, right_to_left, text in [(0, False, word)] if word.isascii() and not backwards else _runs(word, backwards):
        buffer = hb.Buffer()
        buffer.add_str(text)
        buffer.guess_segment_properties()
        buffer.direction = "rtl" if right_to_left else "ltr"
        hb.shape(_font(face, weight), buffer)
        for info, position in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True):
            glyphs.append(Glyph(face, info.codepoint, pen + position.x_offset, position.y_offset))
            pen += position.x_advance
    return tuple(glyphs), pen


def advance_px(word: str, style: Style, backwards: bool = False) -> float:
    return _shape(word, style.weight, backwards)[1] * style.size_px / _EM


@functools.lru_cache(maxsize=8192)
def ink(word: str, style: Style, backwards: bool = False) -> Ink | None:
    """None for a word that leaves no mark. `backwards` says that it stands in right-to-left text."""
    scale, raster = style.size_px / _EM, hb.RasterDraw()
    for glyph in _shape(word, style.weight, backwards)[0]:
        if abs(glyph.y) < _EM:  # A tower of combining marks would cover the lines above.
            raster.transform = (scale, 0, 0, scale, glyph.x * scale, glyph.y * scale)
            raster.draw_glyph(_font(glyph.face, style.weight), glyph.index)
    image = raster.render()
    box = image.extents
    if not box.width or not box.height:
        return None
    mask = Image.frombytes("L", (box.width, box.height), image.buffer, "raw", "L", box.stride, -1)
    return Ink(mask, box.x_origin, -box.y_origin - box.height)
