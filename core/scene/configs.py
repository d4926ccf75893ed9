"""The JSON files of a Habitat scene dataset, with Habitat's defaults."""

import difflib
import functools
import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.record import MAX_MAGNITUDE, Foreign, Number, Triple

MAX_OBJECTS = 20_000


def _no_zero(scale: Triple) -> Triple:
    if min(map(abs, scale)) < 1 / MAX_MAGNITUDE:
        raise ValueError("a scale of zero leaves nothing")
    return scale


Scale = Annotated[Triple, AfterValidator(_no_zero)]


class _Config(Foreign):
    """Habitat has many keys that we ignore, so only one that is nearly ours counts as a typing error."""

    @model_validator(mode="before")
    @classmethod
    def _catch_typos(cls, value: object) -> object:
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields and (meant := _nearly(cls, key)):
                raise ValueError(f"unknown key {key!r}: did you mean {meant!r}?")
        return value


@functools.lru_cache(maxsize=1024)
def _nearly(model: type[Foreign], key: str) -> str | None:
    return next(iter(difflib.get_close_matches(key.lower(), model.model_fields, n=1, cutoff=0.88)), None)


class Section(_Config):
    paths: dict[str, tuple[str, ...]] = {}


class DatasetConfig(_Config):
    stages: Section
    objects: Section = Section()
    scene_instances: Section


class AssetConfig(_Config):
    """An object's or a stage's config."""

    render_asset: str
    collision_asset: str | None = None
    up: Triple = (0.0, 1.0, 0.0)
    front: Triple = (0.0, 0.0, -1.0)
    scale: Scale = (1.0, 1.0, 1.0)
    mass: Number = Field(default=1.0, ge=0)
    friction_coefficient: Number = Field(default=0.5, ge=0)
    margin: Number = Field(default=0.04, ge=0)
    is_collidable: bool = True
    join_collision_meshes: bool = False
    use_bounding_box_for_collision: bool = False

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        lengths = math.hypot(*self.up) * math.hypot(*self.front)
        if lengths < 1e-6 or abs(sum(u * f for u, f in zip(self.up, self.front, strict=True))) > 1e-3 * lengths:
            raise ValueError("up and front must be directions at right angles")
        return self

    @property
    def scaling(self) -> Floats:
        return np.array(self.scale)

    @property
    def upright_from_asset(self) -> Floats:
        """The rotation that takes `up` to +Y and `front` to -Z."""
        return _upright(self.up, self.front)


@functools.lru_cache(maxsize=64)
def _upright(up: Triple, front: Triple) -> Floats:
    y, z = np.divide(up, np.linalg.norm(up)), -np.divide(front, np.linalg.norm(front))
    return np.stack([np.cross(y, z), y, z])


class Placement(_Config):
    template_name: str
    translation: Triple = (0.0, 0.0, 0.0)
    rotation: tuple[Number, Number, Number, Number] = (1.0, 0.0, 0.0, 0.0)  # wxyz
    uniform_scale: Number = 1.0
    non_uniform_scale: Scale = (1.0, 1.0, 1.0)
    motion_type: Annotated[Literal["STATIC", "DYNAMIC", "KINEMATIC"], BeforeValidator(lambda v: str(v).upper())] = (
        "DYNAMIC"
    )
    translation_origin: str | None = None

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if min(math.hypot(*self.rotation), abs(self.uniform_scale)) < 1 / MAX_MAGNITUDE:
            raise ValueError("rotation and uniform_scale cannot be zero")
        return self

    @property
    def scaling(self) -> Floats:
        return np.multiply(self.non_uniform_scale, self.uniform_scale)

    @property
    def rotation_xyzw(self) -> Floats:
        return quaternion.normalize([*self.rotation[1:], self.rotation[0]])


class SceneConfig(_Config):
    stage_instance: Placement
    object_instances: tuple[Placement, ...] = Field(default=(), max_length=MAX_OBJECTS)
    translation_origin: str = "COM"
    articulated_object_instances: tuple[object, ...] = ()

    @field_validator("articulated_object_instances")
    @classmethod
    def _refuse_articulated(cls, instances: tuple[object, ...]) -> tuple[object, ...]:
        if instances:
            raise ValueError("articulated objects are not supported, so remove them or make them rigid")
        return instances
