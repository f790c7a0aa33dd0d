"""Commands for the reviewer, and for whoever receives a release."""

import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from envassay.cli.junit import with_junit
from envassay.cli.options import AsJson, Folder, Junit, Key
from envassay.cli.output import DONE, finish

USUAL_KEY = "~/.ssh/id_ed25519"
Reason = Annotated[str, Option(help="Why you decide so. It is signed with the decision.")]
Evidence = Annotated[str | None, Option(metavar="DIGEST", help="Refuse unless this is the evidence under review.")]


def _answer(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def _decide(
    folder: Path,
    key: Path | None,
    decision: Literal["approve", "reject"],
    reason: str,
    evidence: str | None,
    as_json: bool,
    overrule: bool = False,
) -> None:
    from envassay.manifests.errors import InputError
    from envassay.manifests.signing.signers import load_key
    from envassay.release.review import decide

    if sys.stdin.isatty():
        key = key or Path(_answer(f"Your key's file [{USUAL_KEY}]: ") or USUAL_KEY).expanduser()
        if not reason and (decision == "reject" or overrule):
            reason = _answer("Your reason: ")
    if key is None:
        raise InputError("--key", None, "is needed, since there is no terminal in which to ask for it")
    ask = (lambda: getpass(f"Passphrase for {key}: ")) if sys.stdin.isatty() else None
    finish(decide(folder, load_key(key, ask), decision, reason, evidence=evidence, overrule=overrule), as_json, DONE)


def approve(
    folder: Folder,
    key: Key = None,
    reason: Reason = "",
    evidence: Evidence = None,
    overrule: Annotated[
        bool, Option("--overrule", help="Approve although this evidence was rejected. It needs a --reason.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Sign the results of the last run as its reviewer, and write the release."""
    _decide(folder, key, "approve", reason, evidence, as_json, overrule)


def reject(
    folder: Folder, key: Key = None, reason: Reason = "", evidence: Evidence = None, as_json: AsJson = False
) -> None:
    """Refuse the results of the last run as its reviewer, with a signed reason."""
    _decide(folder, key, "reject", reason, evidence, as_json)


def verify(
    release: Annotated[Path, Argument(help="The release's folder.")],
    signers: Annotated[Path | None, Option(metavar="FILE", help="The allowed_signers file that you trust.")] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Also refuse an untrusted signer, a throwaway key, a loosened threshold and an external profile.",
        ),
    ] = False,
    accept_profile: Annotated[
        list[str] | None, Option(metavar="NAME", help="Let --strict accept external-physics or external-opaque.")
    ] = None,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Check a release's checksums, signature and verdicts, offline."""
    from envassay.release import verification

    finish(with_junit(junit, lambda: verification.verify(release, signers, strict, accept_profile or ())), as_json)
