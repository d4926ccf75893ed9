"""Proof that this machine can draw and encode."""

import tempfile
from pathlib import Path

import numpy as np

from clawback.core.arrays import Pixels
from clawback.core.errors import MissingError
from clawback.core.scene.mesh import Material, Mesh, Texture
from clawback.render.context import INSTALL_EGL, current, is_software, renderer_name
from clawback.render.gpu import Canvas, GpuModel, Item
from clawback.render.model import pack
from clawback.render.prepare import object_parts
from clawback.render.video import Stamp, probe, write_video

_SIZE = 64
_COLOR = (200, 120, 40)


def draw_test_frame(on_gpu: bool) -> str:
    """Draw a textured triangle over half a frame, check its pixels and depths, and return the renderer's name."""
    corners = np.array([[-1, -1, 0], [-1, 1, 0], [1, -1, 0]], np.float32)
    triangle = Mesh(corners, np.array([[0, 1, 2]]), None, corners[:, :2], Material(texture=Texture(b""), unlit=True))
    images: list[Pixels] = [np.full((4, 4, 4), (*_COLOR, 255), np.uint8)]
    model = pack(object_parts([triangle], images, simplified=False, seen_from_outside=True))
    with current() as context:
        if on_gpu and is_software(context):
            raise MissingError(f"EGL finds no GPU, so rendering would be on the CPU. {INSTALL_EGL}")
        canvas, uploaded = Canvas(context, (_SIZE, _SIZE)), GpuModel(context, model, images, draft=False)
        canvas.begin()
        canvas.draw_solid([Item(uploaded.pieces[0].within(0), np.array([np.eye(4)] * 2, np.float32), False, 0.0)])
        pixels, depths = canvas.pixels()[..., :3].astype(int), canvas.depths() / 2**32
        canvas.release()
        uploaded.release()
    colored = np.abs(pixels[8, 8] - _COLOR).max() <= 2 and not pixels[-8, -8].any()
    if not (colored and np.allclose([depths[8, 8], depths[-8, -8]], [0.5, 1], atol=1e-3)):
        raise MissingError(f"{renderer_name()} drew a test frame wrongly. {INSTALL_EGL}")
    return renderer_name()


def encode_test_video() -> str:
    import av

    if "libx264" not in av.codecs_available:
        raise MissingError(
            "This PyAV has no libx264. Install its wheel: pip install --force-reinstall --only-binary av av"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test.mp4")
        with write_video(path, (_SIZE, _SIZE), 30, Stamp(kind="test", content_digest="", settings_digest="")) as video:
            video.write(np.full((_SIZE, _SIZE, 3), _COLOR, np.uint8))
        probe(path)
    return f"H.264 with PyAV {av.__version__}"
