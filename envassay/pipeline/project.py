"""Opens a project: copies its files into the store, and cuts the request into the slices that stages name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.asset import Quantity
from envassay.manifests.evidence.release import is_in_release
from envassay.manifests.inputs import design, folders
from envassay.manifests.inputs.distribution import RandomisationDesign
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.inputs.measurements import Measurements
from envassay.manifests.inputs.policy_files import SUFFIXES, companions, require_policy_file
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.request import PLANNER, Request, ResetDesign, Timing
from envassay.manifests.inputs.robot import Attestation
from envassay.manifests.inputs.terms import Term
from envassay.manifests.record import Backend, Record, canonical_json, file_sha256, sha256
from envassay.manifests.store.ledger import Backends, Ledger
from envassay.manifests.store.objects import Store
from envassay.pipeline.external_project import fill_ledger
from envassay.pipeline.user_code.code_files import find_code
from envassay.sim.identity import default_backend, has_cuda
from envassay.subjects.external.identity import Locations
from envassay.upstream.seals import seal_keys_digest


@dataclass(frozen=True)
class Project:
    folder: Path
    asset_folder: Path
    ledger: Ledger
    gpu: bool = field(default_factory=has_cuda)
    """Whether MuJoCo Warp's stages run on a GPU, which may be a cluster's."""
    locations: Locations | None = None
    """Where an external environment's files lie."""

    @cached_property
    def out(self) -> Path:
        """A release is never written to, so the copy of a project inside one works in the user's cache."""
        if is_in_release(self.folder):
            return user_cache_path("envassay") / "releases" / sha256(bytes(self.folder.resolve()))[:16]
        return self.folder / folders.OUT

    @property
    def store(self) -> Store:
        return Store(self.out / "store")


class _Kept(NamedTuple):
    code: design.Files
    outside: design.Outside


def open_project(folder: Path, backends: Sequence[Backend] = (), request: Request | None = None) -> Project:
    """`request` stands in for the project's own, to try a change without writing it."""
    settings = request or folders.read_settings(folder)
    if isinstance(settings, ExternalRequest):
        return _open_external(folder, backends, settings)
    with folders.locked(folder, shared=True):  # or an `attest` could be half done in the copy
        return _copy_project(folder, backends, settings)


def open_built_project(folder: Path, backends: Sequence[Backend] = ()) -> Project:
    return open_project(folder, backends, folders.read_request(folder))


def _open_external(folder: Path, backends: Sequence[Backend], request: ExternalRequest) -> Project:
    if backends:
        raise InputError("--backend", None, "does not apply to an external environment, which brings its own engine")
    project = Project(folder, folder, Ledger(), gpu=False)
    return replace(project, locations=fill_ledger(project.ledger, request, folder, project.out))


