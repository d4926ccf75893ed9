import re
import shutil

import pytest
from crash.episode import record

from clawback.core.errors import CorruptError
from clawback.core.store import Recording

DAMAGE = {
    "deleted": lambda data, other: None,
    "emptied": lambda data, other: b"",
    "cut": lambda data, other: data[:-1],
    "altered": lambda data, other: (
        data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]
    ),
    "swapped": lambda data, other: other,
}


class Interrupted(BaseException):
    pass


def interrupt_after_two_steps(news):
    if news == "frames 30":
        raise Interrupted


@pytest.fixture(params=["sealed", "live"])
def store(request, tmp_path):
    if request.param == "sealed":
        return record(tmp_path).path
    with pytest.raises(Interrupted):
        record(tmp_path, 3, interrupt_after_two_steps)
    return Recording(tmp_path).path


def read_everything(recording):
    tables = recording.poses(), recording.reset_pose, recording.contacts, recording.pairs
    arrays = [column for table in tables for column in table.columns().values()]
    arrays += [recording.commands(), recording.frame_step, recording.target_pixels, *map(recording.image, range(2))]
    return [array.tobytes() for array in arrays], recording.header, recording.decisions, recording.prompts()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_named_and_never_read_as_data(store, damage):
    truth = read_everything(Recording(store))
    contents = {path: path.read_bytes() for path in sorted(store.rglob("*")) if path.is_file()}
    for path, data in contents.items():
        # The most plausible stand-in: a file of the same kind, as near in size as there is.
        alike = (
            other
            for file, other in contents.items()
            if other != data and (file.suffix == ".json") == (path.suffix == ".json")
        )
        damaged = DAMAGE[damage](data, min(alike, key=lambda other: abs(len(other) - len(data))))
        path.unlink() if damaged is None else path.write_bytes(damaged)
        with pytest.raises(CorruptError) as caught:
            Recording(store).check()
        assert str(path.relative_to(store)).startswith(caught.value.array)
        assert re.search("frames", caught.value.where) or caught.value.array == "header/json"
        if path.name == "zarr.json" and path.parent != store:  # Kept for other programs; we read the marker's copy.
            assert read_everything(Recording(store)) == truth
        else:
            with pytest.raises(CorruptError):
                read_everything(Recording(store))
        path.write_bytes(data)
    Recording(store).check()


def test_two_steps_that_trade_places_are_named_by_their_frames(tmp_path):
    with pytest.raises(Interrupted):
        record(tmp_path, 3, interrupt_after_two_steps)
    first, second = sorted(tmp_path.glob("rollout.zarr/body/root_position/c.*"))
    data = first.read_bytes()
    shutil.copy(second, first)
    second.write_bytes(data)
    with pytest.raises(CorruptError, match="body/root_position, frames 15-29"):
        Recording(tmp_path).poses(20, 21)
