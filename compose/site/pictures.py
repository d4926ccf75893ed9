"""An episode page's image files."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib
from PIL import Image

from clawback.compose.floor_map import MapWindow, draw_maps
from clawback.compose.footage import Footage
from clawback.compose.story import Story
from clawback.core.arrays import Pixels
from clawback.core.store import Recording
from clawback.render.video import last_frame

IMAGES_FOLDER = "images"
_THUMBNAIL_PX = 128
_FILTER_UP = 2


def image_name(step: int) -> str:
    return f"{IMAGES_FOLDER}/step{step + 1:03d}.png"


def write_images(recording: Recording, folder: Path) -> int:
    """Every image that the agent saw, losslessly. Returns how many there are."""
    for step in range(len(recording.decisions)):
        if (image := recording.image(step)) is None:
            return step
        (folder / IMAGES_FOLDER).mkdir(exist_ok=True)
        (folder / image_name(step)).write_bytes(encode_png(image))
    return len(recording.decisions)


def encode_png(rgb: Pixels) -> bytes:
    """One fixed filter and ISA-L's deflate. Pillow takes several times as long, and a site has an image a decision."""
    height, width, _ = rgb.shape
    rows, filtered = rgb.reshape(height, -1), np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)  # Eight-bit RGB, not interlaced.
    chunks = b"IHDR" + header, b"IDAT" + isal_zlib.compress(filtered.data, 1), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def write_thumbnails(recording: Recording, story: Story, footage: Footage | None, folder: Path) -> tuple[str, ...]:
    """How the episode ended, if there is a picture of that, and its map. Returns their names."""
    pictures = {"map.jpg": draw_maps(story, MapWindow.around(story), _THUMBNAIL_PX)[1]}
    if (ending := _last_view(recording, footage)) is not None:
        ending.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
        pictures = {"ending.jpg": ending, **pictures}
    for name, picture in pictures.items():
        picture.save(folder / name, quality=85)
    return tuple(pictures)


def _last_view(recording: Recording, footage: Footage | None) -> Image.Image | None:
    if footage and (frame := last_frame(footage.exo.path)):
        return Image.fromarray(frame.to_ndarray(format="rgb24"))
    image = recording.image(len(recording.decisions) - 1) if recording.decisions else None
    return None if image is None else Image.fromarray(image)
