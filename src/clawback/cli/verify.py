"""`clawback verify`."""

from collections import Counter

import typer

from clawback.cli.console import finish, note, say, say_json
from clawback.cli.options import AssetOptions, BatchOptions, Json, OptionalOutput, Paths, command


def register(app: typer.Typer) -> None:
    @command(app, "verify")
    def verify(
        paths: Paths, assets: AssetOptions, batch: BatchOptions, output: OptionalOutput = None, as_json: Json = False
    ) -> None:
        """Check the digests, simulate every frame again, and compare bytes.

        Exits 0 if all are exact, 1 if any is diverged, corrupt or incomplete, and otherwise 3 if any is unverifiable.
        """
        from clawback.jobs.verify import verify_rollouts

        outcomes = verify_rollouts(paths, output, assets, batch)
        results = {outcome.name: outcome.unwrap() for outcome in outcomes if outcome.ok}
        for name, result in results.items():
            if as_json:
                say_json({"rollout": name, **result.model_dump(mode="json")}, indent=None)
            else:
                say(f"{result.verdict}  {name}: {result.reason}")
        if len(results) > 1:
            note(", ".join(f"{n} {verdict}" for verdict, n in Counter(r.verdict for r in results.values()).items()))
        finish(outcomes, min({result.exit_code for result in results.values()} - {0}, default=0))
