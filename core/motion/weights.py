"""The learned generator's files: finding them, and checking them against their manifest. No PyTorch is needed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from clawback.core.actions import SKILLS, Skill
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import digest, read_model, sha256_file
from clawback.core.record import Foreign

CHECKOUT_MANIFEST = Path("resources/weights/paper_fullval_v1.json")
CHECKOUT_SEED_POSE = Path("resources/seeds/natural_beta0_fk_seed.pt")

Steps = Annotated[int, Field(ge=1, le=1000)]


class Architecture(Foreign):
    x_dim: Literal[219]
    hidden_dim: int = Field(ge=1)
    num_layers: int = Field(ge=1)
    num_heads: int = Field(ge=1)
    n_history: Literal[5]
    n_future: Literal[15]
    nfe_steps: Steps
    use_qk_norm: Literal[False] = False


class Checkpoint(Foreign):
    path: str
    size_bytes: int
    sha256: str


class BaseCheckpoint(Checkpoint):
    architecture: Architecture


class SkillCheckpoint(Checkpoint):
    base_variant: Literal["fp32", "bf16_roundtrip"] = "fp32"
    nfe_steps: Steps | None = None


class Manifest(Foreign):
    base: BaseCheckpoint
    skills: dict[str, SkillCheckpoint]

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [self.base, *(self.skills[skill] for skill in SKILLS)]

    def steps(self, skill: Skill) -> int:
        return self.skills[skill].nfe_steps or self.base.architecture.nfe_steps

    @property
    def digest(self) -> str:
        """Covers all that shapes the network's output, and not where the files are."""
        skills = {name: (self.skills[name].sha256, self.skills[name].base_variant, self.steps(name)) for name in SKILLS}
        return digest(self.base.sha256, self.base.architecture.num_heads, skills)


@dataclass(frozen=True)
class Weights:
    root: Path
    manifest: Manifest
    seed_pose: Path

    @property
    def sha256(self) -> str:
        return digest(self.manifest.digest, sha256_file(self.seed_pose))

    def checked(self, checkpoint: Checkpoint) -> Path:
        """The checkpoint's file, once its size and SHA-256 are the manifest's."""
        path = self.root / checkpoint.path
        if not path.is_file():
            raise MissingError(
                f"The checkpoint {path} is missing. --weights-root is the folder with base/ and skills/."
            )
        if path.stat().st_size != checkpoint.size_bytes or sha256_file(path) != checkpoint.sha256.lower():
            raise ClawbackError(
                f"{path} does not have the size and SHA-256 in the weights manifest. Download it again."
            )
        return path

    def check(self) -> None:
        for checkpoint in self.manifest.checkpoints:
            self.checked(checkpoint)


def find_weights(root: Path, humanclaw: Path | None = None) -> Weights:
    """`manifest.json` and `seed.pt` are looked for in `root`, then in the checkout, then beside `root`."""
    root = root.absolute()
    if not root.is_dir():
        raise MissingError(f"There is no folder {root}. --weights-root is the folder with base/ and skills/.")
    manifest_file = _find(root, "manifest.json", humanclaw, CHECKOUT_MANIFEST)
    manifest = read_model(Manifest, manifest_file)
    if missing := [skill for skill in SKILLS if skill not in manifest.skills]:
        raise ClawbackError(f"{manifest_file} lists no checkpoint for {', '.join(missing)}. Add it under 'skills'.")
    return Weights(root, manifest, _find(root, "seed.pt", humanclaw, CHECKOUT_SEED_POSE))


def _find(root: Path, name: str, humanclaw: Path | None, in_checkout: Path) -> Path:
    for path in (root / name, *([humanclaw.absolute() / in_checkout] if humanclaw else ()), root.parent / name):
        if path.is_file():
            return path
    raise MissingError(
        f"The learned motion model needs {in_checkout} from HumanCLAW. Name its checkout with --humanclaw, "
        f"or copy that file to {root / name}."
    )
