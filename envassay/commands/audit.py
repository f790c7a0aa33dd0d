"""An audit from start to end: the probes in order, the gates, and the files."""

import hashlib
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from envassay.cards.audit_report import render_audit
from envassay.gates.audit_set import audit_status, judge_audit
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.evidence.survey import Audit, AuditEvidence, AuditRequest, Breakdown
from envassay.manifests.store.objects import write_atomically
from envassay.probes.attack.search import probe_attack
from envassay.probes.channels import probe_channels
from envassay.probes.clock import probe_clock
from envassay.probes.exploring import explore
from envassay.probes.integrity.twins import probe_twins
from envassay.probes.randomness import probe_randomness, run_resets
from envassay.probes.settling import probe_settling
from envassay.probes.starts import idle_starts, probe_success
from envassay.subjects.external.connection import Broke
from envassay.subjects.external.subject import NotOffered, Subject

FEWEST_RESETS = 64
"""In a row, for each world of a batch. Fewer would not tell a random walk from fresh draws."""
REPORT = "report.html"
RECORD = "audit.json"
LOG = "environment.log"


@dataclass(frozen=True)
class Finished:
    audit: Audit
    report: Path
    seconds: dict[str, float]
    """By probe."""


def default_folder(request: AuditRequest) -> Path:
    name = re.sub(r"[^A-Za-z0-9]+", "-", request.target).strip("-")[-80:] or "environment"
    variant = request.model_dump_json(include={"kwargs", "worlds"}).encode()
    tag = f"-{hashlib.sha256(variant).hexdigest()[:6]}" if request.kwargs or request.worlds else ""
    return Path("envassay-audit", name + tag)


def run_audit(
    request: AuditRequest, folder: Path, python: str | None = None, progress: Callable[[str], None] = lambda _: None
) -> Finished:
    try:
        # An earlier report must not outlive an audit that ends in an error.
        for name in (REPORT, RECORD):
            (folder / name).unlink(missing_ok=True)
        write_atomically(folder / LOG, b"")
    except OSError as error:
        raise InputError(folder, None, f"cannot be written to: {error.strerror}. Choose another with --out") from None
    probes = Probes(request, python or sys.executable, folder / LOG, progress)
    evidence = probes.measure()
    gates = judge_audit(evidence)
    audit = Audit(request=request, evidence=evidence, gates=gates, status=audit_status(gates))
    write_atomically(folder / RECORD, audit.to_bytes())
    write_atomically(folder / REPORT, render_audit(audit))
    return Finished(audit, folder / REPORT, probes.seconds)


class Probes:
    def __init__(self, request: AuditRequest, python: str, log: Path, progress: Callable[[str], None]) -> None:
        self.current = "build"
        self.seconds = dict[str, float]()
        self.found: dict[str, Any] = {}
        self.health: dict[str, Health] = {}
        self.subject = Subject(request, python, log, lambda message: progress(f"{self.current}: {message}"))

    def measure(self) -> AuditEvidence:
        """What was measured before a crash is kept. Nothing after it would be believed."""
        subject = self.subject
        try:
            with np.errstate(invalid="ignore", over="ignore"):  # what is not finite is a finding, and not a warning
                self._in_order()
        except Broke as error:
            doing = f" in {'a reset' if error.doing == 'reset' else error.doing}" if error.doing else ""
            seed = "" if subject.seed is None else f" The episode's seed was {subject.seed}."
            message = f"During the {self.current} probe the environment {error}{doing}.{seed}"
            self.found["breakdown"] = Breakdown(probe=self.current, kind=error.kind, message=message)
        except NotOffered as error:
            text = f"The simulator could not be read during the {self.current} probe, so the audit stopped: {error}."
            subject.remark("sim-health", "later probes", "unmeasured", text)
        except KeyboardInterrupt:
            subject.connection.kill()
            raise
        finally:
            subject.connection.close()
        about = getattr(subject, "about", None)
        return AuditEvidence(description=about, health=self.health, remarks=subject.remarks, **self.found)

    @contextmanager
    def _probe(self, name: str) -> Iterator[None]:
        self.current = name
        started = time.monotonic()
        try:
            yield
        finally:
            self.seconds[name] = time.monotonic() - started
            if (health := self.subject.take_health()).steps:
                self.health[name] = health

    def _in_order(self) -> None:
        subject = self.subject
        found = self.found
        with self._probe("build"):
            subject.open()
        with self._probe("episodes"):
            explored = explore(subject)
            found["clock"] = probe_clock(subject, explored)
        with self._probe("starts"):
            watched, glanced = idle_starts(subject, explored)
            starts = watched + glanced
            found["unearned"] = probe_success(subject, explored, starts)
            found["settling"] = probe_settling(subject, watched, glanced)
        with self._probe("resets"):
            run = run_resets(
                subject, subject.request.seed, max(FEWEST_RESETS, subject.request.resets // subject.about.worlds)
            )
        with self._probe("twins"):
            found["twins"], other_seed = probe_twins(subject, explored, run)
            found["randomness"] = probe_randomness(subject, run, other_seed, starts)
        with self._probe("attack"):
            lucky = {(e.seed, e.world) for e in (*explored, *starts) if e.idle and e.succeeded}
            found["attack"] = probe_attack(subject, explored, lucky)
        with self._probe("channels"):  # last, since it leaves the simulator in states that nothing else should meet
            found["ranges"] = probe_channels(subject, explored + starts + [e for row in run.episodes for e in row])
