"""How each skill's condition becomes the embedding that its control branch adds to every token."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from clawback.core.actions import Skill

ENCODERS: dict[Skill, str] = {
    "walk_forward": "cond_encoder",
    "stand": "cond_token",
    "turn": "yaw_encoder",
    "step_climb_up": "hd_encoder",
    "sit": "h_encoder",
    "step_back": "xz_encoder",
    "side_walk": "x_encoder",
    "step_climb_down": "hd_encoder",
}


def embed_condition(skill: Skill, condition: Sequence[float], tensors: Mapping[str, Tensor]) -> Tensor:
    name = ENCODERS[skill]
    match skill, condition:
        case "stand", _:
            return tensors[name]
        case "turn", [degrees]:
            return mlp(tensors, name, torch.tensor([degrees / 75]))
        case "sit", [height]:
            return mlp(tensors, name, torch.tensor([(height - 0.45) / 0.4]))
        case "step_climb_up" | "step_climb_down", [rise, run]:
            return mlp(tensors, name, torch.tensor([4 * rise - 1, (run - 0.5) / 0.3]))
        case "side_walk", [x]:
            return _fourier(tensors, name, [x / 0.5], [x])
        case "step_back", [x, z]:
            return _fourier(tensors, name, _polar(x, z), [x, z])
        case "walk_forward", [x, z, yaw]:
            return _fourier(tensors, name, [*_polar(x, z), yaw / 90], [x, z, yaw / 90])
    raise ValueError(f"{list(condition)} is not a condition of {skill}")


def linear(tensors: Mapping[str, Tensor], name: str, values: Tensor) -> Tensor:
    return functional.linear(values, tensors[f"{name}.weight"], tensors[f"{name}.bias"])


def mlp(tensors: Mapping[str, Tensor], name: str, values: Tensor) -> Tensor:
    return linear(tensors, f"{name}.2", functional.silu(linear(tensors, f"{name}.0", values)))


def _polar(x: float, z: float) -> list[float]:
    distance = math.hypot(x, z)
    gain = 2 * (1 - math.exp(-distance)) / distance if distance else 0.0
    return [gain * x, gain * z, math.atan2(x, z) / math.pi, distance / 0.5]


def _fourier(tensors: Mapping[str, Tensor], name: str, plain: list[float], periodic: list[float]) -> Tensor:
    angles = torch.tensor(periodic)[:, None] * tensors[f"{name}.freqs"]
    features = torch.cat([torch.tensor(plain), torch.cat([angles.sin(), angles.cos()], dim=1).flatten()])
    hidden = linear(tensors, f"{name}.linear", features)
    return functional.layer_norm(hidden, hidden.shape, tensors[f"{name}.ln.weight"], tensors[f"{name}.ln.bias"], 1e-5)
