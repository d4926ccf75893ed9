"""Text in a box: wrapped in any script, shrunk to fit, and cut with a mark as a last resort. Nothing is markup."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from PIL import Image

from clawback.compose.fonts import Style, advance_px, ink, is_drawable, is_joining, is_right_to_left

Colour: TypeAlias = tuple[int, int, int]

LINE_SPACING = 1.36
_SPACE_EM = 0.29
_MAX_CHARACTERS = 8000  # More than the largest box holds at the smallest size.

# A line may break after white space, and around an ideograph, kana or emoji unless that strands a bracket or stop.
_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U0001f300-\U0001faff\U00020000-\U0003ffff"
_OPENING = "\u3008\u300a\u300c\u300e\u3010\uff08"
_CLOSING = "\u3001\u3002\u3009\u300b\u300d\u300f\u3011\u30fc\uff01\uff09\uff0c\uff1a\uff1b\uff1f.,!?:;)"
_ATTACHED = "\u3099\u309a\ufe0f\U0001f3fb-\U0001f3ff"
_WORD = re.compile(f"(?:[{_OPENING}]*[{_WIDE}](?:[{_ATTACHED}{_CLOSING}]|\u200d\\S)*|[^ {_WIDE}]+| ) *")


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


class Word(NamedTuple):
    text: str  # With the spaces that follow it.
    backwards: bool
    ink_px: float  # Its width without them,
    advance_px: float  # and with them.


@dataclass(frozen=True)
class Line:
    words: tuple[Word, ...]
    backwards: bool = False
    end: int = 0  # How many characters of the whole text are shown once it is.

    @property
    def text(self) -> str:
        return "".join(word.text for word in self.words)


@dataclass(frozen=True)
class Block:
    lines: tuple[Line, ...]
    style: Style
    is_cut: bool = False

    @property
    def height_px(self) -> int:
        return len(self.lines) * _line_height(self.style)


def legible(text: str) -> str:
    """`text` with each character that no font has, control codes included, spelled out as [U+XXXX]."""
    text = text.replace("\r\n", "\n").replace("\t", " ")
    spelled = {ord(c): f"[U+{ord(c):04X}]" for c in set(text) if not (" " <= c <= "~" or c == "\n" or is_drawable(c))}
    return text.translate(spelled) if spelled else text


def fit(text: str, width_px: int, height_px: int, style: Style, smallest_px: int | None = None) -> Block:
    """The largest setting of `text`, from `style` down to `smallest_px`, that the box holds."""
    shown = legible(text[:_MAX_CHARACTERS])
    unread = max(len(text) - _MAX_CHARACTERS, 0)
    for size in range(style.size_px, min(smallest_px or style.size_px, style.size_px) - 1, -1):
        sized = Style(size, style.weight)
        room = max(height_px // _line_height(sized), 1)
        lines = tuple(itertools.islice(_wrap(shown, width_px, sized), room + 1))
        if len(lines) <= room and not unread:
            return Block(lines, sized)
    if room == 1:
        return Block((_with_ellipsis(shown, width_px, sized),), sized, is_cut=True)
    kept = lines[: room - 1]
    left_out = len(shown) - (kept[-1].end if kept else 0) + unread
    return Block((*kept, Line((_measure(f"[… {left_out:,} more characters]", sized),))), sized, is_cut=True)


def draw(
    image: Image.Image, block: Block, box: Box, colour: Colour, align: Literal["start", "right", "centre"] = "start"
) -> int:
    """Returns the width of the widest line."""
    style, widest = block.style, 0.0
    for row, line in enumerate(block.lines):
        baseline = box.top + row * _line_height(style) + round(style.size_px * 1.04)
        width = _width(line.words)
        share = 0.5 if align == "centre" else float(align == "right" or line.backwards)
        for word, x in _positions(line):
            if marks := ink(word.text.rstrip(" "), style, word.backwards):
                left = round(box.left + share * (box.width - width) + x) + marks.left
                image.paste(colour, (left, baseline + marks.top), marks.mask)
        widest = max(widest, width)
    return round(widest)


def write(
    image: Image.Image,
    text: str,
    box: Box,
    style: Style,
    colour: Colour,
    *,
    smallest_px: int | None = None,
    align: Literal["start", "right", "centre"] = "start",
) -> Box:
    """Fit and draw. Returns `box` with the size that the text took."""
    block = fit(text, box.width, box.height, style, smallest_px)
    return box._replace(width=draw(image, block, box, colour, align), height=block.height_px)


def _line_height(style: Style) -> int:
    return round(style.size_px * LINE_SPACING)


def _width(words: tuple[Word, ...]) -> float:
    return sum(word.advance_px for word in words[:-1]) + words[-1].ink_px


@functools.lru_cache(maxsize=16384)
def _measure(text: str, style: Style, backwards: bool = False) -> Word:
    bare = text.rstrip(" ")
    width = advance_px(bare, style, backwards)
    return Word(text, backwards, width, width + (len(text) - len(bare)) * _SPACE_EM * style.size_px)


def _wrap(text: str, width_px: int, style: Style) -> Iterator[Line]:
    for paragraph in re.finditer(r"[^\n]+", text):
        backwards = bool(is_right_to_left(paragraph[0]))
        line: list[Word] = []
        used, end = 0.0, paragraph.start()
        for word in _words(paragraph[0], backwards, width_px, style):
            if line and used + word.ink_px > width_px:
                yield Line(tuple(line), backwards, end)
                line, used = [], 0.0
            line.append(word)
            used, end = used + word.advance_px, end + len(word.text)
        yield Line(tuple(line), backwards, end)


def _words(paragraph: str, backwards: bool, width_px: int, style: Style) -> Iterator[Word]:
    """Each is at most a line wide. One with no letters runs the way that the word before it does."""
    for match in _WORD.finditer(paragraph):
        rest = match[0]
        direction = is_right_to_left(rest)
        backwards = backwards if direction is None else direction
        while rest:
            count = _fitting(rest, width_px, style, backwards)
            yield _measure(rest[:count], style, backwards)
            rest = rest[count:]


def _fitting(word: str, width_px: float, style: Style, backwards: bool) -> int:
    """How many characters fit the width, at least one, without parting a letter from its marks."""
    count = min(len(word), 400)
    while count > 1 and (width := _measure(word[:count], style, backwards).ink_px) > width_px:
        count = max(min(count - 1, int(count * width_px / width) + 1), 1)
        while count > 1 and is_joining(word[count]):
            count -= 1
    return count


def _with_ellipsis(text: str, width_px: int, style: Style) -> Line:
    line = next(_wrap(text.replace("\n", " "), round(width_px - advance_px("  …", style)), style))
    return Line((*line.words, _measure("…", style, line.backwards)), line.backwards)


def _positions(line: Line) -> Iterator[tuple[Word, float]]:
    """Each word's left edge. Words that run against the line are turned round as a group."""
    total, start = _width(line.words), 0.0
    for backwards, grouped in itertools.groupby(line.words, key=lambda word: word.backwards):
        group = tuple(grouped)
        span = _width(group)
        left, offset = total - start - span if line.backwards else start, 0.0
        for word in group:
            yield word, left + (span - offset - word.ink_px if backwards else offset)
            offset += word.advance_px
        start += offset
