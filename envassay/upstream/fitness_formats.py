"""Upstream's task-fitness protocol and evidence, as we write them."""

from typing import Literal

from pydantic import AwareDatetime

from envassay.manifests.record import Record

PROTOCOL = "reports/task-fitness-protocol.json"
EVIDENCE = "reports/task-fitness-evidence.json"


class Metric(Record):
    metric_id: str
    unit: str
    expected_min: float
    expected_max: float
    tolerance: float = 0.0


class MetricResult(Metric):
    value: float
    status: Literal["pass", "blocked"]


class FitnessTest(Record):
    test_id: str
    scenario: str
    metrics: tuple[Metric, ...]


class FitnessProtocol(Record):
    schema_version: Literal["1.0.0"] = "1.0.0"
    protocol_id: str
    protocol_version: Literal["1.0.0"] = "1.0.0"
    status: Literal["draft", "approved"]
    scope: Literal["rigid_body_manipulation", "articulated_training"]
    authority: str | None = None
    approval_id: str | None = None
    approved_at: AwareDatetime | None = None
    tests: tuple[FitnessTest, ...]


class ProtocolReference(Record):
    protocol_id: str
    protocol_version: str
    path: str
    sha256: str


class FitnessFile(Record):
    evidence_id: str
    kind: str
    path: str
    sha256: str


class FitnessResult(Record):
    test_id: str
    status: Literal["pass", "blocked"]
    scenario: str
    metric_results: tuple[MetricResult, ...]
    evidence_ids: tuple[str, ...]


class FitnessEvidence(Record):
    report_id: str
    format_version: Literal["2.0.0"] = "2.0.0"
    created_at: AwareDatetime
    scope: str
    run_id: str
    request_digest: str
    asset_fingerprint: str
    profile_id: str
    profile_version: str
    protocol: ProtocolReference
    evidence: tuple[FitnessFile, ...]
    tests: tuple[FitnessResult, ...]
