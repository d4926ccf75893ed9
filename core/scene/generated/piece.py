"""One object of the home, and a builder that makes its look and its convex collision parts together."""

import functools
import itertools
from dataclasses import dataclass, field

from clawback.core.arrays import Vector
from clawback.core.scene.generated import shapes
from clawback.core.scene.generated.shapes import Profile
from clawback.core.scene.mesh import Material, Mesh


@dataclass(eq=False)
class Piece:
    """Stands on y = 0, centred in x and z, with its front towards +Z."""

    name: str
    mass_kg: float = 20.0
    category: str | None = None  # The goal category that it belongs to.
    top_m: float | None = None  # The height of a surface that small things can stand on.
    looks: list[Mesh] = field(default_factory=list)
    solids: list[Mesh] = field(default_factory=list)

    @functools.cached_property
    def size(self) -> Vector:
        low, high = shapes.bounds(self.looks)
        return 2 * float(max(high[0], -low[0])), float(high[1]), 2 * float(max(high[2], -low[2]))

    def box(
        self, size: Vector, base: Vector, material: Material | None, radius: float = 0.0, *, solid: bool = True
    ) -> None:
        """`base` is the middle of the box's underside. Without a material it is only collided with."""
        centre = (base[0], base[1] + size[1] / 2, base[2])
        if material:
            self.looks.append(shapes.box(size, centre, material, radius))
        if solid:
            self.solids.append(shapes.box(size, centre))

    def turned(
        self, profile: Profile, material: Material, at: Vector = (0, 0, 0), stretch: float = 1.0, *, solid: bool = True
    ) -> None:
        """A lathed part, `stretch` times as deep as it is wide."""
        self.looks.append(shapes.moved(shapes.lathe(profile, material, 16), at, scale=(1, 1, stretch)))
        if solid:
            self.solids.append(shapes.moved(shapes.lathe(profile, sides=8), at, scale=(1, 1, stretch)))

    def legs(self, width: float, depth: float, height: float, material: Material, thickness: float = 0.045) -> None:
        for x, z in itertools.product((-width / 2, width / 2), (-depth / 2, depth / 2)):
            self.box((thickness, height, thickness), (x, 0, z), material)

    def cushion(self, size: Vector, centre: Vector, material: Material, degrees: Vector) -> None:
        """Soft, so nothing collides with it."""
        self.looks.append(shapes.moved(shapes.box(size, (0, 0, 0), material, min(size) / 2), centre, degrees))

    def picture(self, width: float, height: float, centre: Vector, material: Material) -> None:
        self.looks.append(shapes.panel(width, height, centre, material))
