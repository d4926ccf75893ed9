"""glTF features, judged by their pixels. The camera looks at a square that fills its view."""

import base64
import json
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest
from gltf_files import Gltf, png
from PIL import Image
from small_scenes import box, write_scene

from clawback.core.errors import ClawbackError
from clawback.core.scene.assets import Assets
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.mesh_files import load_meshes
from clawback.render.cameras import FORWARD, UP, Lens, look_along
from clawback.render.textures import decode_texture
from clawback.render.viewport import Viewport
from clawback.render.world import World

RED, GREEN, BLUE, WHITE, BLACK = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255], [0, 0, 0]
QUARTERS = png(np.kron([[RED, GREEN], [BLUE, WHITE]], np.ones((8, 8, 1))))


@pytest.fixture(params=[False, True], ids=["full", "simplified"])
def look(request, tmp_path, own_body):
    def draw(*files, size=(64, 64), eye_z=1.0, goals=(), **placement):
        objects = [(f"o{n}", [box((0, 0, 0), (1, 1, 1))], placement, {}) for n in range(len(files))]
        config = write_scene(tmp_path, [box((0, 90, 0), (1, 91, 1))], objects)
        for n, file in enumerate(files):
            path = tmp_path / f"objects/all/o{n}.glb"
            file.write(path) if isinstance(file, Gltf) else path.write_bytes(file.read_bytes())
        world, lens = World(Assets(load_scene(config, "room"), own_body), request.param), Lens(size)
        camera = look_along(np.array([[0, 0, eye_z]]), -FORWARD * eye_z, UP)[0]
        no_body = np.full((len(world.owner) - world.first_moving, 4, 4), np.nan)
        with closing(Viewport(world, lens, goals)) as viewport:
            image = viewport.draw(no_body, lens.clip_from_world(camera)).astype(int)
        world.release()
        return image

    return draw


def square(**material):
    file = Gltf()
    return file.square(file.material(**material))


def quarters(image):
    return image[16::32, 16::32, :3].reshape(4, 3).tolist()


def test_a_texture_is_the_right_way_up(look):
    assert quarters(look(square(image=QUARTERS))) == [RED, GREEN, BLUE, WHITE]


def test_a_mirrored_instance_shows_its_front_mirrored(look):
    assert quarters(look(square(image=QUARTERS), non_uniform_scale=[-1, 1, 1])) == [GREEN, RED, WHITE, BLUE]


@pytest.mark.parametrize(("wrap", "top"), [(10497, [RED, GREEN]), (33071, [GREEN, GREEN]), (33648, [GREEN, RED])])
def test_wrapping_under_a_texture_transform(look, wrap, top):
    assert quarters(look(square(image=QUARTERS, transform={"offset": [1, 0]}, sampler={"wrapS": wrap})))[:2] == top


def test_only_double_sided_faces_have_backs(look):
    assert not look(square(), eye_z=-1.0).any()
    assert quarters(look(square(doubleSided=True), eye_z=-1.0)) == [WHITE] * 4


def test_vertex_colours_multiply_the_material(look):
    file = Gltf()
    colors = file.accessor(np.array([[255, 255, 0]] * 2 + [[0, 255, 0]] * 2, np.uint8), normalized=True)
    image = look(file.square(file.material(color=(1, 0.5, 1, 1)), {"COLOR_0": colors}))
    assert np.allclose(image[32, [0, 32, 63], :3], [[253, 128, 0], [126, 128, 0], [2, 128, 0]], atol=2)


@pytest.mark.parametrize(
    ("mode", "expected", "goal_quarters"),
    [
        ("OPAQUE", [RED] * 4, 0),
        ("MASK", [BLUE, BLUE, RED, RED], 2),
        ("BLEND", [BLUE, [85, 0, 170], [170, 0, 85], RED], 2),
    ],
)
def test_alpha_shows_and_counts_what_is_behind(look, mode, expected, goal_quarters):
    texels = np.kron([[[*RED, 0], [*RED, 85]], [[*RED, 170], [*RED, 255]]], np.ones((32, 32, 1)))
    behind = Gltf()
    behind.square(behind.material(color=(0, 0, 1, 1)), translation=[0, 0, -1], scale=[3, 3, 3])
    image = look(square(image=png(texels), alphaMode=mode), behind, goals=[2])
    assert np.allclose(quarters(image), expected, atol=2)
    assert (image[..., 3] > 127).sum() == goal_quarters * 32 * 32


@pytest.mark.parametrize("name", ["rgb.ktx2", "rgba.ktx2", "rgba-uastc.ktx2", "rgba.basis"])
def test_basis_textures_match_their_png(look, fixtures, name):
    folder = fixtures / "formats/ktx2"
    expected = np.asarray(Image.open(folder / f"{name[:4].rstrip('.')}-63x27.png").convert("RGBA"), float)[::-1]
    extension = "KHR_texture_basisu" if name.endswith("ktx2") else "GOOGLE_texture_basis"
    file = square(image=(folder / name).read_bytes(), extension=extension, alphaMode="BLEND")
    image = look(file, size=(63, 27), non_uniform_scale=[1, 27 / 63, 1])[..., :3]
    expected = expected[..., :3] * expected[..., 3:] / 255
    assert np.abs(image - expected).mean() < min(12, np.abs(image[::-1] - expected).mean())


def test_every_sample_with_triangles_can_be_drawn(look, fixtures):
    for path in sorted((fixtures / "formats/gltf").rglob("*.glb")):
        if meshes := load_meshes(path):
            points = np.concatenate([mesh.vertices for mesh in meshes])
            scale = 1 / float(np.abs(points).max())
            image = look(path, eye_z=3.0, uniform_scale=scale, rotation=[0.9, 0.4, 0.1, 0])
            assert image[..., :3].any(), path


def test_an_embedded_basis_image_decodes(fixtures):
    path = fixtures / "formats/gltf/magnum/image-basis-embedded.glb"
    uri = json.loads(path.read_bytes()[20:].rstrip(b"\0"))["images"][1]["uri"]
    assert decode_texture(base64.b64decode(uri.partition(",")[2]), 64, path).shape == (3, 5, 4)


def test_large_textures_are_halved_without_darkening_transparent_texels(tmp_path):
    pixels = decode_texture(png(np.full((20, 100, 4), (200, 100, 50, 0))), 32, tmp_path)
    assert pixels.shape == (5, 25, 4) and (pixels == (200, 100, 50, 0)).all()


def test_bad_textures_name_their_mesh(tmp_path, fixtures):
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + QUARTERS[24:29]
    huge = QUARTERS[:12] + header + struct.pack(">I", zlib.crc32(header)) + QUARTERS[33:]
    ktx2 = (fixtures / "formats/ktx2/rgb.ktx2").read_bytes()
    for data in (b"", b"text", QUARTERS[:50], huge, ktx2[:200], ktx2[:20] + b"\xff" * 8 + ktx2[28:]):
        with pytest.raises(ClawbackError, match=r"texture of .*chair\.glb"):
            decode_texture(data, 256, tmp_path / "chair.glb")
