"""The recording: a Zarr group that is crash-safe, checked on every read, and sealed when finished."""

from clawback.core.store.layout import (
    EARLIER_FOLDER,
    EGO_VIDEO,
    EXO_VIDEO,
    METRICS_FILE,
    PACK_NAME,
    REASONING_VIDEO,
    RENDER_REPORT,
    STORE_NAME,
    VERIFICATION_FILE,
    VIEW_VIDEOS,
    rollout_folder,
)
from clawback.core.store.marker import FORMAT_VERSION, EndReason, Status
from clawback.core.store.recording import Recording, intact_recording
from clawback.core.store.writer import Contents, Writer, write_recording

__all__ = [
    "EARLIER_FOLDER",
    "EGO_VIDEO",
    "EXO_VIDEO",
    "FORMAT_VERSION",
    "METRICS_FILE",
    "PACK_NAME",
    "REASONING_VIDEO",
    "RENDER_REPORT",
    "STORE_NAME",
    "VERIFICATION_FILE",
    "VIEW_VIDEOS",
    "Contents",
    "EndReason",
    "Recording",
    "Status",
    "Writer",
    "intact_recording",
    "rollout_folder",
    "write_recording",
]
