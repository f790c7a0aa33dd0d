"""`audit`: surveys an external environment without a project, and judges what the survey alone can settle."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from envassay.cards.audit_report import render_audit
from envassay.cards.findings import exploit_illustration
from envassay.gates.gate_set import GATES
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.films import Film
from envassay.manifests.evidence.survey import Audit, AuditEvidence, AuditRequest, Survey
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.external import EnvironmentSource, ExternalRequest, SubjectDesign
from envassay.manifests.inputs.reading import validate
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.objects import Store, write_atomically
from envassay.pipeline.replays import Recorded, exploit_of
from envassay.probes.survey import Surveyor
from envassay.probes.tapes import external_tape
from envassay.subjects.external.connection import Broke
from envassay.subjects.external.subject import ExternalSubject, Place
from envassay.subjects.subject import Effort

REPORT = "report.html"
RECORD = "audit.json"
LOG = "environment.log"

AUDITED = [
    "runtime-binding",
    "reset-feasibility",
    "success-audit",
    "reward-audit",
    "randomisation-realised",
    "episode-integrity",
    "observations",
    "sim-health",
]


@dataclass(frozen=True)
class Finished:
    audit: Audit
    report: Path
    seconds: dict[str, float]
    """By probe."""
    has_video: bool = False


def default_folder(request: AuditRequest) -> Path:
    name = re.sub(r"[^A-Za-z0-9]+", "-", request.target).strip("-")[-80:] or "environment"
    variant = request.model_dump_json(include={"kwargs", "worlds"}).encode()
    tag = f"-{hashlib.sha256(variant).hexdigest()[:6]}" if request.kwargs or request.worlds else ""
    return Path("envassay-audit", name + tag)


def run_audit(
    request: AuditRequest,
    folder: Path,
    python: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
    declarations: Path | None = None,
    video: Path | None = None,
) -> Finished:
    """Survey the environment as a project's `check` does, and write the report. `declarations` is named in errors."""
    _remove_earlier_results(folder)
    source = _as_project(request, python).environment
    design = SubjectDesign(environment=source, objective=request.objective, policy=request.policy)
    effort = Effort(request.seed, request.gamma, request.resets, request.steps)
    with TemporaryDirectory(prefix="envassay-audit-") as scratch:
        store = Store(Path(scratch))
        with ExternalSubject(design, Place(Path(), folder / LOG, declarations=declarations), effort) as subject:
            surveyor = Surveyor(subject, store, progress)
            evidence = surveyor.survey(request.declared.ranges, {})
            recorded = exploit_of(Survey(evidence=evidence, tape=surveyor.tape))
            if video and not (recorded or evidence.breakdown):
                recorded = _sound_episode(subject, store)
        gates = judge_audit(request, evidence)
        audit = Audit(request=request, evidence=evidence, gates=gates, status=audit_status(gates))
        film = _film(store, recorded, audit) if recorded else None
        illustrations = []
        if film and recorded and recorded.exploit:
            illustrations.append(exploit_illustration(film, store.get, recorded.exploit))
        write_atomically(folder / RECORD, audit.to_bytes())
        write_atomically(folder / REPORT, render_audit(audit, illustrations))
        has_video = _write_video(store, film, video, progress)
    return Finished(audit, folder / REPORT, surveyor.seconds, has_video)


def _remove_earlier_results(folder: Path) -> None:
    """An earlier report must not outlive an audit that ends in an error."""
    try:
        for name in (REPORT, RECORD):
            (folder / name).unlink(missing_ok=True)
        write_atomically(folder / LOG, b"")
    except OSError as error:
        raise InputError(folder, None, f"cannot be written to: {error.strerror}. Choose another with --out") from None


def _write_video(store: Store, film: Film | None, video: Path | None, progress: Callable[[str], None]) -> bool:
    """Write the video if one was asked for and the film has a scene to draw, and say whether it was written."""
    if not (video and film and film.set):
        return False
    from envassay.films.video import write_video

    write_video(store, film, video, progress)
    return True


def _sound_episode(subject: ExternalSubject, store: Store) -> Recorded | None:
    """Record the user's policy, for the video of an audit that found no exploit."""
    if not subject.reference:
        return None
    try:
        episode = subject.play_reference(subject.effort.seed)[0]
        return Recorded(external_tape(store, subject, [episode], ["the policy"]), 0, None)
    except Broke:
        return None


def _film(store: Store, recorded: Recorded, audit: Audit) -> Film:
    from envassay.films.cutting import Cutter

    about = audit.evidence.description
    return Cutter(store, about.period if about else None, audit.request.gamma).film(recorded.tape, recorded.titles)


def judge_audit(request: AuditRequest, evidence: AuditEvidence) -> list[GateResult]:
    ledger = Ledger()
    ledger.add(_as_project(request, None))
    ledger.add(Survey(evidence=evidence))
    wanted = [*AUDITED, "randomisation-provenance"] if request.declared.ranges else AUDITED
    return [gate.judge(ledger, None) for gate in GATES if gate.id in wanted]


def audit_status(results: Sequence[GateResult]) -> Literal["passed", "incomplete", "blocked"]:
    if any(result.verdict == "fail" for result in results):
        return "blocked"
    return "passed" if all(result.promotes for result in results) else "incomplete"


def _as_project(request: AuditRequest, python: str | None) -> ExternalRequest:
    """Describe it as a project that expects readable physics, so that a gate which lacks that is `not_checked`."""
    source = request.model_dump(include={"target", "kwargs", "worlds", "success_key", "timeout"})
    return ExternalRequest(
        name="audit",
        environment=validate("the command line", {**source, "python": python}, EnvironmentSource),
        profile="external-physics",
        objective=request.objective,
        policy=request.policy or None,
        **request.declared.model_dump(include={"thresholds", "intended", "ranges"}),
    )
