"""What the index and the episode pages share: templates, and where each episode's files are."""

import functools
import re
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2

from clawback.compose import story
from clawback.core.files import digest, write_if_changed
from clawback.replay.score import OUTCOME_LABELS

PAGE_FILE = "index.html"
EPISODES_FOLDER = "episodes"
GENERATOR = '<meta name="generator" content="Clawback">'

_FILES = resources.files("clawback.compose.site")
# The folders of a path, whose names may hold spaces. It starts a word, so URLs and "Stop/Stand" are not paths.
_FOLDERS = re.compile(
    r"""(?<![^\s"'`(\[=,])(?:file://|~|\.\.?|[A-Za-z]:)?[/\\](?:[^/\\\n"':,]{0,254}[^/\\\s"':,][/\\])+"""
)


class Verified(NamedTuple):
    verdict: str
    reason: str


@dataclass(frozen=True)
class Page:
    """An episode's page, as the index refers to it."""

    slug: str
    thumbnails: tuple[str, ...]
    verification: Verified | None

    @property
    def link(self) -> str:
        return f"{EPISODES_FOLDER}/{self.slug}/"


def pathless(text: str) -> str:
    """`text` with each path cut to its last name."""
    return _FOLDERS.sub("…/", text)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clawback.compose.site"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": True}
    environment.filters["pathless"] = pathless
    environment.globals.update(
        basis=story.basis,
        figures=story.figures,
        outcome=story.outcome,
        lane_labels=story.LANE_LABELS,
        outcome_labels=OUTCOME_LABELS,
    )
    return environment


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def design_digest() -> str:
    """Changes with the templates and the code that fills them, so that an upgrade redoes the pages."""
    files = [*_FILES.iterdir(), *(_FILES / "templates").iterdir()]
    return digest({file.name: file.read_text("utf-8") for file in files if file.name.endswith((".py", ".html"))})


def write_static_files(output: Path) -> None:
    for file in (_FILES / "static").iterdir():
        write_if_changed(output / file.name, file.read_bytes())
