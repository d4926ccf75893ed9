"""Reading users' files with clear errors, and writing ours atomically."""

import difflib
import functools
import gzip
import hashlib
import io
import json
import math
import os
import secrets
import tokenize
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from pydantic import BaseModel, JsonValue, ValidationError

from clawback.core.arrays import Array
from clawback.core.errors import ClawbackError

MAX_JSON_BYTES = 256 << 20
MAX_NPZ_BYTES = 1 << 30
ZIP_ERRORS = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

Model = TypeVar("Model", bound=BaseModel)


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence naming the nearest valid word, or else listing them."""
    words = list(valid)
    nearest = difflib.get_close_matches(word.lower(), words, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(words[:30])}{', ...' if len(words) > 30 else ''}."


def read_bytes(path: Path, limit: int = MAX_JSON_BYTES) -> bytes:
    """A file's contents, gunzipped if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = b"".join(_blocks(file, limit))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ClawbackError(f"Cannot read {path}: {cause}. Check the path, or restore the file.") from None
    if len(data) > limit:
        raise ClawbackError(f"{path} holds more than the limit of {limit >> 20} MiB. Check that it is the right file.")
    return data


def _blocks(file: IO[bytes] | gzip.GzipFile, limit: int) -> Iterator[bytes]:
    while limit >= 0 and (block := file.read(1 << 16)):
        limit -= len(block)
        yield block


def parse_json(data: bytes | str, origin: object) -> JsonValue:
    try:
        value: JsonValue = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ClawbackError(f"{origin} is not valid JSON: {error}. Correct or restore it.") from None
    return value


def validate(model: type[Model], value: object, origin: object) -> Model:
    """`value` as a `model`, or an error naming the first bad key."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = error.errors()
        problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
        key = ".".join(map(str, problem["loc"])) or "the top level"
        name = str(problem["loc"][-1]) if problem["loc"] else ""
        if problem["type"] == "extra_forbidden":
            raise ClawbackError(f"{origin}: unknown key {key!r}. {suggest(name, _keys(model))}") from None
        if problem["type"] == "missing" and isinstance(problem["input"], dict):
            typed = difflib.get_close_matches(name, [str(k) for k in problem["input"]], n=1, cutoff=0.75)
            way_out = f"Is {typed[0]!r} meant to be {name!r}?" if typed else "Add it."
            raise ClawbackError(f"{origin}: the key {key!r} is missing. {way_out}") from None
        found = repr(problem["input"])[:80]
        raise ClawbackError(f"{origin}: {key} is {found}. {problem['msg']}. Correct it.") from None


def _keys(model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    return [key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())]


def read_model(model: type[Model], path: Path) -> Model:
    return validate(model, parse_json(read_bytes(path), path), path)


def read_npz(file: Path | IO[bytes], origin: object = None, names: Container[str] | None = None) -> dict[str, Array]:
    """An NPZ's arrays, or those in `names`. Pickles and absurd sizes are refused before anything is allocated."""
    origin = origin or file
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_NPZ_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_NPZ_BYTES >> 20} MiB")
            return {
                member.filename.removesuffix(".npy"): _read_array(open_member(archive, member), member.file_size)
                for member in archive.infolist()
                if names is None or member.filename.removesuffix(".npy") in names
            }
    except _UNREADABLE as error:
        raise ClawbackError(f"Cannot read {origin} as an NPZ: {error}. Restore it or save it again.") from None


def npz_bytes(arrays: Mapping[str, Array], compressed: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """`zipfile` bounds how much it unpacks only for these two methods."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed with something other than deflate")
    return archive.open(member)


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, False for a name that no file could have."""
    return os.path.isfile(path)  # noqa: PTH113


def absolute(path: Path) -> Path:
    """Without resolving links: a prepared dataset is made of them, and their targets lack the files beside them."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def read_npy(path: Path) -> Array:
    try:
        return _read_array(path.open("rb"), path.stat().st_size)
    except _UNREADABLE as error:
        raise ClawbackError(f"Cannot read {path} as a NumPy array: {error}. Restore it or save it again.") from None


# NumPy parses a header with Python's own parser.
_UNREADABLE = (*ZIP_ERRORS, SyntaxError, TypeError, tokenize.TokenError)


def _read_array(file: IO[bytes], size: int) -> Array:
    npy = np.lib.format
    with file:
        major, _ = npy.read_magic(file)
        shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)
        if math.prod(shape) * max(dtype.itemsize, 1) > size or not all(0 <= side < 1 << 31 for side in shape):
            raise ValueError(f"an array claims the shape {shape}, which is more than the file holds")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def sha256_file(path: Path) -> str:
    """A file's SHA-256, computed once a process for as long as the file is untouched."""
    try:
        stat = path.stat()
        return _sha256(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    except OSError as error:
        raise ClawbackError(f"Cannot read {path}: {error.strerror}. Check the path, or restore the file.") from None


@functools.lru_cache(maxsize=16384)
def _sha256(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """The SHA-256 of JSON-like values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@contextmanager
def atomic_path(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary sibling of `path`, with the same suffix, which replaces it if the block succeeds.

    What can be made again need not be `durable`, which waits for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(4)}.tmp{path.suffix}")
    try:
        yield temporary
        if durable:
            sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes | str, durable: bool = True) -> None:
    with atomic_path(path, durable) as temporary:
        temporary.write_bytes(data.encode() if isinstance(data, str) else data)


def write_if_changed(path: Path, data: bytes, durable: bool = True) -> None:
    if not path.is_file() or path.read_bytes() != data:
        write_atomically(path, data, durable)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
