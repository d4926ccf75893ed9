"""This process's one OpenGL context, on the GPU that `CLAWBACK_DEVICE` names or else the best device there is."""

import contextlib
import ctypes
import functools
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import moderngl

from clawback.core.cores import own_cores
from clawback.core.errors import MissingError, UsageError

INSTALL_EGL = (
    "Install Mesa (`apt install libegl1 libegl-mesa0 libgl1-mesa-dri`, or `dnf install mesa-libEGL mesa-dri-drivers`), "
    "or your GPU driver's EGL library (in a container, set NVIDIA_DRIVER_CAPABILITIES=all)."
)
_LIBRARY = "libEGL.so.1"
_EGL_EXTENSIONS, _EGL_CUDA_DEVICE_NV = 0x3055, 0x323A
_MAX_DEVICES = 64
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Device:
    index: int  # In EGL's order, which is not CUDA's.
    software: bool = False
    nvidia: bool = False
    cuda_ordinal: int | None = None  # Among the GPUs that CUDA_VISIBLE_DEVICES leaves; None if it hides this one.


@contextlib.contextmanager
def current() -> Iterator[moderngl.Context]:
    """The context, made current on this thread, which has it to itself. Blocks must not nest."""
    with _LOCK, _context() as context:
        yield context


def renderer_name() -> str:
    with current() as context:
        return str(context.info["GL_RENDERER"])


def wait_for_device() -> None:
    """moderngl holds Python's lock while it waits, which stalls the encoders' threads. This lets go of it."""
    if sys.platform != "darwin":
        _gl_finish()()


@functools.cache
def _gl_finish() -> Callable[[], object]:
    return ctypes.CFUNCTYPE(None)(_address(b"glFinish"))


def _address(name: bytes) -> int:
    try:
        locate = ctypes.CDLL(_LIBRARY).eglGetProcAddress
    except OSError:
        raise MissingError(f"Cannot render: the EGL library {_LIBRARY} is not installed. {INSTALL_EGL}") from None
    locate.restype, locate.argtypes = ctypes.c_void_p, [ctypes.c_char_p]
    return int(locate(name) or 0)


def is_software(context: moderngl.Context) -> bool:
    return any(name in context.info["GL_RENDERER"].lower() for name in ("llvmpipe", "softpipe", "software"))


@functools.cache
def _context() -> moderngl.Context:
    # For Mesa's rasteriser. With two threads a core, fewer frames wait for one that an encoder has displaced.
    os.environ.setdefault("LP_NUM_THREADS", str(min(2 * own_cores(), 8) if own_cores() > 1 else 0))
    cause = "EGL found no device"
    for options in [{}] if sys.platform == "darwin" else map(_egl_options, _candidates()):
        try:
            context = moderngl.create_context(330, standalone=True, **options)  # type: ignore[arg-type]
        except Exception as error:  # noqa: BLE001 - glcontext raises plain Exception
            cause = f"EGL gave no OpenGL 3.3 context ({error})"
        else:
            return context
    raise MissingError(f"Cannot render: {cause}. {INSTALL_EGL}")


def _egl_options(device: Device) -> dict[str, object]:
    # With EGL standing in for libGL, every function comes from eglGetProcAddress and no X11 library is needed.
    return {"backend": "egl", "device_index": device.index, "libegl": _LIBRARY, "libgl": _LIBRARY}


def _candidates() -> list[Device]:
    return choose_devices(list_devices(), os.environ.get("CLAWBACK_DEVICE", ""), os.environ.get("CUDA_VISIBLE_DEVICES"))


def choose_devices(devices: list[Device], wanted: str, cuda_visible: str | None) -> list[Device]:
    """The devices to try, best first. `wanted` is a GPU's index as nvidia-smi has it, or empty for any."""
    cuda = sorted((each for each in devices if each.cuda_ordinal is not None), key=lambda each: each.cuda_ordinal or 0)
    nvidia = [each for each in devices if each.nvidia]
    gpus = nvidia or [each for each in devices if not each.software]
    software = [each for each in devices if each.software]
    if not wanted:
        return software + gpus if cuda_visible in ("", "-1") else (cuda or gpus) + software
    if not gpus:
        if software:
            logging.getLogger(__name__).warning("EGL finds no GPU, so device %s is rendering on the CPU.", wanted)
        return software
    visible = [name.strip() for name in (cuda_visible or "").split(",")]
    if len(cuda) == len(visible) == 1 and visible[0].startswith(("GPU-", "MIG-")):
        return cuda
    if cuda and wanted in visible:
        return _numbered(cuda, str(visible.index(wanted)), wanted)
    return _numbered(cuda if cuda and cuda_visible is None else gpus, wanted, wanted)


def _numbered(gpus: list[Device], position: str, wanted: str) -> list[Device]:
    if not position.isdecimal() or int(position) >= len(gpus):
        raise UsageError(f"There is no GPU {wanted}: EGL finds {len(gpus)}. Choose another with --devices.")
    return [gpus[int(position)]]


def list_devices() -> list[Device]:
    addresses = [_address(b"eglQuery" + name) for name in (b"DevicesEXT", b"DeviceStringEXT", b"DeviceAttribEXT")]
    if not all(addresses):
        return []
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    query_devices = ctypes.CFUNCTYPE(integer, integer, pointer, pointer)(addresses[0])
    query_string = ctypes.CFUNCTYPE(ctypes.c_char_p, pointer, integer)(addresses[1])
    query_attribute = ctypes.CFUNCTYPE(integer, pointer, integer, pointer)(addresses[2])

    handles, count, ordinal = (pointer * _MAX_DEVICES)(), integer(), ctypes.c_ssize_t()
    query_devices(_MAX_DEVICES, handles, ctypes.byref(count))
    devices = []
    for index, handle in enumerate(handles[: count.value]):
        extensions = query_string(handle, _EGL_EXTENSIONS) or b""
        nvidia = b"EGL_NV_device_cuda" in extensions
        numbered = nvidia and query_attribute(handle, _EGL_CUDA_DEVICE_NV, ctypes.byref(ordinal))
        software = b"EGL_MESA_device_software" in extensions
        devices.append(Device(index, software, nvidia, ordinal.value if numbered else None))
    return devices
