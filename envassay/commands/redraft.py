"""`redraft`, and the trials of a new draft at `init` and at `attest`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from envassay.assets.importers.model_file import quiet_engine
from envassay.assets.importers.usd.read import read_usd
from envassay.commands.draft_search import Search, request_changes
from envassay.commands.trials import BACKEND, TrialCopy, trial_copy
from envassay.drafting.alternatives import Alternative, Basis, alternatives
from envassay.drafting.documents import update_yaml
from envassay.drafting.project_files import Drafted
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Grasp
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.design import Reconciliation, Scene
from envassay.manifests.inputs.reading import load_yaml
from envassay.manifests.inputs.request import CUSTOM, Request
from envassay.manifests.inputs.robot import Box
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project
from envassay.tasks.blueprint import Blueprint

UNMEASURED_DRAFT = "unmeasured-draft-v1.sha256"
"""In out/: the digest of a draft that has been tried only with assumed values."""


def prove_draft(folder: Path) -> Drafted | None:
    """Try a new draft, and replace it with a better one if it does not work. Some tasks cannot be tried yet."""
    if load_yaml(folder / folders.REQUEST)["task"] == CUSTOM:  # it still needs its objective
        return None
    request = folders.read_request(folder)
    _, safety = folders.read_robot(folder)
    with trial_copy(folder) as copy:
        project = copy.build({}, safety.workspace)
        scene = project.ledger.find(Scene)
        if scene is None:
            return None
        drafted = Alternative(scene.grasp.id if scene.grasp else None, {}, safety.workspace)
        others: Iterator[Alternative] = iter(())
        if scene.can_be_redrafted:
            others = (each for each in _alternatives(project, None, False) if not _is_in(request, each, drafted.grasp))
        proof = Search(copy, request, None, Progress("init")).proof(chain([drafted], others))
    if proof and proof.best.alternative != drafted:
        _write(folder, proof.best.alternative, safety.workspace)
    if proof and proof.assumed and scene.can_be_redrafted:
        write_atomically(folder / folders.OUT / UNMEASURED_DRAFT, _digest_of_draft(folder))
    return Drafted(proof.summary, proof.warnings) if proof else None


def prove_with_measurements(folder: Path) -> list[str]:
    """Try a draft once more when the values that its first trial assumed have been attested, and say what happened.

    A draft that fails with them is replaced by one that works in the attested workspace. One that the user has edited
    is theirs, and is left alone.
    """
    mark = folder / folders.OUT / UNMEASURED_DRAFT
    measurements = folders.read_measurements(folder)
    if not (mark.exists() and measurements and measurements.accepts("grasps")):
        return []
    if mark.read_bytes() != _digest_of_draft(folder):
        return []
    with quiet_engine(), trial_copy(folder) as copy:
        if copy.assumed:
            return []
        notes = _replace_if_it_fails(folder, copy)
    mark.unlink()
    return notes


def _replace_if_it_fails(folder: Path, copy: TrialCopy) -> list[str]:
    request = folders.read_request(folder)
    _, safety = folders.read_robot(folder)
    project = copy.build({}, safety.workspace)
    scene = project.ledger.find(Scene)
    if scene is None:
        return []
    progress = Progress("attest")
    progress.say("trying the draft with your measurements")
    search = Search(copy, request, safety.workspace, progress, may_widen=False)
    drafted = Alternative(scene.grasp.id if scene.grasp else None, {}, safety.workspace)
    trial = search.trial_of(drafted)
    first = f"Trial with your measurements: {trial.outcome}"
    if trial.passes or trial.is_hopeless:
        return [first]
    proof = search.proof(_alternatives(project, None, False, first=drafted.grasp))
    if proof is None or not proof.best.trial.passes:
        return [first, "No other draft worked either, so the request is unchanged."]
    _write(folder, proof.best.alternative, safety.workspace)
    return [first, *proof.summary, _rewritten(proof.best.alternative)]


def _digest_of_draft(folder: Path) -> bytes:
    request = folders.read_request(folder)
    _, safety = folders.read_robot(folder)
    drafted = request.model_dump(mode="json", include={"task", "oracle", "scene", "success", "action"})
    timing = request.runtime.model_dump(mode="json", include={"dt", "decimation", "episode_seconds"})
    return sha256(canonical_json([drafted, timing, safety.workspace.model_dump(mode="json")])).encode()


def _rewritten(alternative: Alternative) -> str:
    return f"Rewritten in request.yaml: {', '.join(request_changes(alternative))}."


def redraft(folder: Path, grasp: str | None, keeps_object: bool) -> Outcome:
    """Find a home pose, a grasp and a place that work, and write them into the request. Nothing else is lost."""
    request = folders.read_request(folder)
    embodiment, safety = folders.read_robot(folder)
    # A home pose that is out of range must not stop the search for another.
    home = {joint.name: _within(request.scene.home.get(joint.name, 0), joint.range) for joint in embodiment.joints}
    with exclusive(folder / folders.OUT), quiet_engine(), trial_copy(folder) as copy:
        project = copy.build({"scene.home": home, "scene.grasp": None}, safety.workspace)
        scene = project.ledger.find(Scene)
        if scene is None:
            raise InputError(folder, None, f"cannot be redrafted: {_why_unbuildable(project)}")
        if not scene.can_be_redrafted:
            raise InputError(folder, None, "has no arm that works on an object, so there is nothing to redraft")
        options = _alternatives(project, grasp, keeps_object, first=request.scene.grasp)
        proof = Search(copy, request, safety.workspace, Progress("redraft")).proof(options)
        if proof is None:
            raise InputError("--grasp", None, f"in every pose in which the asset rests, {grasp} comes from below")
        if not proof.best.trial.passes:
            notes = [*proof.summary[: len(proof.tried)], *proof.warnings, "Nothing was changed."]
            return Outcome(status="blocked", gates=[], notes=notes)
        _write(folder, proof.best.alternative, safety.workspace)
    notes = [*proof.summary, _rewritten(proof.best.alternative)]
    if proof.best.alternative.workspace != safety.workspace:
        notes.append(
            f"The workspace in robot/safety.yaml, from {list(safety.workspace.low)} to {list(safety.workspace.high)}, "
            f"left no room. Check the new one, and run `envassay attest {folder} --by NAME`."
        )
    return Outcome(status="passed", gates=[], notes=notes)


def _alternatives(
    project: Project, only: str | None, keeps_object: bool, first: str | None = None
) -> Iterator[Alternative]:
    ledger = project.ledger
    scene = ledger.require(Scene)
    evidence = ledger.require(AssetEvidence)
    blueprint = Blueprint(project.store, scene, BACKEND, ledger.request.training.gamma)
    asset = read_usd(project.asset_folder / evidence.usd_root, within=project.asset_folder)
    basis = Basis(project.folder / folders.ROBOT, scene, blueprint.mjcf, asset, blueprint.behaviour)
    # Among other things, the object cannot be moved without moving those too.
    stays = keeps_object or scene.embodiment.whole_scene or bool(scene.design.placement.objects)
    return alternatives(basis, _grasps(scene, evidence, only, first), stays)


def _grasps(scene: Scene, evidence: AssetEvidence, only: str | None, first: str | None) -> list[Grasp | None]:
    if scene.grasp is None:
        if only:
            raise InputError("--grasp", None, f"has no effect, since {scene.design.task} takes hold of nothing")
        return [None]
    fitting = {grasp.id: grasp for grasp in evidence.grasps if grasp.width < scene.gripper.max_width}
    if only and only not in fitting:
        raise InputError("--grasp", None, f"{only!r} is not one of the grasps that fit the jaws: {', '.join(fitting)}")
    leading = fitting.get(only or first or "", fitting[scene.grasp.id])
    others = [grasp for grasp in fitting.values() if grasp is not leading and grasp.link == leading.link]
    return [leading] if only else [leading, *others]


def _write(folder: Path, alternative: Alternative, workspace: Box) -> None:
    if alternative.workspace != workspace:
        changes = {"workspace": alternative.workspace.model_dump(mode="json"), "status": "proposal"}
        update_yaml(folder / folders.ROBOT / folders.SAFETY, changes)
    update_yaml(folder / folders.REQUEST, request_changes(alternative))


def _is_in(request: Request, alternative: Alternative, grasp: str | None) -> bool:
    return alternative.grasp == grasp and alternative.changes["scene.home"] == request.scene.home


def _why_unbuildable(project: Project) -> str:
    reconciled = project.ledger.require(Reconciliation)
    lacking = [f"it has no {need.name}. {need.fix}" for need in reconciled.needs if need.required and not need.fact]
    return next(iter([*reconciled.conflicts, *lacking]), "run `envassay check` to see why it cannot be built")


def _within(position: float, limits: tuple[float, float] | None) -> float:
    return min(max(position, limits[0]), limits[1]) if limits else position
