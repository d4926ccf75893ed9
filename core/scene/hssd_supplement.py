"""The archive of meshes that the benchmark needs and HSSD lacks: downloading it, and taking checked files out."""

import gzip
import io
import shutil
import tarfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO, Annotated

from pydantic import NonNegativeInt, StringConstraints

from clawback.core.errors import ClawbackError, MissingError, how_to_install
from clawback.core.files import atomic_path, sha256_file
from clawback.core.record import Foreign
from clawback.core.scene.episodes import Name

_SPARE_BYTES = 64 << 20  # What an archive may hold beyond the files that supplement.json lists.
_HEADER_BYTES = 1 << 20
_BY_HAND = "download it yourself and give it with --supplement"


class Pin(Foreign):
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{64}$", to_lower=True)]
    size_bytes: NonNegativeInt

    @property
    def blob_name(self) -> str:
        return f"{self.sha256}.glb"

    def matches(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.size_bytes and sha256_file(path) == self.sha256


class _Hub(Foreign):
    repo_id: str
    filename: str
    repo_type: str = "dataset"
    revision: str | None = None


class Supplement(Foreign):
    files: dict[Name, Pin]
    hf: _Hub | None = None

    @property
    def unpacked_bytes(self) -> int:
        return sum(pin.size_bytes + 2048 for pin in self.files.values())


def download_archive(supplement: Supplement) -> Path:
    """The archive in Hugging Face's cache, fetched with the user's login if it is not there yet."""
    if not (hub := supplement.hf):
        raise MissingError("supplement.json does not say where the archive is. Give it with --supplement.")
    what = f"{hub.filename} of {hub.repo_id} on Hugging Face"
    try:
        from huggingface_hub import hf_hub_download
    except ModuleNotFoundError:
        raise MissingError(f"Fetching {what} needs huggingface_hub. {how_to_install('hssd')}. Or {_BY_HAND}.") from None
    try:
        return Path(hf_hub_download(hub.repo_id, hub.filename, repo_type=hub.repo_type, revision=hub.revision))
    except Exception as error:  # noqa: BLE001 - its errors share no base, and its HTTP library changes between releases
        statuses = {getattr(getattr(each, "response", None), "status_code", None) for each in (error, error.__cause__)}
        if statuses & {401, 403}:
            raise MissingError(
                f"Access to {what} has not been granted. Request it on the dataset's page and log in with "
                f"`hf auth login`, or {_BY_HAND}."
            ) from None
        cause = f"HTTP {max(filter(None, statuses))}" if any(statuses) else type(error).__name__
        raise MissingError(f"Cannot download {what} ({cause}). Try again, or {_BY_HAND}.") from None


def extract_blobs(archive: Path, wanted: Iterable[Pin], folder: Path, expected_bytes: int) -> None:
    """Files are named after their checked hash, never after the archive's member."""
    left = {PurePosixPath("blobs", pin.blob_name): pin for pin in wanted}
    try:
        with gzip.open(archive) as file, tarfile.open(fileobj=(stream := _Rationed(file)), mode="r|") as tar:
            for member in tar:
                _check_member(member, expected_bytes + _SPARE_BYTES)
                stream.allowance = member.size + _HEADER_BYTES
                if (pin := left.pop(PurePosixPath(member.name), None)) and (blob := tar.extractfile(member)):
                    _save(blob, member, pin, folder)
    except (gzip.BadGzipFile, tarfile.TarError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise ClawbackError(f"{archive} is not the supplement: {error}. Download it again.") from None
    if left:
        raise ClawbackError(
            f"{archive} lacks {len(left)} of the meshes, such as {next(iter(left))}. Download it again."
        )


def _check_member(member: tarfile.TarInfo, limit: int) -> None:
    path, name = PurePosixPath(member.name), repr(member.name[:100])
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"its member {name} points outside the archive")
    if not (member.isdir() or member.isfile()) or member.issparse():
        raise ValueError(f"its member {name} is not a plain file")
    if not 0 <= member.size <= limit - member.offset_data:
        raise ValueError(f"it unpacks to more than the {limit >> 20} MiB that supplement.json allows")


def _save(blob: IO[bytes], member: tarfile.TarInfo, pin: Pin, folder: Path) -> None:
    with atomic_path(folder / pin.blob_name) as temporary:
        with temporary.open("wb") as file:
            shutil.copyfileobj(blob, file)
        if not pin.matches(temporary):
            raise ValueError(f"{member.name} does not have the size and SHA-256 in supplement.json")


class _Rationed(io.RawIOBase):
    """`tarfile` reads a member's extended header into memory, however long it claims to be."""

    def __init__(self, file: gzip.GzipFile) -> None:
        self._file, self.allowance = file, _HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0:
            raise ValueError("a member's header is absurdly long")
        return self._file.read(size)