def _copy_project(folder: Path, backends: Sequence[Backend], request: Request) -> Project:
    project = Project(folder, folder / (request.asset or folders.ASSET), Ledger())
    store = project.store
    embodiment, safety = folders.read_robot(folder)

    def keep(files: Iterable[tuple[str, Path]]) -> design.Files:
        return {name: store.put(path.read_bytes()) for name, path in files}

    def code_for(*groups: Mapping[str, Term] | None) -> _Kept:
        code = find_code(folder, [term for group in groups for term in (group or {}).values()])
        return _Kept({name: store.put(data) for name, data in code.files.items()}, code.outside)

    def package(path: str, field: str) -> design.AssetFiles:
        root = folder / path
        if not root.is_dir():
            raise InputError(folder / folders.REQUEST, field, f"{root} is not a folder")
        files = keep(folders.files_in(root, skip=lambda inside: inside == root / "runs"))
        return design.AssetFiles(files=files, seal_keys=seal_keys_digest())

    asset = package(request.asset, "asset") if request.asset else None
    further = {name: package(each.asset, f"scene.objects.{name}.asset") for name, each in request.scene.objects.items()}
    request = _as_released(request)
    robot = keep(folders.files_in(folder / folders.ROBOT))
    rewards = design.RewardDesign(terms=request.rewards, **code_for(request.rewards)._asdict())
    groups = request.observations
    observations = design.ObservationDesign(groups=groups, **code_for(groups.policy, groups.critic)._asdict())
    task = _task(request, code_for(request.actions, request.resets, request.terminations, _single_terms(request)))
    policy = None
    if request.oracle and ":" not in request.oracle and request.oracle != PLANNER:
        task = _with_policy_oracle(task, folder, request.oracle, observations, store)
        assert isinstance(task.oracle, design.PolicyOracle)
        policy = task.oracle.policy
    measurements = folders.read_measurements(folder)
    attested = _attested(folder, measurements, folders.robot_contents(robot, embodiment, safety))
    inputs = [request.stated_digest(), asset and asset.files, robot, rewards.code, observations.code, task.code, policy]
    inputs += [each.files for each in further.values()]
    ground = _ground(measurements, attested) if embodiment.floating else None
    if ground:
        inputs.append(ground.stated_digest())
    for record in (
        request,
        Backends(names=tuple(dict.fromkeys(backends)) or request.runtime.backends or (default_backend(),)),
        design.InputDigest(value=sha256(canonical_json(inputs))),
        *filter(None, (asset, ground, design.FurtherFiles(packages=further) if further else None)),
        design.RobotFiles(files=robot, embodiment=embodiment, safety=safety),
        attested,
        task,
        rewards,
        observations,
        *_slices(request),
    ):
        project.ledger.add(record)
    if measurements:
        project.ledger.add(measurements)
    if embodiment.whole_scene and request.scene.object:
        project.ledger.add(design.SceneObjects(names=(request.scene.object, *request.scene.objects)))
    if request.has_oracle:
        project.ledger.add(design.Oracle())
    return project


def _as_released(request: Request) -> Request:
    """Point the request at packages inside the project, which is where a release keeps them."""
    objects = {
        name: each.model_copy(update={"asset": folders.further_package(number)})
        for number, (name, each) in enumerate(request.scene.objects.items())
    }
    scene = request.scene.model_copy(update={"objects": objects})
    return request.model_copy(update={"asset": request.asset and folders.ASSET, "scene": scene})


def _attested(folder: Path, measurements: Measurements | None, robot_files: design.Files) -> design.Attested:
    path = folder / folders.ROBOT / folders.ATTESTATION
    return design.Attested(
        attestation=read_json(path, Attestation) if path.exists() else None,
        measurements=measurements and measurements.stated_digest(),
        robot_files=robot_files,
    )


def _ground(measurements: Measurements | None, attested: design.Attested) -> design.Ground:
    """The ground has no package, so its friction is validated by the project's attestation alone."""
    if measurements is None or measurements.friction is None:
        return design.Ground(friction=None)
    is_attested = attested.attestation is not None and attested.attestation.measurements == attested.measurements
    measured = measurements.friction
    friction = Quantity(
        source=f"{folders.MEASUREMENTS}:friction",
        status="validated" if is_attested else "unattested",
        validated=is_attested,
        method=measured.method,
        value=measured.si_value,
        range=measured.si_range,
        unit=measured.si_unit,
        distribution=measured.distribution,
    )
    return design.Ground(friction=friction)


def _single_terms(request: Request) -> dict[str, Term]:
    terms: dict[str, Term] = {"task": Term(term=request.task)}
    if request.oracle:
        terms["oracle"] = Term(term=request.oracle)
    if request.objective and request.objective.term:
        terms["objective"] = Term(term=request.objective.term)
    if request.command:
        terms["command"] = request.command
    return terms


