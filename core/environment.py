"""The platform and libraries that a trajectory's last bits may depend on. Nothing here names a host or a user."""

import contextlib
import platform
from importlib import metadata
from pathlib import Path

_PACKAGES = ("clawback", "numpy", "scipy", "mujoco-core", "habitat-sim", "torch", "moderngl", "numcodecs", "openai")


def describe_environment() -> dict[str, str]:
    facts = {
        "platform": f"{platform.system()} {platform.machine()}",
        "libc": " ".join(platform.libc_ver()),
        "cpu": _cpu(),
        "python": platform.python_version(),
    }
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    return facts


def _cpu() -> str:
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or "unknown"
