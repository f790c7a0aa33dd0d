"""Commands for the reviewer, and for whoever receives a release."""

import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from envassay.cli.options import AsJson, Folder, Key
from envassay.cli.output import DONE, finish

Reason = Annotated[str, Option(help="Kept with the decision.")]


def _decide(folder: Path, key: Path, decision: Literal["approve", "reject"], reason: str, as_json: bool) -> None:
    from envassay.manifests.signers import load_key
    from envassay.pipeline.review import decide

    ask = (lambda: getpass(f"Passphrase for {key}: ")) if sys.stdin.isatty() else None
    finish(decide(folder, load_key(key, ask), decision, reason), as_json, DONE)


def approve(folder: Folder, key: Key, reason: Reason = "", as_json: AsJson = False) -> None:
    """Sign the evidence of the last run, and write the release."""
    _decide(folder, key, "approve", reason, as_json)


def reject(folder: Folder, key: Key, reason: Reason = "", as_json: AsJson = False) -> None:
    """Sign a refusal of the evidence of the last run."""
    _decide(folder, key, "reject", reason, as_json)


def verify(
    release: Annotated[Path, Argument(help="The release's folder.")],
    signers: Annotated[Path | None, Option(metavar="FILE", help="The allowed_signers file that you trust.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a release's digests, signature and verdicts, offline."""
    from envassay.pipeline import verify as verification

    finish(verification.verify(release, signers), as_json)
