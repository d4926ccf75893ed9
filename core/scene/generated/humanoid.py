"""A 1.73 m mannequin with the 55 SMPL-X links: a T-pose that faces +Z, with +X to its left."""

import io
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from clawback.core.arrays import Floats, Vector
from clawback.core.frames import BENCHMARK_SHIFT, world_from_trajectory
from clawback.core.scene.generated.glb import encode_glb
from clawback.core.scene.generated.output import write_files
from clawback.core.scene.generated.shapes import capsule, lathe, moved
from clawback.core.scene.mesh import Mesh
from clawback.core.scene.skeleton import LINK_NAMES, PARENTS

URDF_NAME = "mannequin.urdf"

# The tables hold the middle and the left side. The right side is the left's mirror image.
_JOINTS_M: dict[str, Vector] = {
    "pelvis": (0, 0, 0),
    "spine1": (0, 0.11, -0.012),
    "spine2": (0, 0.12, 0),
    "spine3": (0, 0.08, 0.004),
    "neck": (0, 0.2, -0.014),
    "head": (0, 0.1, 0.016),
    "jaw": (0, 0.005, 0.025),
    "eye_smplhf": (0.031, 0.055, 0.062),
    "hip": (0.085, -0.075, 0),
    "knee": (0.005, -0.405, 0),
    "ankle": (0, -0.4, -0.012),
    "foot": (0, -0.05, 0.125),
    "collar": (0.05, 0.12, -0.006),
    "shoulder": (0.13, 0.008, -0.004),
    "elbow": (0.27, 0, 0),
    "wrist": (0.245, 0, 0),
}
# Each finger's knuckle, then the vector along each of its bones.
_FINGERS_M: dict[str, tuple[Vector, Vector]] = {
    "index": ((0.092, 0, 0.026), (0.029, -0.002, 0)),
    "middle": ((0.096, 0, 0.007), (0.031, -0.002, 0)),
    "ring": ((0.092, 0, -0.011), (0.029, -0.002, 0)),
    "pinky": ((0.084, 0, -0.027), (0.022, -0.002, 0)),
    "thumb": ((0.03, -0.008, 0.024), (0.024, -0.004, 0.016)),
}
_MASSES_KG = {
    **{"pelvis": 11.0, "spine1": 6.0, "spine2": 6.0, "spine3": 8.0, "neck": 1.2, "head": 4.5},
    **{"hip": 8.5, "knee": 3.4, "ankle": 1.0, "foot": 0.4, "collar": 1.2, "shoulder": 2.0, "elbow": 1.2, "wrist": 0.5},
}
_HIPS = [(0, -0.178), (0.06, -0.166), (0.1, -0.132), (0.118, -0.075), (0.116, -0.02), (0.101, 0.06), (0, 0.06)]
_BARE_LINK_KG = 0.001
# Far more than flesh has: half-physics sets each link's spin once a frame, and inertia is what keeps it until the next.
_INERTIA_M2 = 0.2
_COLOUR = "0.55 0.72 0.9 1"


def write_body(folder: Path) -> Path:
    """Write the URDF, its convex meshes and `shift.npy`, and return the URDF's path."""
    files: dict[str, bytes] = {}
    robot = Element("robot", name="mannequin")
    shapes = _shapes()
    for link in LINK_NAMES:
        side = np.array([-1.0 if link.startswith("right_") else 1.0, 1.0, 1.0])
        meshes = {
            f"meshes/{link}{f'_{index}' if index else ''}.glb": encode_glb([moved(mesh, scale=side)])
            for index, mesh in enumerate(shapes.get(_part(link), ()))
        }
        files.update(meshes)
        robot.append(_link(link, list(meshes)))
    robot.extend(_joint(index) for index in range(1, len(LINK_NAMES)))
    indent(robot)
    write_files(folder, {**files, "shift.npy": _shift_file(), URDF_NAME: tostring(robot) + b"\n"})
    return folder / URDF_NAME


def _part(link: str) -> str:
    return link.removeprefix("left_").removeprefix("right_")


def _offset(link: str) -> Floats:
    part = _part(link)
    offset = _JOINTS_M[part] if part in _JOINTS_M else _FINGERS_M[part[:-1]][part[-1] != "1"]
    return np.multiply(offset, (-1 if link.startswith("right_") else 1, 1, 1)) + 0.0


