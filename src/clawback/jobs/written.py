"""Where `import` and `replay` put a recording, and what is there already."""

from pathlib import Path

from clawback.core.errors import CorruptError, UsageError
from clawback.core.store import STORE_NAME, Recording
from clawback.jobs.sources import Source, output_folder
from clawback.replay.humanclaw.folder import MANIFEST


def destination(source: Source, output: Path) -> Path:
    folder = output_folder(source, output)
    if folder.is_dir() and (folder.samefile(source.folder) or (folder / MANIFEST).exists()):
        raise UsageError(f"{folder} holds a rollout that must stay as it is. Choose another --output.")
    return folder


def intact_recording(folder: Path) -> Recording | None:
    """The recording in `folder`, if there is one and it passes its integrity check."""
    if not (folder / STORE_NAME).exists():
        return None
    try:
        (recording := Recording(folder)).check()
    except CorruptError:
        return None
    return recording
