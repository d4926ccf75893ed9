import getpass
import shutil
import zipfile

import pytest
from crash.room import FIRST, clawback, shared_room, succeed, unbroken, write_room

from clawback.core.store import Recording

READERS = ("verify", "metrics", "render", "compose", "pack", "replay", "export", "report")


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize(
    ("file", "named"),
    [("body/root_position/c/0/0", "body/root_position, frames 0-59"), ("zarr.json", "all arrays and frames")],
)
def test_each_command_names_the_damage(once, tmp_path, command, file, named):
    if command == "replay":  # It reads the commands, and no pose.
        file, named = (text.replace("body/root_position", "command/xb_world_75") for text in (file, named))
    folder = shutil.copytree(unbroken(once) / FIRST, tmp_path / "in")
    (folder / "rollout.zarr" / file).unlink()
    result = clawback(command, folder, "--output", tmp_path / "out", *shared_room(once).assets)
    assert result.code == 1
    assert named in " ".join((result.out + result.err).split())


def test_each_command_reads_a_pack_that_was_sent_on_alone(once, tmp_path):
    succeed(*write_room(tmp_path / "mine").run(tmp_path / "mine/run", "--max-steps", 1))
    succeed("pack", tmp_path / "mine/run", "--with-assets", "--output", sent := tmp_path / "寄 é.zip")
    shutil.rmtree(tmp_path / "mine")
    succeed("info", sent)
    for command in READERS:
        succeed(command, sent, "--output", tmp_path / command)
    assert Recording(tmp_path / "replay").trajectory_digest == Recording(sent).trajectory_digest


def test_no_recording_holds_the_user_s_name(tmp_path, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "quillon")
    monkeypatch.setenv("HOME", str(tmp_path / "quillon"))
    succeed(*write_room(tmp_path / "scratch/quillon").run(tmp_path / "quillon/run", "--max-steps", 1))
    succeed("replay", tmp_path / "quillon/run", "--output", tmp_path / "replayed")
    for name in ("quillon/run", "replayed"):
        succeed("pack", tmp_path / name, "--with-assets", "--force", "--output", packed := tmp_path / "shared.zip")
        with zipfile.ZipFile(packed) as archive:
            arrays = [name.rpartition("/c/")[0] for name in archive.namelist() if "/c/" in name]
        assert "header/json" in arrays
        assert b"quillon" not in packed.read_bytes() + b"".join(
            Recording(packed).array(name).tobytes() for name in arrays
        )
