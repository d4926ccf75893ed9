"""The learned motion model: checked checkpoints, loaded as each skill is first used."""

import contextlib
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from clawback.core.actions import Action, Skill
from clawback.core.arrays import Floats
from clawback.core.cores import own_cores
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.motion.network import HISTORY_FRAMES, Base, SkillNetwork
from clawback.core.motion.weights import Checkpoint, Weights

STATE_WIDTH = 219


class MotionModel:
    """It holds no episode's state, so a worker keeps one for all its episodes."""

    def __init__(self, weights: Weights, device: str = "auto") -> None:
        self._weights, self._device = weights, choose_device(device)
        self._bases: dict[tuple[str, int], Base] = {}
        self._skills: dict[Skill, SkillNetwork] = {}
        seed = _load(weights.seed_pose).get("state")
        if not isinstance(seed, Tensor) or seed.shape != (HISTORY_FRAMES, STATE_WIDTH) or not seed.isfinite().all():
            raise ClawbackError(f"{weights.seed_pose} has no finite 'state' of 5 frames by 219. Restore it.")
        self.seed_history: Floats = seed.detach().float().numpy().copy()

    def sample(self, action: Action, history: Floats, noise: Floats) -> Floats:
        """The 15 states that follow 5 of history."""
        with _one_thread_an_operation(), self._helper() as helper:
            known, start = (torch.tensor(np.asarray(frames, np.float32)) for frames in (history, noise))
            return self.network(action.skill).sample(known, start, action.condition, helper).numpy()

    def network(self, skill: Skill) -> SkillNetwork:
        if skill not in self._skills:
            manifest = self._weights.manifest
            key = variant, steps = manifest.skills[skill].base_variant, manifest.steps(skill)
            if key not in self._bases:
                with self._tensors(manifest.base, rounded=variant == "bf16_roundtrip") as tensors:
                    self._bases[key] = Base(tensors, manifest.base.architecture, steps, self._device)
            with self._tensors(manifest.skills[skill], rounded=False) as tensors:
                self._skills[skill] = SkillNetwork(self._bases[key], skill, tensors)
        return self._skills[skill]

    @contextlib.contextmanager
    def _tensors(self, checkpoint: Checkpoint, *, rounded: bool) -> Iterator[Mapping[str, Tensor]]:
        path = self._weights.checked(checkpoint)
        state = _load(path).get("state_dict")
        if not isinstance(state, dict) or not all(isinstance(tensor, Tensor) for tensor in state.values()):
            raise ClawbackError(f"{path} has no 'state_dict' of tensors. Give the released checkpoints.")
        try:
            with _one_thread_an_operation():
                yield _AsFloat32(state, torch.bfloat16 if rounded else torch.float32)
        except KeyError as error:
            raise ClawbackError(f"{path} has no tensor {error}. Check that the manifest describes it.") from None

    def _helper(self) -> contextlib.AbstractContextManager[Executor | None]:
        """A second thread, where there is a core for it and the layers are wide enough to pay for the hand-over."""
        if self._device.type != "cpu" or own_cores() < 2 or self._weights.manifest.base.architecture.hidden_dim < 256:
            return contextlib.nullcontext()
        return ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))


class _AsFloat32(Mapping[str, Tensor]):
    """Converts each tensor as it is asked for, so that no whole copy of a checkpoint is ever held."""

    def __init__(self, state: dict[str, Tensor], through: torch.dtype) -> None:
        self._state, self._through = state, through

    def __getitem__(self, name: str) -> Tensor:
        return self._state[name].detach().to(self._through).to(torch.float32, copy=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._state)

    def __len__(self) -> int:
        return len(self._state)


@contextlib.contextmanager
def _one_thread_an_operation() -> Iterator[None]:
    """How a sum is split over threads changes its last bits, and a trajectory must not depend on the worker count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _load(path: Path) -> dict[str, object]:
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError):
        contents = None
    if not isinstance(contents, dict):
        raise ClawbackError(f"{path} is not a PyTorch file of plain tensors. Download it again.")
    return contents


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise UsageError(f"--device is {name!r}. Give auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise MissingError(f"PyTorch finds no CUDA device for --device {name}. Use --device cpu, or a CUDA build.")
    return torch.device(f"{kind}:{index}" if index else kind)
