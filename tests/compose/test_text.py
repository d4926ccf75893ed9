import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clawback.compose.fonts import Style, advance_px
from clawback.compose.text import Box, fit, legible, write

STYLE = Style(18)
BOX = Box(40, 40, 220, 120)
SCRIPTS = ["沙发", "ソファー", "소파", "Диван", "καναπές", "أريكة", "ספה", "सोफ़ा", "โซฟา", "সোফা", "சோபா", "😀🛏", "≤→∑"]


def drawn(text, **options):
    image = Image.new("RGB", (300, 200))
    write(image, text, BOX, STYLE, (255, 255, 255), **options)
    return np.asarray(image)[..., 0]


def columns_inked(pixels):
    return np.flatnonzero(pixels.any(axis=0))


@pytest.mark.parametrize("word", SCRIPTS)
def test_scripts_have_their_own_glyphs(word):
    assert legible(word) == word
    first, last = drawn(word[0]), drawn(word[-1])
    assert first.any() and last.any()
    assert not np.array_equal(first, last)  # Empty boxes would all look alike.


def test_arabic_is_joined_and_starts_at_the_right():
    assert advance_px("ببب", STYLE, True) < 0.8 * 3 * advance_px("ب", STYLE, True)
    one, two = drawn("مرحبا"), drawn("مرحبا بالعالم")
    start = columns_inked(one)[0]
    assert start > BOX.left + BOX.width / 2
    assert np.array_equal(one[:, start:], two[:, start:])
    assert two[:, :start].any()


def test_chinese_wraps_without_spaces_and_no_line_starts_with_a_stop():
    text = "左侧是墙，前方有沙发。" * 4  # noqa: RUF001
    for width in range(100, 200, 9):
        lines = [line.text for line in fit(text, width, 1000, STYLE).lines]
        assert len(lines) > 3 and "".join(lines) == text
        assert all(line[0].isalpha() for line in lines)


def test_markup_stays_text_and_control_codes_are_spelled_out():
    text = r"{\b1} <b>x</b> [red] %s $a$ \N &amp;"
    assert [line.text for line in fit(text, 1000, 30, STYLE).lines] == [text]
    assert legible("a\x1b[2J\x00\ue000") == "a[U+001B][2J[U+0000][U+E000]"


def test_long_text_shrinks_before_it_is_cut():
    block = fit("word " * 40, BOX.width, BOX.height, STYLE, smallest_px=11)
    assert 11 <= block.style.size_px < 18 and not block.is_cut


@pytest.mark.parametrize("text", ["word " * 400, "x" * 3_000_000, "墙" * 900], ids=["words", "unbroken", "Chinese"])
def test_a_cut_says_how_much_is_missing(text):
    *kept, mark = (line.text for line in fit(text, BOX.width, BOX.height, STYLE, smallest_px=11).lines)
    shown = "".join(kept)
    assert shown and text.startswith(shown)
    assert len(shown) + int(re.sub(r"\D", "", mark)) == len(text)


def test_a_single_line_is_cut_with_an_ellipsis():
    (line,) = fit("Walk " * 50, 200, 25, STYLE).lines
    assert line.text.startswith("Walk Walk") and line.text.endswith("…")


@given(st.text(max_size=300) | st.text(" \n\u200d\u0301aب墙。😀「", max_size=300))
def test_any_text_is_kept_whole_or_marked_and_stays_near_its_box(text):
    block = fit(text, BOX.width, BOX.height, STYLE, smallest_px=11)
    assert block.height_px <= BOX.height
    assert block.is_cut or "".join(line.text for line in block.lines) == legible(text).replace("\n", "")
    inked = columns_inked(drawn(text, smallest_px=11))
    assert not len(inked) or BOX.left - 18 <= inked[0] <= inked[-1] <= BOX.right + 18
