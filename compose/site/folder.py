"""The site on disk. An episode's folder is named for its recording's digest, and is redone only if stale."""

import dataclasses
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from clawback.compose.footage import VIEW_FILES, Footage
from clawback.compose.site.episode import episode_page
from clawback.compose.site.pages import EPISODES_FOLDER, GENERATOR, PAGE_FILE, Page, Verified, design_digest
from clawback.compose.site.pictures import IMAGES_FOLDER, image_name, write_images, write_thumbnails
from clawback.compose.story import tell
from clawback.core.errors import ClawbackError
from clawback.core.files import atomic_path, digest, read_model, sha256_file, write_atomically
from clawback.core.record import Record
from clawback.core.store import Recording
from clawback.replay.score import EpisodeScore

_RECEIPT_FILE = "page.json"
_SLUG = re.compile(r"[\w-]+-[0-9a-f]{12}")


class _Receipt(Record):
    """Written last: what the page was made from, and each file's size, which shows one that was lost or cut short."""

    inputs_digest: str
    thumbnails: tuple[str, ...]
    image_count: int
    sizes: dict[str, int]

    def intact(self, folder: Path, prefix: str = "") -> bool:
        files = ((folder / name, size) for name, size in self.sizes.items() if name.startswith(prefix))
        return all(path.is_file() and path.stat().st_size == size for path, size in files)


def claim(output: Path) -> None:
    """Refuse a folder in which the site would replace someone else's files."""
    index = output / PAGE_FILE
    if index.exists():
        foreign = [] if GENERATOR.encode() in index.read_bytes() else [index]
    else:
        foreign = [path for path in map(output.joinpath, ("style.css", "index.js", "episode.js")) if path.exists()]
    if foreign:
        raise ClawbackError(
            f"{foreign[0]} is not from a Clawback report, and is never replaced. Name another --output."
        )


def episode_folder(output: Path, recording: Recording) -> Path:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", recording.header.episode.key)[:80]
    return output / EPISODES_FOLDER / f"{name}-{recording.content_digest[:12]}"


def copy_footage(footage: Footage, folder: Path) -> Footage:
    clips = []
    for clip, name in zip((footage.ego, footage.exo), VIEW_FILES.values(), strict=True):
        if not (folder / name).is_file() or sha256_file(folder / name) != sha256_file(clip.path):
            with atomic_path(folder / name) as temporary:
                shutil.copyfile(clip.path, temporary)
        clips.append(dataclasses.replace(clip, path=folder / name))
    return Footage(*clips)


def write_episode(
    folder: Path,
    recording: Recording,
    score: EpisodeScore,
    verification: Verified | None,
    footage: Footage | None,
    with_images: bool,
) -> tuple[Page, bool]:
    """Returns the page, and whether it had to be written. `footage` is already in `folder`."""
    clips = footage and footage.digest()
    inputs = digest(design_digest(), recording.content_digest, score.to_json(), verification, clips, with_images)
    earlier = _read_receipt(folder)
    if earlier and earlier.inputs_digest == inputs and earlier.intact(folder):
        return Page(folder.name, earlier.thumbnails, verification), False
    folder.mkdir(parents=True, exist_ok=True)
    if not with_images:
        shutil.rmtree(folder / IMAGES_FOLDER, ignore_errors=True)
        image_count = 0
    elif earlier and earlier.image_count and earlier.intact(folder, IMAGES_FOLDER):
        image_count = earlier.image_count
    else:
        image_count = write_images(recording, folder)
    story = tell(recording, score)
    thumbnails = write_thumbnails(recording, story, footage, folder)
    write_atomically(folder / PAGE_FILE, episode_page(recording, story, verification, footage, image_count))
    sizes = {
        name: (folder / name).stat().st_size for name in (PAGE_FILE, *thumbnails, *map(image_name, range(image_count)))
    }
    receipt = _Receipt(inputs_digest=inputs, thumbnails=thumbnails, image_count=image_count, sizes=sizes)
    write_atomically(folder / _RECEIPT_FILE, receipt.model_dump_json())
    return Page(folder.name, thumbnails, verification), True


def _read_receipt(folder: Path) -> _Receipt | None:
    try:
        return read_model(_Receipt, folder / _RECEIPT_FILE)
    except ClawbackError:
        return None


def remove_other_episodes(output: Path, kept: Collection[str]) -> None:
    """An earlier report's pages would otherwise be sent along unseen."""
    for receipt in output.glob(f"{EPISODES_FOLDER}/*/{_RECEIPT_FILE}"):
        if receipt.parent.name not in kept and _SLUG.fullmatch(receipt.parent.name) and _read_receipt(receipt.parent):
            shutil.rmtree(receipt.parent)
