"""The whole path on the bundled example."""

from collections.abc import Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from envassay.commands.run import run
from envassay.manifests.errors import InputError
from envassay.manifests.inputs import folders
from envassay.manifests.record import Backend
from envassay.manifests.signing.signers import public_line
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import open_project
from envassay.release.review import decide
from envassay.release.verification import verify

MARKER = ".envassay-demo"


def run_demo(folder: Path, backends: Sequence[Backend]) -> Outcome:
    """Take the example to a release, or resume an earlier demo. No other project is ever approved this way."""
    if not (folder / folders.REQUEST).exists():
        Progress("demo").say(f"creating the pick example in {folder}")
        from envassay.drafting.example import create_example

        create_example(folder, "pick", MARKER)
    if not (folder / MARKER).exists():
        raise InputError(folder, None, "is a project that the demo did not create; choose a new folder")
    ran = run(open_project(folder, backends))
    release = ran.release
    signers = folder / folders.SIGNERS
    if ran.status == "review_required":
        key = Ed25519PrivateKey.generate()  # never written down
        with signers.open("a", encoding="utf-8") as file:
            file.write(f"throwaway-demo-key {public_line(key)}\n")
        release = decide(folder, key, "approve", "", throwaway=True).release
    if release is None:
        return ran
    verified = verify(Path(release), signers)
    status = "released" if verified.status == "passed" else "blocked"
    notes = (*verified.notes, f"Card: {Path(release) / 'cards' / 'environment-card.html'}")
    return verified.model_copy(update={"status": status, "stages": ran.stages, "report": ran.report, "notes": notes})
