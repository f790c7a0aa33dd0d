"""`doctor`: which backend and device this machine will use, why, and whether they work."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from envassay.gates.findings import at_most, equal
from envassay.gates.sim_health import health_finding
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.evidence.verdicts import Finding, GateResult
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Backend
from envassay.pipeline.outcome import Outcome, all_promote
from envassay.pipeline.progress import Progress
from envassay.sim.device import choose_device
from envassay.sim.identity import default_backend, engine_versions

GATE = "trial"
FIX = "Do not use this backend here. Reinstall its libraries, or pass another --backend."


class Diagnosis(Outcome):
    backend: Backend
    """The one that a request gets if it names none."""
    device: str
    reason: str
    fix: str
    gpus: tuple[str, ...]
    graphs: bool
    """Whether MuJoCo Warp's steps are captured as CUDA graphs."""
    versions: dict[str, str]


def diagnose(backends: Sequence[Backend] = ()) -> Diagnosis:
    """Step each of `backends`, or without any the one that this machine uses by default."""
    choice = choose_device()
    results = [_try_backend(backend) for backend in dict.fromkeys(backends or [default_backend()])]
    return Diagnosis(
        status="passed" if all_promote(results) else "blocked",
        gates=results,
        backend=default_backend(),
        device=choice.device,
        reason=choice.reason,
        fix=choice.fix,
        gpus=[f"cuda:{gpu.index} {gpu.name}" for gpu in choice.gpus],
        graphs=bool(choice.gpus) and _captures_graphs(choice.device),
        versions=engine_versions("mujoco-warp") | {"torch": version("torch")},
    )


def _captures_graphs(device: str) -> bool:
    import warp as wp

    from envassay.sim.warp_graphs import can_capture

    return can_capture(wp.get_device(device))


def _try_backend(backend: Backend) -> GateResult:
    if backend == "mujoco-warp":
        Progress("doctor").say("stepping mujoco-warp, which takes minutes the first time, as its kernels compile")
    try:
        comparisons = list(_comparisons(backend))
    except Exception as error:  # a backend that crashes is what this command is there to report
        reason = f"{backend} could not be stepped: {type(error).__name__}: {error}"
        return GateResult(id=GATE, backend=backend, verdict="inconclusive", reason=reason)
    findings = [comparison for comparison in comparisons if comparison.verdict != "pass"]
    passed = [comparison for comparison in comparisons if comparison.verdict == "pass"]
    return GateResult(
        id=GATE, backend=backend, verdict="fail" if findings else "pass", findings=findings, passed=passed
    )


def _comparisons(backend: Backend) -> Iterator[Finding]:
    from envassay.probes.built.trial_drop import trial_drop

    drop = trial_drop(backend)
    device = choose_device().device if backend == "mujoco-warp" else "cpu"
    yield equal("device", "The device that was stepped", drop.device, device, fix=FIX)
    what = f"After {drop.steps} steps, the distance of {drop.worlds} dropped boxes from resting on the floor"
    yield at_most("rest", what, drop.error, Thresholds().max_backend_gap, unit="m", fix=FIX)
    yield health_finding("the trial", Health(steps=drop.steps * drop.worlds, flags=drop.flags))