def first_format_digest(project: Project) -> str:
    """Digest the inputs as releases of gate set 1 recorded them, with every Python file in the project."""
    ledger = project.ledger
    if not ledger.request.asset:
        return ledger.require(design.InputDigest).value

    def holds_no_terms(path: Path) -> bool:
        return path in (project.out, project.asset_folder) or (path / "pyvenv.cfg").exists()

    python = {name: file_sha256(path) for name, path in folders.files_in(project.folder, holds_no_terms, ".py")}
    task = ledger.require(design.TaskDesign)
    used = [ledger.require(design.RewardDesign).code, ledger.require(design.ObservationDesign).code, task.code]
    if any(not name.endswith(".py") for code in used for name in code):
        return ledger.require(design.InputDigest).value  # that digest left data files out, so it cannot vouch for them
    inputs = [
        ledger.request.stated_digest(),
        ledger.require(design.AssetFiles).files,
        ledger.require(design.RobotFiles).files,
        *(python if code else {} for code in used),
        task.oracle.policy if isinstance(task.oracle, design.PolicyOracle) else None,
    ]
    return sha256(canonical_json(inputs))


def _with_policy_oracle(
    task: design.TaskDesign, folder: Path, name: str, observations: design.ObservationDesign, store: Store
) -> design.TaskDesign:
    """Make a policy's file the oracle. The files beside it that it needs go into a release too."""
    path = _policy_file(folder, name)
    beside = companions(path)
    digests = {known_as: store.put(file.read_bytes()) for known_as, file in beside.items()}
    oracle = design.PolicyOracle(
        policy=store.put(path.read_bytes()), observations=observations, file=path.name, companions=digests
    )
    files = {file.relative_to(folder).as_posix(): digests[known_as] for known_as, file in beside.items()}
    return task.model_copy(update={"oracle": oracle, "code": task.code | files})


def _policy_file(folder: Path, name: str) -> Path:
    path = folder / name
    if path.suffix.lower() not in SUFFIXES or Path(name).as_posix() != name or not path.is_file():
        wanted = f"module:callable, a policy's file in the project ({', '.join(SUFFIXES)}), or planner"
        raise InputError(folder / folders.REQUEST, "oracle", f"should be {wanted}")
    if {"..", "/"} & set(Path(name).parts) or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(folder / folders.REQUEST, "oracle", "leaves the project; copy the policy into it")
    require_policy_file(path)
    return path


def _task(request: Request, kept: _Kept) -> design.TaskDesign:
    runtime = request.runtime
    success = request.success
    if request.objective and request.objective.hold_steps > 1:
        success = success.model_copy(update={"hold_seconds": request.objective.hold_steps * runtime.period})
    return design.TaskDesign(
        task=request.task,
        oracle=request.oracle if request.has_oracle else PLANNER,
        objective=request.objective,
        placement=request.scene,
        success=success,
        timing=Timing(dt=runtime.dt, decimation=runtime.decimation, episode_seconds=runtime.episode_seconds),
        action=request.action,
        actions=request.actions,
        command=request.command,
        resets=request.resets,
        terminations=request.terminations,
        code=kept.code,
        outside=kept.outside,
    )


def _slices(request: Request) -> list[Record]:
    runtime = request.runtime
    return [
        design.LoadDesign(dt=runtime.dt, quat=request.scene.object_quat),
        design.RuntimeDesign(worlds=runtime.worlds, seeds=runtime.seeds),
        design.ProbeDesign(seed=request.probe_seed, gamma=request.training.gamma),
        design.Naming(name=request.name),
        design.TrainingDesign(worlds=runtime.worlds, training=request.training, wandb=request.wandb),
        RandomisationDesign(wanted=request.randomisation),
        ResetDesign.of(request),
        design.CurriculumDesign(curriculum=request.curriculum),
        design.AdaptationDesign(adaptation=request.adaptation),
        design.EvaluationDesign(protocol=request.evaluation, max_penetration=request.thresholds.max_penetration),
    ]


def require_inputs(project: Project, expected: str | None) -> None:
    found = project.ledger.require(design.InputDigest).value
    if expected in (None, found):
        return
    if project.ledger.subject == "external" or expected != first_format_digest(project):
        raise RefusedError(f"the project's inputs have the digest {found}, not the recorded {expected}")
