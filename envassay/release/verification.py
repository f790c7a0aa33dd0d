"""Verifies a release offline. It imports no simulator, and runs none of the release's code.

A release verifies only if all of these hold:
- The signature is valid, and covers exactly the other files in the folder, none of which is a link.
  What a file browser leaves there is ignored, and named in a note.
- The manifest lists exactly the signed files besides itself, and they include every file that a record cites.
- The signed decision approves exactly these records, and names the key that signed.
- Each rejection that it tells of is there as its reviewer signed it.
- Every gate of the release's gate set, judged again from the records, promotes, as the manifest says.
- The manifest's summary, statistics included, is what the records give.
- If a list of signers is given, it allows the key at the time of the decision.
- If it is strict, there is such a list, the key is no throwaway, no threshold is loosened, and the profile is
  `built` or one that was accepted.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import get_args

from pydantic import Field, ValidationError

from envassay.gates.gate import GATE_SET
from envassay.gates.gate_set import judge_all, profile_gates
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.release import (
    CARDS,
    MANIFEST,
    PREDICATE_TYPE,
    SIGNATURE,
    Decision,
    Manifest,
)
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.external import Profile
from envassay.manifests.inputs.reading import MAX_JSON_BYTES, read_json
from envassay.manifests.signing.decisions import rejection_in
from envassay.manifests.signing.envelope import SignatureError, Statement, unseal
from envassay.manifests.signing.signers import fingerprint, principal_of
from envassay.manifests.store.catalogue import STORED, cited_files
from envassay.manifests.store.changes import summarised
from envassay.manifests.store.ledger import Ledger
from envassay.pipeline.outcome import Outcome
from envassay.release.caveats import REFUSED_IF_STRICT, Caveat, caveats_of
from envassay.release.files import file_problems, ignored_files
from envassay.release.summary import describe_environment, whole_gates_unassessed


class Verification(Outcome):
    """`incomplete` means that everything holds except that nobody vouched for the signer."""

    problems: tuple[str, ...] = ()
    signer_trusted: bool = False
    decision: Decision | None = None
    not_assessed: tuple[str, ...] = ()
    """Gates that are newer than the release, or that its profile leaves out."""
    profile: Profile | None = None
    gate_set: int | None = None
    loosened: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Each threshold that is looser than its default, as its value and the default."""
    caveats: tuple[Caveat, ...] = ()
    strict: bool = False


def verify(
    release: Path, signers: Path | None = None, strict: bool = False, accepted: Collection[str] = ()
) -> Verification:
    """Verify a release. `accepted` names the profiles that `strict` admits besides `built`."""
    for name in accepted:
        if name not in get_args(Profile):
            raise InputError("--accept-profile", None, f"{name!r} is not one of {', '.join(get_args(Profile))}")
    if not any((release / name).exists() for name in (SIGNATURE, MANIFEST)):
        raise InputError(release, None, f"is not a release: it has neither {SIGNATURE} nor {MANIFEST}")
    try:
        statement = _signed_statement(release)
        if problems := list(file_problems(release, statement.subjects)):
            return _failed(release, problems)
        manifest = read_json(release / MANIFEST, Manifest)
        ledger = _read_records(release, statement)
        stated = manifest.extensions.envassay
        if not 1 <= stated.gate_set <= GATE_SET:
            return _failed(release, [f"gate set {stated.gate_set} is unknown to this version of envassay"])
        results = judge_all(ledger, "run", stated.gate_set)
        decision = ledger.require(Decision)
        problems = list(_content_problems(statement, manifest, ledger, results))
        problems += _rejection_problems(release, statement, decision)
    except (SignatureError, InputError, ValidationError) as error:
        return _failed(release, [str(error)])
    except KeyError as error:
        return _failed(release, [f"the record {error} is missing or unknown"])

    principal = signers and principal_of(statement.public_line, signers, decision.decided_at)
    if signers and not principal:
        problems.append(f"{signers} does not allow the signing key {decision.key_fingerprint}")
    refusable = set(REFUSED_IF_STRICT) if strict else set()
    if ledger.profile in accepted:
        refusable.discard("profile")
    caveats = [
        caveat.model_copy(update={"refused": caveat.subject in refusable})
        for caveat in caveats_of(ledger, results, bool(principal), stated.gate_set)
    ]
    problems += [f"--strict: {caveat.message}" for caveat in caveats if caveat.refused]
    trust = f"{signers} lists the key as {principal}." if principal else "The signer is untrusted."
    notes = [f"Signed as {decision.reviewer} with {decision.key_fingerprint}. {trust}"]
    notes += [caveat.message for caveat in caveats if not caveat.refused]
    if ignored := ignored_files(release, statement.subjects):
        notes.append(f"Unsigned files of a file browser were ignored: {summarised(ignored)}.")
    newer = [gate.id for gate in profile_gates(ledger) if gate.since > stated.gate_set]
    return Verification(
        status="blocked" if problems else "passed" if principal else "incomplete",
        gates=results,
        release=str(release),
        notes=notes,
        problems=problems,
        signer_trusted=bool(principal),
        decision=decision,
        not_assessed=[*newer, *whole_gates_unassessed(ledger, stated.gate_set)],
        profile=ledger.profile,
        gate_set=stated.gate_set,
        loosened=stated.thresholds.loosened(),
        caveats=caveats,
        strict=strict,
    )


