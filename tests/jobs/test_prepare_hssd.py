import gzip
import hashlib
import io
import json
import shutil
import tarfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from clawback.core.errors import ClawbackError, UsageError
from clawback.core.scene.assets import AssetOptions
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.generated import write_home
from clawback.core.scene.hssd import CHECKOUT_MODIFICATIONS
from clawback.jobs.assets import check_assets
from clawback.jobs.prepare_hssd import prepare_hssd


def pin(path):
    return {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "size_bytes": path.stat().st_size}


def snapshot(folder):
    return {path: path.is_file() and (pin(path), path.stat().st_mtime_ns) for path in folder.rglob("*")}


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def pack(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for member, data in members:
            info = member if isinstance(member, tarfile.TarInfo) else tarfile.TarInfo(member)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


@dataclass
class Tree:
    """The generated home, taken apart into an HSSD download, a checkout's configs and a supplement."""

    hssd: Path
    checkout: Path
    blobs: list
    output: Path

    def prepare(self, members=None):
        archive = pack(self.output.with_name("supplement.tar.gz"), self.blobs if members is None else members)
        return prepare_hssd(self.hssd, self.output, supplement=archive, humanclaw=self.checkout)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return write_home(tmp_path_factory.mktemp("home")).dataset_config.parent


@pytest.fixture
def tree(home, tmp_path):
    hssd, configs = tmp_path / "hssd hab", tmp_path / "checkout" / CHECKOUT_MODIFICATIONS
    meshes = sorted(home.glob("objects/*.glb"))
    for mesh in meshes[3:]:
        put(mesh, hssd / "objects" / mesh.name[0] / mesh.name)
    put(meshes[1], hssd / "objects" / "decomposed" / meshes[0].name)  # The right name, and other contents.
    for config in home.glob("objects/*.json"):
        put(config, configs / "objects" / "humanclaw" / config.name)
    shutil.copytree(home / "stages", hssd / "stages")
    shutil.copytree(home / "scenes", configs / "scenes")
    put(meshes[0], hssd / "semantics" / "lexicon.json")
    folders = {"stages": "stages", "objects": "objects/*", "scene_instances": "scenes"}
    groups = {"objects": meshes, "stages": hssd.glob("stages/*"), "semantics": hssd.glob("semantics/*")}
    hub = {"repo_id": "example/supplement", "filename": "meshes.tar.gz", "repo_type": "dataset"}
    for name, value in {
        "hssd-hab.scene_dataset_config.json": {key: {"paths": {".json": [path]}} for key, path in folders.items()},
        "asset_requirements.json": {"assets": {key: {p.name: pin(p) for p in paths} for key, paths in groups.items()}},
        "supplement.json": {"files": {mesh.name: pin(mesh) for mesh in meshes[:3]}, "archive": {}, "hf": hub},
    }.items():
        (configs / name).write_text(json.dumps(value))
    blobs = [(f"blobs/{pin(mesh)['sha256']}.glb", mesh.read_bytes()) for mesh in meshes[:3]]
    return Tree(hssd, tmp_path / "checkout", blobs, tmp_path / "prepared")


def test_the_prepared_scene_is_the_original_and_hssd_is_untouched(tree, home):
    before = snapshot(tree.hssd)
    made = tree.prepare()
    assert (made.scenes, made.meshes_from_supplement) == (1, 3)
    original, prepared = (
        load_scene(path, "home") for path in (home / "home.scene_dataset_config.json", made.dataset_config)
    )
    assert [pin(each.render_asset) for each in prepared.instances] == [
        pin(each.render_asset) for each in original.instances
    ]
    assert snapshot(tree.hssd) == before
    assert all(path.is_symlink() for path in [*tree.output.glob("objects/humanclaw/*.glb"), tree.output / "semantics"])


def test_assets_finds_a_lost_mesh_and_a_second_run_repairs_it(tree):
    options = AssetOptions(tree.prepare().dataset_config)

    def state():
        return next(check.state for check in check_assets(options) if check.asset == "scenes")

    assert state() == "ok"
    next(tree.output.glob("supplement/*")).write_bytes(b"damaged")
    assert state() == "wrong"
    tree.prepare()
    assert state() == "ok"


def test_an_edited_config_is_not_replaced(tree):
    scene = tree.prepare().dataset_config.parent / "scenes" / "home.scene_instance.json"
    scene.write_text("mine")
    with pytest.raises(UsageError, match=scene.name):
        tree.prepare()
    assert scene.read_text() == "mine"


def test_a_changed_hssd_mesh_is_named_and_nothing_is_written(tree):
    mesh = sorted(tree.hssd.glob("objects/?/*.glb"))[-1]
    mesh.write_bytes(bytes(mesh.stat().st_size))
    with pytest.raises(ClawbackError, match=mesh.name):
        tree.prepare()
    assert not tree.output.exists()


def test_an_output_inside_hssd_is_refused(tree):
    with pytest.raises(UsageError, match="outside"):
        prepare_hssd(tree.hssd, tree.hssd / "prepared", humanclaw=tree.checkout)


def link(name, target, kind):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, str(target)
    return member


@pytest.mark.parametrize(
    "kind", ["climbs out", "absolute", "through blobs", "symlink", "hard link", "other contents", "long header"]
)
def test_a_hostile_archive_is_refused_and_writes_nothing_outside(tree, tmp_path, kind):
    (first, data), outside = tree.blobs[0], tmp_path / "escaped"
    hostile = {
        "climbs out": ("../../escaped", b"x"),
        "absolute": (str(outside), b"x"),
        "through blobs": ("blobs/../../../escaped", b"x"),
        "symlink": (link("blobs", tmp_path, tarfile.SYMTYPE), b""),
        "hard link": (link(first, outside, tarfile.LNKTYPE), b""),
        "other contents": (first, bytes(len(data))),
        "long header": ("a" * (4 << 20), b""),
    }[kind]
    with pytest.raises(ClawbackError, match="is not the supplement"):
        tree.prepare([hostile, *tree.blobs])
    assert {path.name for path in tmp_path.iterdir()} <= {"hssd hab", "checkout", "supplement.tar.gz", "prepared"}
    assert not [path for path in tree.output.rglob("*") if path.is_file()]


def test_absurd_cut_and_incomplete_archives(tree, tmp_path):
    with pytest.raises(ClawbackError, match=r"lacks \d of the meshes"):
        tree.prepare([("README", b"Nothing here.")])
    (huge := tarfile.TarInfo("notes.txt")).size = 1 << 40
    whole = pack(tmp_path / "bad.tar.gz", tree.blobs).read_bytes()
    for data, words in [(gzip.compress(huge.tobuf() + bytes(1 << 14)), "unpacks to more"), (whole[:200], "not the")]:
        (tmp_path / "bad.tar.gz").write_bytes(data)
        with pytest.raises(ClawbackError, match=words):
            prepare_hssd(tree.hssd, tree.output, supplement=tmp_path / "bad.tar.gz", humanclaw=tree.checkout)


@pytest.mark.parametrize("granted", [True, False])
def test_the_download(tree, tmp_path, cli, granted):
    pytest.importorskip("huggingface_hub", reason="the hssd extra is not installed")
    data = pack(tmp_path / "served.tar.gz", tree.blobs).read_bytes()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            known = self.path == "/datasets/example/supplement/resolve/main/meshes.tar.gz"
            self.send_response(404 if not known else 200 if granted else 403)
            for name, value in {"X-Repo-Commit": "a" * 40, "ETag": '"1234"', "Content-Length": len(data)}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": ""}
        env |= {"HF_HUB_CACHE": str(tmp_path / "hf"), "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "0"}
        result = cli("prepare-hssd", "--hssd-root", tree.hssd, env=env, cwd=tree.checkout)
        hub.shutdown()
    if granted:
        assert result.returncode == 0, result.stderr
        assert AssetOptions(humanclaw=tree.checkout).dataset() == tree.checkout / result.stdout.strip()
    else:
        assert (result.returncode, "has not been granted" in result.stderr) == (3, True), result.stderr
