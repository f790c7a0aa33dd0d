"""The run's limits and results in upstream's task-fitness formats."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.fidelity import CollisionFidelity
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.release import Decision
from envassay.manifests.evidence.simulation import LoadCheck, ResetEvidence, ScriptedEpisodes
from envassay.manifests.inputs.design import Scene
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.ledger import Ledger, record_name
from envassay.upstream.fitness_formats import (
    EVIDENCE,
    PROTOCOL,
    FitnessEvidence,
    FitnessFile,
    FitnessProtocol,
    FitnessResult,
    FitnessTest,
    Metric,
    MetricResult,
    ProtocolReference,
)


@dataclass(frozen=True)
class MeasuredTest:
    test: FitnessTest
    value: float
    record: str


def fitness_files(ledger: Ledger, at: datetime) -> dict[str, bytes]:
    """Return the protocol and the evidence, by path.

    The protocol is approved once the ledger holds a decision, and a draft before.
    """
    measured = _measurements(ledger)
    decision = ledger.find(Decision)
    asset = ledger.require(AssetEvidence)
    profile_id, profile_version = asset.profile
    protocol = FitnessProtocol(
        protocol_id=f"envassay-{re.sub(r'[^A-Za-z0-9]+', '-', ledger.request.task)}",
        scope="articulated_training" if ledger.require(Scene).travel else "rigid_body_manipulation",
        status="approved" if decision else "draft",
        authority=decision.reviewer if decision else None,
        approval_id=f"decision-{decision.content_digest()[:32]}" if decision else None,
        approved_at=decision.decided_at if decision else None,
        tests=[item.test for item in measured],
    )
    protocol_file = protocol.model_dump_json(indent=1, exclude_none=True).encode()
    files = {}
    results = []
    for item in measured:
        cited = {
            "kind": "record",
            "path": f"records/{item.record}.json",
            "sha256": f"sha256:{ledger.digests[item.record]}",
        }
        files[item.record] = FitnessFile(evidence_id=_content_id("evidence", cited), **cited)
        (metric,) = item.test.metrics
        status = "pass" if metric.expected_min <= item.value <= metric.expected_max else "blocked"
        results.append(
            FitnessResult(
                test_id=item.test.test_id,
                status=status,
                scenario=item.test.scenario,
                metric_results=[MetricResult(**metric.model_dump(), value=item.value, status=status)],
                evidence_ids=[files[item.record].evidence_id],
            )
        )
    evidence = FitnessEvidence(
        report_id="",
        created_at=at,
        scope=protocol.scope,
        run_id=f"run-{ledger.content_digest(Decision)[:32]}",
        request_digest=f"sha256:{ledger.digests['Request']}",
        asset_fingerprint=f"sha256:{asset.fingerprint}",
        profile_id=profile_id,
        profile_version=profile_version,
        protocol=ProtocolReference(
            protocol_id=protocol.protocol_id,
            protocol_version=protocol.protocol_version,
            path=PROTOCOL,
            sha256=f"sha256:{sha256(protocol_file)}",
        ),
        evidence=list(files.values()),
        tests=results,
    )
    report_id = _content_id("task_fitness", evidence.model_dump(mode="json", exclude={"report_id"}))
    return {PROTOCOL: protocol_file, EVIDENCE: evidence.model_copy(update={"report_id": report_id}).to_bytes()}


def _content_id(prefix: str, content: dict[str, Any]) -> str:
    return f"{prefix}_{sha256(canonical_json(content))[:32]}"


def _measurements(ledger: Ledger) -> list[MeasuredTest]:
    backend = ledger.backends[0]
    limits = ledger.request.thresholds
    oracle = ledger.require(ScriptedEpisodes, backend).policy("oracle")
    evaluation = ledger.require(Evaluation)
    assert evaluation.interval_over_seeds and evaluation.any_violation

    def item(test: str, scenario: str, metric: Metric, value: float, record: str) -> MeasuredTest:
        return MeasuredTest(FitnessTest(test_id=test, scenario=scenario, metrics=[metric]), value, record)

    def rate(name: str, least: float) -> Metric:
        return Metric(metric_id=name, unit="1", expected_min=least, expected_max=1)

    def length(name: str, most: float) -> Metric:
        return Metric(metric_id=name, unit="m", expected_min=0, expected_max=most)

    joints = []
    if ledger.require(Scene).travel:
        stops = [read for read in ledger.require(LoadCheck, backend).read_backs if " stop of " in read.name]
        joints.append(
            item(
                "joint_task_fidelity",
                "Each joint is driven into its stops, which are compared with its recorded limits.",
                Metric(metric_id="stop_error_over_tolerance", unit="1", expected_min=0, expected_max=1),
                max(abs(stop.measured - stop.recorded) / stop.tolerance for stop in stops),
                record_name(LoadCheck, backend),
            )
        )
    return [
        *joints,
        item(
            "affordance_reachability",
            "The oracle, or what stands in for one, does the task with the recorded affordances.",
            rate("oracle_success_rate", limits.min_oracle_success),
            oracle.successes / oracle.episodes,
            record_name(ScriptedEpisodes, backend),
        ),
        item(
            "collision_fidelity",
            "The colliders are compared with the visible surface at each grasp, moving part and jaw.",
            length("shell_distance", limits.max_shell_distance),
            max(region.distance for region in ledger.require(CollisionFidelity).regions),
            record_name(CollisionFidelity),
        ),
        item(
            "reset_feasibility",
            "Sampled resets settle under zero actions.",
            length("penetration", limits.max_penetration),
            ledger.require(ResetEvidence, backend).penetration,
            record_name(ResetEvidence, backend),
        ),
        item(
            "rollout_repeatability",
            "The asset is dropped twice from one state.",
            length("repeat_error", limits.max_repeat_error),
            ledger.require(LoadCheck, backend).repeat_error,
            record_name(LoadCheck, backend),
        ),
        item(
            "policy_success",
            "Trained policies run a fixed episode list on held-out variants.",
            rate("success_iqm_lower_bound", limits.min_success_iqm),
            evaluation.interval[0],
            record_name(Evaluation),
        ),
        item(
            "policy_success_over_seeds",
            "The same episodes give the overall success rate, with an interval over seeds.",
            rate("success_rate_lower_bound", limits.min_success_iqm),
            evaluation.interval_over_seeds[0],
            record_name(Evaluation),
        ),
        item(
            "policy_safety",
            "The same episodes give the rate at which any safety limit is broken.",
            Metric(
                metric_id="violation_rate_upper_bound", unit="1", expected_min=0, expected_max=limits.max_violation_rate
            ),
            evaluation.any_violation.upper_bound,
            record_name(Evaluation),
        ),
    ]