def _failed(release: Path, problems: list[str]) -> Verification:
    return Verification(status="blocked", gates=[], release=str(release), problems=problems)


def _signed_statement(release: Path) -> Statement:
    path = release / SIGNATURE
    if not path.is_file() or path.stat().st_size > MAX_JSON_BYTES:
        raise SignatureError(f"{SIGNATURE} is missing or too large")
    statement = unseal(path.read_bytes())
    if statement.predicate_type != PREDICATE_TYPE:
        raise SignatureError(f"{SIGNATURE} is not an envassay decision")
    return statement


def _read_records(release: Path, statement: Statement) -> Ledger:
    ledger = Ledger()
    for path, digest in statement.subjects.items():
        if path.startswith("records/"):
            kind, _, scope = path.removeprefix("records/").removesuffix(".json").partition(".")
            ledger.add(read_json(release / path, STORED[kind]), scope or None, digest)
    return ledger


def _rejection_problems(release: Path, statement: Statement, decision: Decision) -> Iterator[str]:
    for rejection in decision.rejections:
        if rejection.path not in statement.subjects:
            yield f"{rejection.path} is missing"
        elif rejection_in((release / rejection.path).read_bytes()) != rejection:
            yield f"{rejection.path} is not the rejection that the decision tells of"


def _content_problems(
    statement: Statement, manifest: Manifest, ledger: Ledger, results: list[GateResult]
) -> Iterator[str]:
    signed = statement.subjects
    stated = manifest.extensions.envassay
    decision = ledger.require(Decision)
    if {item.uri: item.checksum for item in manifest.evidence} != {k: v for k, v in signed.items() if k != MANIFEST}:
        yield "the manifest's checksums are not those of the signed files"
    yield from (
        f"{path} is not the file that a record cites"
        for path, d in cited_files(ledger).items()
        if signed.get(path) != d
    )
    yield from (f"{path} is missing" for path in CARDS.values() if path not in signed)
    if Decision.model_validate(statement.predicate) != decision:
        yield "the signed decision is not the recorded one"
    if decision.key_fingerprint != fingerprint(statement.public_line):
        yield "the decision names another key than the one that signed"
    yield from (f"the gate {result.id} is {result.verdict}" for result in results if not result.promotes)
    if [(r.id, r.backend, r.verdict) for r in results] != [(r.id, r.backend, r.verdict) for r in stated.gates]:
        yield "the manifest's verdicts are not those that the records give"
    if describe_environment(ledger, stated.envassay_version, stated.gate_set, stated.gates) != stated:
        yield "the manifest's summary is not what the records give"
