"""One HumanCLAW folder made into a recording, with the evidence that its assets allow."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from clawback.core.choices import ContactChoice
from clawback.core.errors import UsageError
from clawback.core.files import digest, sha256_file
from clawback.core.scene.assets import AssetOptions, Assets
from clawback.core.store import Contents, intact_recording, write_recording
from clawback.jobs.inputs.pixels import with_counted_pixels
from clawback.replay.evidence import with_contacts, with_estimated_contacts, with_floor, with_note
from clawback.replay.humanclaw.folder import source_digest
from clawback.replay.humanclaw.importer import Found, find_surroundings, read_rollout
from clawback.replay.humanclaw.trajectory import CARRIED_OVER

_VERSION = 1  # Of what an import holds, given the same files.


@dataclass(frozen=True)
class Import:
    folder: Path
    assets: AssetOptions
    evidence: bool = True  # Adds contacts and goal pixel counts.
    contacts: ContactChoice = "estimated"
    trajectory: Path | None = None  # An edited trajectory_after.npz.

    @cached_property
    def key(self) -> str:
        """A digest of all that the recording is made from."""
        pins = [part.digest if part else None for part in (self._found.scene, self._found.body)]
        files = digest(_VERSION, source_digest(self.folder), pins, self._found.episode.model_dump())
        return digest(files, self.evidence, self.contacts, sha256_file(self.trajectory) if self.trajectory else None)

    def write(self, output: Path) -> Path:
        """Returns the store. One that is up to date is left as it is."""
        key, found = self.key, self._found
        if (existing := intact_recording(output)) and existing.header.import_key == key:
            return existing.path
        contents = read_rollout(self.folder, found, output, self.trajectory)
        contents = replace(contents, header=contents.header.model_copy(update={"import_key": key}))
        if found.scene and found.body:
            assets = Assets(found.scene, found.body)
            contents = with_floor(contents, assets)
            if self.evidence:
                contents = with_counted_pixels(self._with_contacts(contents, assets), assets)
        elif self.contacts == "replayed":
            raise UsageError(
                "--contacts replayed needs the scene and the body. Give --scene-dataset-config and --agent-asset."
            )
        return write_recording(output, contents)

    @cached_property
    def _found(self) -> Found:
        return find_surroundings(self.folder, self.assets)

    def _with_contacts(self, contents: Contents, assets: Assets) -> Contents:
        if self.contacts == "estimated":
            return with_estimated_contacts(contents, assets)
        if not contents.header.settings.physics.contact_queries:
            why = "it was run without contact queries, and adding them changes its physics"
        elif CARRIED_OVER in contents.header.notes:
            why = "the state that it starts from was not all saved"
        else:
            from clawback.replay.humanclaw.exact import replayed_contacts

            return with_contacts(contents, *replayed_contacts(contents, assets), "replayed")
        return with_estimated_contacts(with_note(contents, f"Its contacts are estimated: {why}."), assets)
