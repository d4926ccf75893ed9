"""The commit marker: the group's own `zarr.json`, which is replaced atomically.

It holds every array's metadata (Zarr's consolidated form), so stock `zarr` and our reader both see a store change
in one step.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, JsonValue, ValidationError

from clawback.core.errors import ClawbackError, CorruptError
from clawback.core.record import Foreign, Record
from clawback.core.store.chunks import MAX_CHUNK_BYTES, Chunking
from clawback.core.store.layout import METADATA_FILE, Spec, Unit

FORMAT = "clawback-recording"
FORMAT_VERSION = 1
_BLANK_DIGEST = "0" * 64

Status: TypeAlias = Literal["recording", "complete", "failed", "incomplete"]
EndReason: TypeAlias = Literal["stop", "step_limit", "model_error", "physics_error", "error", "crashed"]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=1 << 40)]
Segment: TypeAlias = tuple[Count, str]  # Where a run of rows ends, and the SHA-256 of its little-endian C-order bytes.
GROUP_METADATA: dict[str, JsonValue] = {"zarr_format": 3, "node_type": "group", "attributes": {}}


class State(Record):
    """A sealed store lists its segments here. A live one lists them in its journal, whose committed part is pinned."""

    status: Status = "recording"
    end_reason: EndReason | None = None
    error: str | None = None
    segments: dict[str, list[Segment]] | None = None
    journal: Segment | None = None
    trajectory_digest: str | None = None

    @property
    def sealed(self) -> bool:
        return self.segments is not None


@dataclass(frozen=True)
class Marker:
    state: State
    arrays: dict[str, tuple[Chunking, int]]  # With each one's row count.
    content_digest: str
    data: bytes

    @classmethod
    def decode(cls, data: bytes, path: str) -> Self:
        def corrupt(cause: str) -> CorruptError:
            return CorruptError(path, METADATA_FILE, "all arrays and frames", cause)

        try:
            group = _Group.model_validate_json(data)
        except ValidationError:
            raise corrupt("it is not the Zarr metadata of a recording") from None
        attributes = dict(group.attributes)
        kind, version, claimed = (attributes.pop(key, None) for key in ("format", "format_version", "content_digest"))
        if kind == FORMAT and version != FORMAT_VERSION:
            raise ClawbackError(
                f"{path} has format version {str(version)[:20]}, and this release reads version {FORMAT_VERSION}. "
                "Upgrade Clawback."
            )
        if (
            not isinstance(claimed, str)
            or _sha256(data.replace(claimed.encode(), _BLANK_DIGEST.encode(), 1)) != claimed
        ):
            raise corrupt("it does not match its own digest")
        try:
            nodes = group.consolidated_metadata.metadata
            arrays = {name: node.chunking() for name, node in nodes.items() if isinstance(node, _Array)}
            return cls(State.model_validate(attributes), arrays, claimed, data)
        except ValueError as error:
            raise corrupt(f"it describes an impossible store ({str(error)[:200]})") from None

    def node_files(self) -> dict[str, bytes]:
        """What each inner `zarr.json` holds, by the path of its node. Those of a live store claim no rows."""
        nodes = json.loads(self.data)["consolidated_metadata"]["metadata"]
        for name in () if self.state.sealed else self.arrays:
            nodes[name]["shape"][0] = 0
        return {name: encode_json(node) for name, node in nodes.items()}


def _node_metadata(arrays: dict[str, tuple[Chunking, int]]) -> dict[str, JsonValue]:
    """The `zarr.json` of every array and inner group, by path."""
    groups: dict[str, JsonValue] = {name.split("/")[0]: GROUP_METADATA for name in arrays}
    return groups | {name: chunking.metadata(rows) for name, (chunking, rows) in arrays.items()}


def encode_marker(state: State, arrays: dict[str, tuple[Chunking, int]]) -> bytes:
    """The content digest is that of these very bytes, with zeros in its own place."""
    identity = {"content_digest": _BLANK_DIGEST, "format": FORMAT, "format_version": FORMAT_VERSION}
    consolidated = {"kind": "inline", "must_understand": False, "metadata": _node_metadata(arrays)}
    attributes = identity | state.model_dump(mode="json")
    data = encode_json({**GROUP_METADATA, "attributes": attributes, "consolidated_metadata": consolidated})
    return data.replace(_BLANK_DIGEST.encode(), _sha256(data).encode(), 1)


def encode_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class _Configuration(Foreign):
    chunk_shape: tuple[Annotated[int, Field(ge=1)], ...] = Field(default=(1,), min_length=1)
    separator: str = "/"


class _Configured(Foreign):
    configuration: _Configuration


class _Attributes(Foreign, extra="allow"):
    first_axis: Unit


class _Array(Foreign):
    node_type: Literal["array"]
    shape: tuple[Count, ...] = Field(min_length=1, max_length=4)
    data_type: Literal["float32", "int32", "uint8"]
    chunk_grid: _Configured
    chunk_key_encoding: _Configured
    attributes: _Attributes

    def chunking(self) -> tuple[Chunking, int]:
        spec = Spec(self.data_type, self.shape[1:], self.attributes.first_axis, self.attributes.model_extra or {})
        sealed = self.chunk_key_encoding.configuration.separator == "/"
        chunking = Chunking(spec, self.chunk_grid.configuration.chunk_shape[0], sealed)
        if chunking.chunk_rows * chunking.row_bytes > MAX_CHUNK_BYTES:
            raise ValueError(f"a chunk is over the limit of {MAX_CHUNK_BYTES >> 20} MiB")
        return chunking, self.shape[0]


class _InnerGroup(Foreign):
    node_type: Literal["group"]


_NodeName: TypeAlias = Annotated[str, Field(pattern=r"^\w+(/\w[\w.]*)?$")]


class _Consolidated(Foreign):
    metadata: dict[_NodeName, Annotated[_Array | _InnerGroup, Field(discriminator="node_type")]] = {}


class _Group(Foreign):
    attributes: dict[str, JsonValue]
    consolidated_metadata: _Consolidated = _Consolidated.model_construct()
