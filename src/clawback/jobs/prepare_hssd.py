"""`prepare-hssd`: the scene dataset that the benchmark's episodes run in."""

from pathlib import Path

from clawback.core.errors import MissingError, UsageError
from clawback.core.scene.assets import PREPARED_DATASET
from clawback.core.scene.hssd import CHECKOUT_MODIFICATIONS, PreparedDataset, build_dataset


def prepare_hssd(
    hssd_root: str | Path,
    output: str | Path | None = None,
    *,
    supplement: str | Path | None = None,
    modifications: str | Path | None = None,
    humanclaw: str | Path | None = None,
) -> PreparedDataset:
    """Copy HumanCLAW's configs and link each checked mesh, leaving `hssd_root` untouched.

    `modifications` defaults to that folder of the checkout `humanclaw`, or of the current one. Without `supplement`,
    the archive is downloaded from Hugging Face if any mesh needs it.
    """
    configs = Path(modifications) if modifications else Path(humanclaw or ".") / CHECKOUT_MODIFICATIONS
    if not (modifications or humanclaw or configs.is_dir()):
        raise UsageError("The benchmark's scene configs come with HumanCLAW. Give --humanclaw or --modifications.")
    if supplement and not Path(supplement).is_file():
        raise MissingError(
            f"There is no archive at {supplement}. Correct --supplement, or leave it out to download it."
        )
    archive = Path(supplement) if supplement else None
    return build_dataset(Path(hssd_root), configs, Path(output or PREPARED_DATASET), archive)
