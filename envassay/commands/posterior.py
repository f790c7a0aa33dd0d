"""`posterior`: logged rollouts become an evidence record, and a revision of the asset that a person may accept."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from envassay.commands.build import build
from envassay.gates.posterior_check import posterior_check
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Origin
from envassay.manifests.evidence.posterior import FOLDER, Posterior
from envassay.manifests.inputs.axes import kind_of
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Admissibility, ContextPrior, named
from envassay.manifests.inputs.rollouts import Logs, Rollout, read_rollouts
from envassay.manifests.record import file_sha256
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project
from envassay.pipeline.user_code.watched_code import watched_code
from envassay.probes.built import replay_logs
from envassay.probes.built.posterior import Inference
from envassay.sim.torch_settings import isolated_torch
from envassay.tasks.blueprint import Blueprint
from envassay.upstream.writing.attest import accepted_posterior

MIN_EPISODES = 3
EXAMPLE_NOISE = {
    "joint_pos": 2e-4,
    "joint_vel": 5e-3,
    "joint_effort": 0.05,
    "object": 1e-3,
    "gripper": 5e-4,
    "opened": 1e-3,
}


class Inferred(Outcome):
    posterior: Posterior
    findings: dict[str, str]
    """By axis: informed, weakly informed, uninformed or outside."""
    id: str | None = None
    record: str | None = None
    """Both are absent when the check fails."""


@isolated_torch()
@watched_code("posterior")
def infer(project: Project, logs: Sequence[Path]) -> Inferred:
    ledger = project.ledger
    blueprint = _blueprint(project)
    scene = blueprint.scene
    prior = [
        axis
        for axis in ledger.require(ContextPrior).axes
        if axis.varies and kind_of(axis.name).group == "physics" and named(scene.axes, axis.name)
    ]
    if not prior:
        raise InputError(project.folder, None, "has nothing to infer: no physical axis has a range")
    rollouts, unused = _read(blueprint, logs)
    origins = _origins(project, logs)
    inference = Inference(blueprint, prior, ledger.require(Admissibility), ledger.request.probe_seed)
    posterior = Posterior(
        logs=origins,
        model=scene.mjcf,
        backend=blueprint.backend,
        parent=accepted_posterior(project.asset_folder),
        **inference.run(rollouts, Progress("posterior").say),
    )
    ledger.add(posterior)
    result = posterior_check.judge(ledger, None)
    findings = {axis.name: axis.finding for axis in posterior.axes}
    notes = []
    if unused:
        notes.append(f"These columns were not used: {', '.join(unused)}.")
    if not result.promotes:
        notes.append("No revision is proposed.")
        return Inferred(status="blocked", gates=[result], notes=notes, posterior=posterior, findings=findings)

    folder = project.out / FOLDER / posterior.id
    for path, origin in zip(logs, origins, strict=True):
        write_atomically(folder / "logs" / f"{origin.digest}{path.suffix}", path.read_bytes())
    record = folder / "posterior.json"
    write_atomically(record, posterior.to_bytes())
    notes += _described(posterior)
    notes.append(f"Record: {record}")
    if set(findings.values()) != {"uninformed"}:
        notes.append(
            f"The revision is a proposal. To accept it, set `posterior: {posterior.id}` in measurements.yaml, then run "
            "`envassay attest` and `envassay run`."
        )
    return Inferred(
        status="passed",
        gates=[result],
        notes=notes,
        posterior=posterior,
        findings=findings,
        id=posterior.id,
        record=str(record),
    )


@isolated_torch()
@watched_code("posterior")
def write_example(project: Project, path: Path) -> None:
    """Write a log of the oracle in simulation, with every column that this project's logs may have."""
    if path.exists() or path.suffix.lower() != ".csv":
        raise InputError(path, None, "should be the name of a .csv file that does not exist yet")
    blueprint = _blueprint(project)
    if not blueprint.has_oracle:
        raise InputError("--example", None, "logs the oracle, and this project has none")
    text = io.StringIO()
    hidden = {axis.name: axis.value(0.5) for axis in blueprint.scene.axes if kind_of(axis.name).group == "physics"}
    log = replay_logs.simulated_log(blueprint, hidden, 6, EXAMPLE_NOISE, project.ledger.request.probe_seed)
    writer = csv.writer(text)
    writer.writerow(["Example values from simulation. Nothing was measured."])
    writer.writerow(log.keys())
    for row in zip(*log.values(), strict=True):
        writer.writerow([f"{value:.7g}" for value in row])
    write_atomically(path, text.getvalue().encode())


def _blueprint(project: Project) -> Blueprint:
    if project.ledger.request.asset is None:
        raise InputError(project.folder, None, "has no object, and a posterior is inferred from an object's motion")
    build(project)
    ledger = project.ledger
    return Blueprint(project.store, ledger.require(Scene), ledger.backends[0], ledger.request.training.gamma)


def _read(blueprint: Blueprint, logs: Sequence[Path]) -> Logs:
    scene = blueprint.scene
    env = blueprint.environment(1)
    env.reset(0)
    required = [*replay_logs.action_columns(env.action_size), *replay_logs.start_columns(scene)]
    optional = [name for name in replay_logs.measured(scene, env.frame) if name not in required]
    rollouts, unused = read_rollouts(logs, required, optional, scene.design.timing.period)
    surplus = f"action_{env.action_size}"
    if surplus in unused:
        raise InputError(logs[0], surplus, f"the environment has only {env.action_size} actions, counted from 0")
    if len(rollouts) < MIN_EPISODES:
        raise InputError(logs[0], None, f"at least {MIN_EPISODES} episodes are needed, since some are held out")
    distinct: dict[bytes, Rollout] = {}
    for rollout in rollouts:
        replay_logs.check_units(scene, rollout)
        content = b"".join(rollout.columns[name].tobytes() for name in required)
        other = distinct.setdefault(content, rollout)
        if other is not rollout:
            raise rollout.error("all columns", f"repeats episode {other.name} of {other.file}, and would count twice")
    return Logs(rollouts, unused)


def _origins(project: Project, logs: Sequence[Path]) -> list[Origin]:
    used = {origin.digest for origin in project.ledger.require(AssetEvidence).origins if origin.kind == "log"}
    origins = [Origin(name=path.name, digest=file_sha256(path), kind="log") for path in logs]
    for path, origin in zip(logs, origins, strict=True):
        if origin.digest in used:
            raise InputError(path, None, "is already behind the accepted posterior, and would count twice")
    return origins


def _described(posterior: Posterior) -> Iterator[str]:
    for axis in posterior.axes:
        unit = "" if axis.unit in "1×" else f" {axis.unit}"
        recorded = "{:.4g} to {:.4g}".format(*axis.prior)
        found = "{:.4g}{}, with 90% in {:.4g} to {:.4g}".format(axis.median, unit, *axis.interval)
        if axis.finding == "uninformed":
            yield f"{axis.name}: the logs say next to nothing about it. It stays at {recorded}{unit}."
        elif axis.finding == "outside":
            yield f"{axis.name}: the logs fall outside the recorded {recorded}. They give {found}."
        else:
            yield f"{axis.name}: {found}, which is {axis.width_share:.0%} of the prior's width."
