"""Which episodes a run covers."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.files import parse_json, read_bytes, suggest, validate
from clawback.core.record import Foreign
from clawback.core.scene.episodes import Episode, load_episodes, scene_label, shard_folder, shard_scenes

SETS = ("one", "val100", "fullval")


@dataclass(frozen=True)
class Selection:
    episodes: str | Path = "one"  # One of SETS, or a JSON list.
    scene_id: str | None = None
    episode_id: str | int | None = None
    object_category: str | None = None

    def select(self, episodes_dir: Path) -> list[Episode]:
        """In the order of the list, or else of the scenes' names and their shards."""
        if listing := self._listing(episodes_dir):
            rows = read_episode_list(listing)
            scenes, known = self._scenes([scene_label(row.scene_id) for row in rows]), shard_scenes(episodes_dir)
            for scene in (scene for scene in scenes if scene not in known):
                raise MissingError(f"{listing} lists the scene {scene!r}, which has no shard. {suggest(scene, known)}")
            found = [_find(row, episodes_dir, listing) for row in rows if scene_label(row.scene_id) in scenes]
        else:
            scenes = self._scenes(shard_scenes(episodes_dir))
            found = [episode for scene in scenes for episode in load_episodes(episodes_dir, scene)]
        chosen = self._filter(list(dict.fromkeys(found)))
        if twice := [key for key, count in Counter(episode.key for episode in chosen).items() if count > 1]:
            raise ClawbackError(f"{episodes_dir} holds two different episodes called {twice[0]}. Renumber one.")
        return chosen[:1] if self.episodes == "one" else chosen

    def _listing(self, episodes_dir: Path) -> Path | None:
        if self.episodes in ("one", "fullval"):
            return None
        if self.episodes == "val100":
            for folder in shard_folder(episodes_dir).absolute().parents[:5]:
                if (folder / "val100.json").is_file():
                    return folder / "val100.json"
            raise MissingError(
                "val100.json comes with HumanCLAW. Name its checkout with --humanclaw, or give the file."
            )
        if not Path(self.episodes).is_file():
            raise UsageError(f"--episodes {self.episodes} is not a file. {suggest(str(self.episodes), SETS)}")
        return Path(self.episodes)

    def _scenes(self, known: list[str]) -> list[str]:
        known = list(dict.fromkeys(known))
        if self.scene_id is None:
            return known
        if scene_label(self.scene_id) not in known:
            raise UsageError(f"No episode is in the scene {self.scene_id!r}. {suggest(self.scene_id, known)}")
        return [scene_label(self.scene_id)]

    def _filter(self, episodes: list[Episode]) -> list[Episode]:
        if not episodes:
            raise ClawbackError(f"--episodes {self.episodes} holds no episodes. Check the list and --episodes-dir.")
        if self.episode_id is not None:
            known = list(dict.fromkeys(episode.episode_id for episode in episodes))
            if not (episodes := [episode for episode in episodes if episode.episode_id == str(self.episode_id)]):
                raise UsageError(f"No selected episode has the id {self.episode_id}. {suggest('', known)}")
        if self.object_category is not None:
            known, wanted = (
                sorted({episode.object_category for episode in episodes}),
                category_name(self.object_category),
            )
            if not (episodes := [episode for episode in episodes if category_name(episode.object_category) == wanted]):
                raise UsageError(f"No selected episode looks for {self.object_category!r}. {suggest(wanted, known)}")
        return episodes


class ListedEpisode(Foreign, str_strip_whitespace=True):
    scene_id: str
    episode_id: str
    object_category: str


class _List(Foreign):
    episodes: list[ListedEpisode]


def read_episode_list(path: Path) -> list[ListedEpisode]:
    value = parse_json(read_bytes(path), path)
    return validate(_List, {"episodes": value} if isinstance(value, list) else value, path).episodes


def _find(row: ListedEpisode, episodes_dir: Path, listing: Path) -> Episode:
    wanted = row.episode_id, category_name(row.object_category)
    for episode in load_episodes(episodes_dir, row.scene_id):
        if episode.episode_id == wanted[0] and category_name(episode.object_category) == wanted[1]:
            return episode
    raise ClawbackError(
        f"{listing} lists episode {row.episode_id} ({row.object_category}) of scene {row.scene_id}, which is not in "
        f"{episodes_dir}. Correct the row, or give the right --episodes-dir."
    )


def category_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())
