"""What this machine can do, and how to get what it lacks."""

import dataclasses
import functools
import importlib
import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

from clawback.batch import BatchOptions, Job, run_jobs
from clawback.batch.machine import plan_workers
from clawback.core import cache
from clawback.core.errors import MissingError, how_to_install

_TIMEOUT_S = 120


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str  # What was found, or else what is missing and how to install it.
    required: bool = True


def doctor(devices: tuple[int, ...] | str = ()) -> list[Check]:
    """Render a frame in a worker process, on each of `devices` (GPU numbers or "auto") or else on the default one.

    Native libraries are tried in workers too, so that one that crashes is reported like any other failure.
    """
    default = BatchOptions(workers=1, timeout_s=_TIMEOUT_S)
    checks = []
    for device in _numbers(devices):
        name = "rendering" if device is None else f"rendering on GPU {device}"
        checks += _run({name: _rendering}, dataclasses.replace(default, devices=() if device is None else (device,)))
    needed: dict[str, Callable[[], str]] = {
        "video": _video,
        "physics": functools.partial(_imports, "mujoco", "mujoco-core"),
        "ray casting": functools.partial(_imports, "igl", "libigl"),
        "compiled kernels": functools.partial(_imports, "numba", "numba"),
        "KTX2 textures": functools.partial(_imports, "opengl_basisu", "opengl-basisu"),
        "cache": _cache,
    }
    optional: dict[str, Callable[[], str]] = {
        "Habitat engine": _habitat,
        "hosted models": functools.partial(_extra, "openai", "models"),
        "learned motion": functools.partial(_extra, "torch", "motion"),
        "clusters": functools.partial(_extra, "ray", "ray"),
    }
    found = _run({**needed, **optional}, default)
    return checks + [dataclasses.replace(check, required=check.name in needed) for check in found]


def _numbers(devices: tuple[int, ...] | str) -> list[int | None]:
    if not isinstance(devices, str):
        return list(devices) or [None]
    planned = [worker.get("CLAWBACK_DEVICE") for worker in plan_workers(BatchOptions(devices="auto"), 1024)]
    return [int(number) if number else None for number in dict.fromkeys(planned)]


def _run(calls: dict[str, Callable[[], str]], options: BatchOptions) -> list[Check]:
    outcomes = run_jobs([Job(name, call) for name, call in calls.items()], options)
    return [Check(each.name, each.ok, each.unwrap() if each.ok else str(each.error)) for each in outcomes]


def _rendering() -> str:
    _imports("moderngl", "moderngl")
    from clawback.render.selftest import draw_test_frame

    return draw_test_frame(on_gpu="CLAWBACK_DEVICE" in os.environ)


def _video() -> str:
    _imports("av", "av")
    from clawback.render.selftest import encode_test_video

    return encode_test_video()


def _imports(module: str, package: str) -> str:
    try:
        importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise MissingError(
            f"{module} cannot be imported ({error}). Run: pip install --force-reinstall {package}"
        ) from None
    return f"{package} {metadata.version(package)}"


def _extra(package: str, extra: str) -> str:
    if importlib.util.find_spec(package) is None:
        raise MissingError(f"{package} is not installed. {how_to_install(extra)}")
    return f"{package} {metadata.version(package)}"


def _habitat() -> str:
    from clawback.core.physics.habitat import require_habitat

    require_habitat()
    return "Habitat-Sim, patched"


def _cache() -> str:
    cache.discard(cache.cached_folder("doctor", "probe", lambda folder: (folder / "probe").write_bytes(b"probe")))
    return str(cache.cache_root().parent)
