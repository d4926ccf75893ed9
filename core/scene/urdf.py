"""URDF robots: links, joints and geometry."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import is_file, read_bytes
from clawback.core.record import MAX_MAGNITUDE
from clawback.core.scene.mesh import Mesh
from clawback.core.scene.mesh_files import load_meshes

MAX_URDF_BYTES = 16 << 20
JOINT_TYPES = ("revolute", "continuous", "prismatic", "spherical", "fixed", "floating")
_SIZES = {
    "box": {"size": 3},
    "sphere": {"radius": 1},
    "cylinder": {"radius": 1, "length": 1},
    "capsule": {"radius": 1, "length": 1},
}


@dataclass(frozen=True)
class Shape:
    kind: str  # "mesh", or a key of _SIZES.
    size: tuple[float, ...]  # For a mesh, its scale.
    path: Path | None
    link_from_shape: Floats

    def meshes(self) -> list[Mesh]:
        """The shape's triangles in its link's frame."""
        if self.path is None:
            return [self._primitive().transformed(self.link_from_shape)]
        if not is_file(self.path):
            raise MissingError(f"The mesh {self.path} is missing. Restore it, or correct its filename in the URDF.")
        return [mesh.transformed(self.link_from_shape @ np.diag([*self.size, 1.0])) for mesh in load_meshes(self.path)]

    def _primitive(self) -> Mesh:
        from trimesh import creation

        match self.kind, self.size:
            case "box", extents:
                solid = creation.box(extents)
            case "sphere", (radius,):
                solid = creation.icosphere(3, radius)
            case "cylinder", (radius, length):
                solid = creation.cylinder(radius, length)
            case _, (radius, length):
                solid = creation.capsule(length, radius, count=[16, 16])
        return Mesh(np.asarray(solid.vertices, np.float32), np.asarray(solid.faces, np.int32))


@dataclass(frozen=True)
class Joint:
    name: str
    type: str
    parent: str
    child: str
    position_m: Floats  # Of the child, in the parent's frame.
    rotation_xyzw: Floats
    axis: Floats


@dataclass(frozen=True)
class Link:
    name: str
    mass_kg: float
    centre_of_mass_m: Floats
    inertia_diagonal: Floats
    visuals: tuple[Shape, ...]
    collisions: tuple[Shape, ...]


@dataclass(frozen=True)
class Robot:
    path: Path
    root: str
    links: dict[str, Link]  # Parents come before their children.
    joints: tuple[Joint, ...]  # In file order.


def load_urdf(path: Path) -> Robot:
    try:
        document = ElementTree.fromstring(read_bytes(path, MAX_URDF_BYTES).lstrip())
        links = [_link(element, path.parent) for element in document.findall("link")]
        joints = tuple(_joint(element) for element in document.findall("joint"))
        ordered = _parents_first(links, joints)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ClawbackError(f"{path} is not a usable URDF: {error}. Correct it.") from None
    return Robot(path, next(iter(ordered)), ordered, joints)


def _parents_first(links: list[Link], joints: tuple[Joint, ...]) -> dict[str, Link]:
    by_name = {link.name: link for link in links}
    children: dict[str, list[str]] = {name: [] for name in by_name}
    for joint in joints:
        if joint.parent not in by_name or joint.child not in by_name:
            raise ValueError(f"joint {joint.name!r} names a link that is not there")
        children[joint.parent].append(joint.child)
    attached = {joint.child for joint in joints}
    order = [name for name in by_name if name not in attached]
    if len(order) == 1 and len(joints) == len(links) - 1 == len(attached):
        for name in order:
            order.extend(children[name])
        if len(order) == len(links):
            return {name: by_name[name] for name in order}
    raise ValueError("its links and joints do not form one tree")


def _text(element: Element | None, key: str, owner: str) -> str:
    if element is None or (value := element.get(key)) is None:
        raise ValueError(f"{owner} has no {key}")
    return value


def _numbers(element: Element | None, key: str, count: int, default: float | None = None) -> Floats:
    if default is not None and (element is None or key not in element.attrib):
        return np.full(count, default)
    text = _text(element, key, f"a <{getattr(element, 'tag', '')}>")
    values = [float(word) for word in text.split()]
    if len(values) != count or not all(abs(value) <= MAX_MAGNITUDE for value in values):
        raise ValueError(f'{key}="{text}" should be {count} number(s) within {MAX_MAGNITUDE:g} of zero')
    return np.array(values)


def _origin(element: Element) -> tuple[Floats, Floats]:
    origin = element.find("origin")
    roll, pitch, yaw = quaternion.from_rotvec(np.diag(_numbers(origin, "rpy", 3, 0.0)))
    return _numbers(origin, "xyz", 3, 0.0), quaternion.multiply(yaw, quaternion.multiply(pitch, roll))


def _joint(element: Element) -> Joint:
    name = _text(element, "name", "a joint")
    if (kind := _text(element, "type", f"joint {name!r}")) not in JOINT_TYPES:
        raise ValueError(f"joint {name!r} has the type {kind!r}, which is not one of {', '.join(JOINT_TYPES)}")
    parent, child = (_text(element.find(end), "link", f"the {end} of joint {name!r}") for end in ("parent", "child"))
    axis = np.array([1.0, 0.0, 0.0]) if element.find("axis") is None else _numbers(element.find("axis"), "xyz", 3)
    return Joint(name, kind, parent, child, *_origin(element), axis / (np.linalg.norm(axis) or 1.0))


def _link(element: Element, folder: Path) -> Link:
    inertia = element.find("inertial/inertia")
    return Link(
        name=_text(element, "name", "a link"),
        mass_kg=float(_numbers(element.find("inertial/mass"), "value", 1, 0.0)[0]),
        centre_of_mass_m=_numbers(element.find("inertial/origin"), "xyz", 3, 0.0),
        inertia_diagonal=np.concatenate([_numbers(inertia, key, 1, 0.0) for key in ("ixx", "iyy", "izz")]),
        visuals=tuple(_shape(part, folder) for part in element.findall("visual")),
        collisions=tuple(_shape(part, folder) for part in element.findall("collision")),
    )


def _shape(element: Element, folder: Path) -> Shape:
    geometry = element.find("geometry/*")
    transform = quaternion.to_transform(*_origin(element))
    if geometry is not None and geometry.tag == "mesh":
        path = _mesh_path(_text(geometry, "filename", "a mesh"), folder)
        return Shape("mesh", tuple(_numbers(geometry, "scale", 3, 1.0)), path, transform)
    if geometry is None or geometry.tag not in _SIZES:
        raise ValueError(f"a <{element.tag}> has no mesh, {', '.join(_SIZES)}")
    size = np.concatenate([_numbers(geometry, key, count) for key, count in _SIZES[geometry.tag].items()])
    return Shape(geometry.tag, tuple(size), None, transform)


def _mesh_path(filename: str, folder: Path) -> Path:
    """A `package://name/rest` is looked for in the URDF's folder and those above it."""
    filename = filename.replace("\\", "/").removeprefix("file://")
    if not filename.startswith("package://"):
        return folder / filename
    package, _, rest = filename.removeprefix("package://").partition("/")
    places = [base / part for base in (folder, *folder.resolve().parents) for part in (rest, f"{package}/{rest}")]
    return next((place for place in places if is_file(place)), folder / rest)
