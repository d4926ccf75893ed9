"""`verify`: integrity, then a bitwise forward replay."""

import contextlib
import functools
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.core.errors import CorruptError, MissingError
from clawback.core.scene.assets import AssetOptions, ChangedError
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, find_sources, open_assets, open_source, output_folder, run_on_sources
from clawback.verify.forward import corrupt, verify_recording
from clawback.verify.verdict import Verification, save_verification


def verify_rollouts(
    paths: Paths,
    output: str | Path | None = None,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[Verification]]:
    """Verify each rollout under `paths`.

    The verdict is kept for `report`, as `verification.json` under `output`, or else beside a store or zip.
    """
    return run_on_sources(functools.partial(_verify_one, output=output, options=assets), find_sources(paths), batch)


def _verify_one(source: Source, output: str | Path | None, options: AssetOptions) -> Verification:
    try:
        recording = open_source(source, options, evidence=False)
    except CorruptError as error:
        result = corrupt(error)
    except (MissingError, ChangedError) as error:
        result = Verification(verdict="unverifiable", reason=str(error))
    else:
        result = verify_recording(recording, functools.partial(open_assets, source, recording, options))
    if output is not None:
        save_verification(output_folder(source, output), result)
    elif source.kind != "humanclaw":
        with contextlib.suppress(OSError):  # Someone else's results, or a read-only mount.
            save_verification(source.folder, result)
    return result
