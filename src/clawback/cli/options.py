"""The options that commands share.

A function decorated with `command` may take parameters named `paths`, `assets` and `batch`. Each stands for a whole
group of options, and arrives as one value. A command names any further groups itself.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias, TypeVar

import typer
from typer.core import TyperCommand

from clawback.batch import BatchOptions, Shard
from clawback.batch.options import parse_devices
from clawback.core.errors import UsageError

if TYPE_CHECKING:
    from clawback.core.scene.assets import AssetOptions
    from clawback.jobs.inputs.sources import Paths
else:  # Their modules import NumPy, which `--help` must not wait for.
    AssetOptions = Paths = object

__all__ = ["AssetOptions", "BatchOptions", "Paths"]  # Beside what is defined here.

Function = TypeVar("Function", bound=Callable[..., None])
Group: TypeAlias = Callable[..., object]  # Its parameters are options, and its result is what the command gets.

_HIDDEN_NAMES = "--output-dir", "--output-root", "--max-parallel", "--gpus"
OUTPUT_NAMES = "--output", "--output-dir", "--output-root", "-o"
Output: TypeAlias = Annotated[Path, typer.Option(*OUTPUT_NAMES, metavar="DIR", help="Where to write.")]
OptionalOutput: TypeAlias = Annotated[
    Path | None,
    typer.Option(*OUTPUT_NAMES, metavar="DIR", help="Where to write, mirroring PATH. Default: beside each rollout."),
]
RuleSet: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--rules", metavar="standard|humanclaw", help="The paper's definitions (default), or its leaderboard."
    ),
]
Preset: TypeAlias = Annotated[str, typer.Option(help="x264's speed preset.")]
Crf: TypeAlias = Annotated[int, typer.Option(help="x264's quality; lower is better.")]
Json: TypeAlias = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force: TypeAlias = Annotated[bool, typer.Option("--force", help="Redo what is already up to date.")]


def command(app: typer.Typer, name: str, *aliases: str, **groups: Group) -> Callable[[Function], Function]:
    """Add a function to `app` under its name, and under each alias as a hidden command."""

    def add(function: Function) -> Function:
        expanded = _expand(function, _GROUPS | groups)
        for spelling in (name, *aliases):
            app.command(spelling, cls=_Command, hidden=spelling != name)(expanded)
        return function

    return add


class _Command(TyperCommand):
    def format_help(self, *arguments: object) -> None:
        """HumanCLAW's spellings of an option work, but would crowd its line."""
        for parameter in self.params:
            parameter.opts = [name for name in parameter.opts if name not in _HIDDEN_NAMES] or parameter.opts
        super().format_help(*arguments)  # type: ignore[arg-type]


def _expand(function: Callable[..., None], builders: dict[str, Group]) -> Callable[..., None]:
    own = inspect.signature(function).parameters
    groups = {name: inspect.signature(build).parameters for name, build in builders.items() if name in own}

    def expanded(**given: object) -> None:
        built = {name: builders[name](**{key: given.pop(key) for key in keys}) for name, keys in groups.items()}
        function(**given, **built)

    parameters = [each for name in own for each in groups.get(name, {name: own[name]}).values()]
    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    expanded.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    expanded.__doc__ = function.__doc__
    return expanded


def _paths(
    path: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="A rollout or a tree of them: ours, packed, or HumanCLAW's."),
    ] = None,
    rollout_dir: Annotated[list[Path] | None, typer.Option("--rollout-dir", "--input-root", hidden=True)] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="JSONL", help="Rollouts listed by episode_key and rollout_dir.")
    ] = None,
) -> Paths:
    from clawback.jobs.inputs.sources import read_manifest

    if not (path or rollout_dir or manifest):
        raise UsageError("No rollout was named. Give a PATH or a --manifest.")
    return [*(path or ()), *(rollout_dir or ()), *(read_manifest(manifest) if manifest else ())]


def _asset(name: str, metavar: str, about: str) -> object:
    return typer.Option(envvar=f"CLAWBACK_{name}", metavar=metavar, help=about, rich_help_panel="Assets")


def _assets(
    scene_dataset_config: Annotated[Path | None, _asset("SCENE_DATASET_CONFIG", "FILE", "The scene dataset.")] = None,
    agent_asset: Annotated[str | None, _asset("AGENT_ASSET", "NAME|URDF", "The body.")] = None,
    episodes_dir: Annotated[Path | None, _asset("EPISODES_DIR", "DIR", "The episode shards.")] = None,
    humanclaw: Annotated[
        Path | None, _asset("HUMANCLAW", "CHECKOUT", "A HumanCLAW checkout, for its bodies, episodes and manifests.")
    ] = None,
) -> AssetOptions:
    from clawback.core.scene.assets import AssetOptions

    return AssetOptions(scene_dataset_config, agent_asset, episodes_dir, humanclaw)


def _spread(names: str, metavar: str, about: str) -> object:
    return typer.Option(*names.split(), metavar=metavar, help=about, rich_help_panel="Batch")


def _batch(
    workers: Annotated[int | None, _spread("--workers --max-parallel -j", "N", "Default: one a core.")] = None,
    devices: Annotated[str | None, _spread("--devices --gpus", "auto|0,1", "GPUs to share out.")] = None,
    workers_per_gpu: Annotated[int | None, _spread("--workers-per-gpu", "N", "Default: 1.")] = None,
    timeout: Annotated[float | None, _spread("--timeout", "SECONDS", "When a job counts as hung.")] = None,
    ray: Annotated[str | None, _spread("--ray", "ADDRESS", "Run on this Ray cluster.")] = None,
    shard: Annotated[str | None, _spread("--shard", "I/N", "Do only part I of N, counted from 0.")] = None,
) -> BatchOptions:
    part = None if shard is None else Shard.parse(shard)
    return BatchOptions(workers, parse_devices(devices or ""), workers_per_gpu, timeout, ray, part, progress=True)


_GROUPS: dict[str, Group] = {"paths": _paths, "assets": _assets, "batch": _batch}
