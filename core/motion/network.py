"""The flow-matching transformer, arranged for inference on 20 tokens, in float32 throughout.

The solver visits the same times in every chunk, so all that depends on time alone is tabulated at load, and two
fifths of the weights are never needed again. What remains is bound by small matrix products.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

import torch
from torch import Tensor
from torch.nn import functional

from clawback.core.actions import Skill
from clawback.core.frames import CHUNK_FRAMES
from clawback.core.motion.conditions import ENCODERS, embed_condition, linear, mlp
from clawback.core.motion.weights import Architecture

HISTORY_FRAMES = 5
_TOKENS = HISTORY_FRAMES + CHUNK_FRAMES


class _Linear:
    """On a CPU the weights are packed once for oneDNN, which is over twice as fast here as `torch.nn.Linear`."""

    def __init__(self, tensors: Mapping[str, Tensor], name: str, device: torch.device, *, gelu: bool = False) -> None:
        self._weight, self._bias = tensors[f"{name}.weight"].to(device), tensors[f"{name}.bias"].to(device)
        self._gelu = gelu
        if device.type == "cpu" and torch.backends.mkldnn.enabled and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _TOKENS)
        self._packed = self._weight.is_mkldnn

    def __call__(self, values: Tensor) -> Tensor:
        if self._packed:
            after, form = ("gelu", "tanh") if self._gelu else ("none", "")
            result: Tensor = torch.ops.mkldnn._linear_pointwise.default(
                values, self._weight, self._bias, after, [], form
            )
            return result
        result = functional.linear(values, self._weight, self._bias)
        return functional.gelu(result, approximate="tanh") if self._gelu else result


def _modulations(
    tensors: Mapping[str, Tensor], name: str, times: Tensor, device: torch.device
) -> list[Sequence[Tensor]]:
    """For each time: shift, 1 + scale and, in a block, gate; then the same three for its MLP."""
    table = linear(tensors, f"{name}.adaLN_modulation.1", times).view(len(times), -1, times.shape[1])
    table[:, 1::3] += 1
    return [row.unbind() for row in table.to(device)]


def _modulate(tokens: Tensor, shift: Tensor, gain: Tensor) -> Tensor:
    return torch.layer_norm(tokens, gain.shape, gain, shift, 1e-6)


class _Block:
    def __init__(
        self, tensors: Mapping[str, Tensor], name: str, times: Tensor, heads: int, device: torch.device
    ) -> None:
        self._qkv, self._project = (_Linear(tensors, f"{name}.attn.{part}", device) for part in ("qkv", "proj"))
        self._widen = _Linear(tensors, f"{name}.mlp.0", device, gelu=True)
        self._narrow = _Linear(tensors, f"{name}.mlp.2", device)
        self._modulations, self._heads = _modulations(tensors, name, times, device), heads

    def __call__(self, tokens: Tensor, tick: int) -> Tensor:
        shift, gain, gate, mlp_shift, mlp_gain, mlp_gate = self._modulations[tick]
        qkv = self._qkv(_modulate(tokens, shift, gain)).view(1, _TOKENS, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        query, key, value = qkv.unbind()
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(_TOKENS, -1)
        tokens = torch.addcmul(tokens, gate, self._project(attended))
        return torch.addcmul(tokens, mlp_gate, self._narrow(self._widen(_modulate(tokens, mlp_shift, mlp_gain))))


class Base:
    """One variant of the base network, shared by its skills. A tick is half a solver step."""

    def __init__(self, tensors: Mapping[str, Tensor], shape: Architecture, steps: int, device: torch.device) -> None:
        self.shape, self.steps, self.device = shape, steps, device
        table = tensors["t_embedder.pe"]
        rows = torch.arange(2 * steps) / (2 * steps) * (len(table) - 1)
        encoded = torch.lerp(table[rows.floor().long()], table[rows.ceil().long()], rows.frac()[:, None])
        self.times = functional.silu(mlp(tensors, "t_embedder.mlp", encoded))
        self.blocks = self.load_blocks(tensors, "blocks")
        self._positions = tensors["pos_enc.pe"][0, :_TOKENS].clone().to(device)
        self._input, self._output = _Linear(tensors, "in_fc", device), _Linear(tensors, "final_layer.linear", device)
        self._modulations = _modulations(tensors, "final_layer", self.times, device)

    def load_blocks(self, tensors: Mapping[str, Tensor], name: str) -> list[_Block]:
        layers = range(self.shape.num_layers)
        return [_Block(tensors, f"{name}.{layer}", self.times, self.shape.num_heads, self.device) for layer in layers]

    def encode(self, frames: Tensor) -> Tensor:
        return self._input(frames) + self._positions

    def decode(self, tokens: Tensor, tick: int) -> Tensor:
        return self._output(_modulate(tokens, *self._modulations[tick]))[HISTORY_FRAMES:]


class SkillNetwork:
    """The base with one skill's control branch."""

    def __init__(self, base: Base, skill: Skill, tensors: Mapping[str, Tensor]) -> None:
        self.base, self._skill = base, skill
        self._encoder = {name: tensors[name] for name in tensors if name.startswith(ENCODERS[skill])}
        self._blocks = base.load_blocks(tensors, "ctrl_blocks")
        self._links = [_Linear(tensors, f"zero_linears.{layer}", base.device) for layer in range(len(self._blocks))]

    def embed(self, condition: Sequence[float]) -> Tensor:
        return embed_condition(self._skill, condition, self._encoder).to(self.base.device)

    def velocity(self, history: Tensor, noisy: Tensor, embedding: Tensor, tick: int, helper: Executor | None) -> Tensor:
        """A layer's two branches are independent, so `helper` runs one of them, with no effect on any bit."""
        tokens = self.base.encode(torch.cat([history, noisy]))
        for block, control, link in zip(self.base.blocks, self._blocks, self._links, strict=True):
            pending = helper.submit(block, tokens, tick) if helper else None
            steering = link(control(tokens + embedding, tick))
            # On a busy machine the helper may not have started yet, and waiting for it would cost more than the work.
            tokens = steering + (pending.result() if pending and not pending.cancel() else block(tokens, tick))
        return self.base.decode(tokens, tick)

    def sample(self, history: Tensor, noise: Tensor, condition: Sequence[float], helper: Executor | None) -> Tensor:
        """Carry noise from time 0 to 1 by the midpoint rule."""
        embedding, step = self.embed(condition), 1 / self.base.steps
        history, frames = history.to(self.base.device), noise.to(self.base.device)
        for tick in range(0, 2 * self.base.steps, 2):
            middle = frames + step / 2 * self.velocity(history, frames, embedding, tick, helper)
            frames = frames + step * self.velocity(history, middle, embedding, tick + 1, helper)
        return frames.cpu()