def _shapes() -> dict[str, list[Mesh]]:
    """The head has no nose or jaw, so that the camera inside it sees nothing of it."""
    return {
        "pelvis": [moved(lathe(_HIPS, sides=16), (0, 0, -0.006), scale=(1.5, 1, 1))],
        "spine1": [_limb((0, -0.04, 0.006), (0, 0.08, 0.012), 0.094, 0.09, (1.42, 1, 1), sides=16)],
        "spine2": [_limb((0, -0.035, 0.012), (0, 0.09, 0.016), 0.096, 0.106, (1.42, 1, 1), sides=16)],
        "spine3": [_limb((0, 0.015, 0.012), (0, 0.085, 0.002), 0.11, 0.102, (1.5, 1, 1), sides=16)],
        "neck": [_limb((0, -0.025, 0), (0, 0.08, 0.01), 0.05, 0.043)],
        "head": [_limb((0, 0.005, 0.032), (0, 0.078, 0.006), 0.062, 0.092, (0.85, 1, 1), sides=16)],
        "hip": [_limb((0, 0, 0), _JOINTS_M["knee"], 0.078, 0.054)],
        "knee": [_limb((0, 0, 0), _JOINTS_M["ankle"], 0.055, 0.034)],
        "ankle": [_shoe((0, -0.07, 0.05), (0.046, 0.1, 0.12), lean=-0.5)],
        "foot": [_shoe((0, -0.02, 0), (0.045, 0.045, 0.068), lean=-0.3)],
        "collar": [_limb((0, 0.015, -0.004), (0.115, 0.008, -0.004), 0.056, 0.05)],
        "shoulder": [_limb((0, 0, 0), _JOINTS_M["elbow"], 0.053, 0.037)],
        "elbow": [_limb((0, 0, 0), _JOINTS_M["wrist"], 0.039, 0.025)],
        "wrist": [
            _limb((0.03, 0, 0), (0.13, -0.01, 0), 0.033, 0.041, (1, 0.45, 1)),
            _limb((0.03, -0.008, 0.02), (0.088, -0.018, 0.06), 0.015, 0.011, sides=8),
        ],
    }


def _limb(
    start: Vector, end: Vector, start_radius: float, end_radius: float, scale: Vector = (1, 1, 1), sides: int = 12
) -> Mesh:
    along = np.subtract(end, start)
    length = float(np.linalg.norm(along))
    axis = np.cross((0, 1, 0), along)
    degrees = axis / np.linalg.norm(axis) * np.degrees(np.arccos(along[1] / length))
    return moved(
        moved(lathe(capsule(start_radius, end_radius, length), sides=sides), degrees=degrees), start, scale=scale
    )


def _shoe(sole: Vector, size: Vector, lean: float) -> Mesh:
    """A dome on a flat sole, sheared towards the heel."""
    dome = lathe([(0, 0), (0.93, 0), (1, 0.14), (0.88, 0.45), (0.55, 0.82), (0, 1)])
    transform = np.diag([*size, 1.0])
    transform[2, 1], transform[:3, 3] = lean * size[1], sole
    return dome.transformed(transform)


def _link(name: str, mesh_files: list[str]) -> Element:
    link = Element("link", name=name)
    mass = _MASSES_KG.get(_part(name), _BARE_LINK_KG)
    moment = f"{mass * _INERTIA_M2:g}"
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "mass", value=f"{mass:g}")
    SubElement(inertial, "inertia", ixx=moment, ixy="0", ixz="0", iyy=moment, iyz="0", izz=moment)
    for filename in mesh_files:
        visual, collision = SubElement(link, "visual"), SubElement(link, "collision")
        for use in (visual, collision):
            SubElement(SubElement(use, "geometry"), "mesh", filename=filename)
        SubElement(SubElement(visual, "material", name="skin"), "color", rgba=_COLOUR)
    return link


def _joint(index: int) -> Element:
    name = LINK_NAMES[index]
    joint = Element("joint", name=name, type="spherical")
    SubElement(joint, "parent", link=LINK_NAMES[PARENTS[index]])
    SubElement(joint, "child", link=name)
    SubElement(joint, "origin", rpy="0 0 0", xyz=" ".join(f"{value:g}" for value in _offset(name)))
    return joint


def _shift_file() -> bytes:
    """Row 0 is the benchmark's pelvis shift. The other rows, which nothing reads, are our joints' offsets."""
    rows = world_from_trajectory([_offset(link) for link in LINK_NAMES])
    rows[0] = BENCHMARK_SHIFT
    buffer = io.BytesIO()
    np.save(buffer, rows)
    return buffer.getvalue()
