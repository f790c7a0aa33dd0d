"""The environment runs on the engine and time step that its runtime evidence covers, in the units it declares."""

from collections.abc import Iterator

from envassay.gates.findings import INTERNAL, at_least, at_most, equal, expect, no_grasp_finding
from envassay.gates.gate import STOPPED, NotChecked, gate
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.evidence.simulation import LoadCheck, ReadBack, RuntimeIdentity, ScriptedEpisodes
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, external_with_physics
from envassay.manifests.store.ledger import Ledger

SMALLER_STEP = "Lower runtime.dt, or check the asset's colliders and its resting pose, scene.object_quat."
FRESH = "Run with `--rerun load-check` for fresh evidence."
UNITS = "Check the records for degrees, millimetres or xyzw; they hold radians, metres and wxyz."
GRIP_TOLERANCE = 0.35
"""A hinged or linked jaw presses at an angle, and not quite where its lever was measured."""


def load_findings(load: LoadCheck, limits: Thresholds) -> Iterator[Finding]:
    if load.drop_height:
        yield at_least("drop", "The dropped asset's fall", load.fall, load.drop_height / 2, unit="m", fix=SMALLER_STEP)
    for check, what, measured, limit, unit in (
        ("settle", "The asset's speed after settling", load.settled_speed, limits.max_settled_speed, "m/s"),
        ("settle", "The settled asset's penetration", load.penetration, limits.max_penetration, "m"),
        ("repeat", "The distance between two drops", load.repeat_error, limits.max_repeat_error, "m"),
    ):
        yield at_most(check, what, measured, limit, unit=unit, fix=SMALLER_STEP)
    yield from map(read_back_finding, load.read_backs)


@gate(
    "runtime-binding",
    rank=30,
    per_backend=True,
    on=built,
    asks="whether units, conventions and action scales are as declared",
)
def runtime_binding(
    load: LoadCheck | None,
    ran: RuntimeIdentity,
    asset: AssetEvidence | None,
    scene: Scene,
    limits: Thresholds,
    ledger: Ledger,
) -> Iterator[Finding]:
    runtime = ledger.request.runtime
    if scene.object:
        if not (load and asset):
            raise NotChecked("No LoadCheck record: the stage that writes it did not run.")
        yield from _fresh_evidence(load, ran, asset)
        yield from load_findings(load, limits)
    yield at_most(
        "identity", "The error of the time step", abs(ran.dt - runtime.dt), 1e-5 * runtime.dt, unit="s", fix=INTERNAL
    )
    yield equal("identity", "The decimation", ran.decimation, runtime.decimation, fix=INTERNAL)
    yield equal("identity", "The seeds", str(list(ran.seeds)), str(list(runtime.seeds)), fix=INTERNAL)
    for trained in ledger.every(TrainedPolicy).values():
        yield equal(
            "identity", f"The worlds that trained seed {trained.seed}", trained.worlds, ran.worlds, fix=INTERNAL
        )
    yield from map(read_back_finding, ran.read_backs)

    scripted = ledger.find(ScriptedEpisodes, ran.backend)
    force = scene.grasp and scene.gripper.grip_force
    if force and scripted and scripted.policy("oracle").successes:
        yield _grip_force(force.newtons, scripted.diagnosis.squeeze)


@runtime_binding.rule(external_with_physics, asks="whether a step lasts the declared period")
def _clock(survey: Survey) -> Iterator[Finding]:
    if survey.evidence.clock is None:
        raise NotChecked(STOPPED)
    return map(read_back_finding, survey.evidence.clock)


def _grip_force(recorded: float, measured: float) -> Finding:
    if not measured:
        return no_grasp_finding("read-back", "the grip force")
    tolerance = GRIP_TOLERANCE * recorded
    return read_back_finding(
        ReadBack(name="grip force", unit="N", recorded=recorded, measured=measured, tolerance=tolerance)
    )


def _fresh_evidence(load: LoadCheck, ran: RuntimeIdentity, asset: AssetEvidence) -> Iterator[Finding]:
    yield equal("evidence", "The load check's backend", load.backend, ran.backend, fix=FRESH)
    yield equal("evidence", "The load check's engine", _engine(load.versions), _engine(ran.versions), fix=FRESH)
    yield equal("evidence", "The load check's asset", load.asset, asset.fingerprint, fix=FRESH)
    yield equal("evidence", "The load check's time step", load.dt, ran.dt, unit="s", fix=FRESH)


def _engine(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def read_back_finding(value: ReadBack) -> Finding:
    return expect(
        abs(value.measured - value.recorded) <= value.tolerance,
        "read-back",
        f"The {value.name}",
        value.measured,
        value.recorded,
        unit=value.unit,
        problem=f"The {value.name} is {value.measured:.5g} {value.unit} in the simulator, "
        f"but {value.recorded:.5g} {value.unit} in the records.",
        fix=UNITS,
    )
