"""Turns a filled-in measurements.yaml into validated records."""

from collections.abc import Collection
from pathlib import Path

from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import CHECKSUMS_PATH
from envassay.manifests.evidence.posterior import FOLDER, Posterior
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.measurements import PROPOSALS, Measurements
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.robot import Attestation
from envassay.manifests.record import file_sha256
from envassay.manifests.store.objects import write_atomically
from envassay.manifests.store.replacing import recover
from envassay.upstream.writing.attest import accepted_posterior, attest_package


def attest_project(project: Path, by: str) -> None:
    """Validate a project's records. It may be killed at any point, and is then simply run again."""
    request = folders.read_request(project)
    with folders.locked(project):
        first = project / request.asset if request.asset else None
        further = {name: project / each.asset for name, each in request.scene.objects.items()}
        for package in filter(None, (first, *further.values())):
            recover(package)
        _attest(project, first, further, by)


def _attest(project: Path, asset: Path | None, further: dict[str, Path], by: str) -> None:
    """Validate each object's and the robot's records.

    The attestation is written last: until then the project counts as changed since the one before.
    """
    embodiment, _ = folders.read_robot(project)
    measurements = folders.read_measurements(project)
    if measurements is None:
        raise InputError(project / folders.MEASUREMENTS, None, "does not exist")
    if measurements.grip_force and not embodiment.gripper:
        raise InputError(project / folders.MEASUREMENTS, "grip_force", "is given, but the robot has no gripper")
    _refuse_what_is_not_there(project, measurements, asset is not None, further, bool(embodiment.floating))
    if not by.strip():
        raise InputError("--by", None, "give the name of the person who vouches for the measurements")
    if asset:
        posterior = _posterior(project, asset, measurements.posterior) if measurements.posterior else None
        attest_package(asset, measurements, by, posterior)
    for name, package in further.items():
        attest_package(package, measurements.of_object(name), by)

    def status(proposal: str) -> str:
        return "validated" if measurements.accepts(proposal) else "proposal"

    force = measurements.grip_force
    robot = project / folders.ROBOT
    changes: dict[str | tuple[str, ...], object] = {}
    if embodiment.arm:
        changes["arm.status"] = status("limits")
    if embodiment.tool:
        changes["tool.status"] = status("tool_frame")
    for name, group in embodiment.groups.items():
        changes["groups", name, "status"] = status("limits")
        if group.tool:
            changes["groups", name, "tool", "status"] = status("tool_frame")
    if asset is None:
        changes["shapes"] = status("geometry")
    if embodiment.gripper:
        changes["gripper.grip_force"] = {"newtons": force.si_value, "method": force.method} if force else None
    if embodiment.camera:
        changes["camera.status"] = status("camera")
    if embodiment.colliders:
        changes["colliders.status"] = status("geometry")
    update_yaml(robot / folders.EMBODIMENT, changes)
    update_yaml(robot / folders.SAFETY, {"status": status("safety")})
    files = {name: file_sha256(path) for name, path in folders.files_in(robot)}
    contents = folders.robot_contents(files, *folders.read_robot(project))
    record = Attestation(
        by=by.strip(),
        measurements=measurements.stated_digest(),
        robot_files=contents,
        asset_checksums=file_sha256(asset / CHECKSUMS_PATH) if asset else None,
        further_checksums={name: file_sha256(package / CHECKSUMS_PATH) for name, package in further.items()},
    )
    write_atomically(robot / folders.ATTESTATION, record.to_bytes())


def _refuse_what_is_not_there(
    project: Path, measurements: Measurements, has_asset: bool, further: Collection[str], walks: bool
) -> None:
    path = project / folders.MEASUREMENTS
    if unknown := set(measurements.objects) - set(further):
        raise InputError(
            path, f"objects.{min(unknown)}", f"is not a further object; there is {', '.join(further) or 'none'}"
        )
    if has_asset:
        return
    meaningful = {"format_version", "accept_proposals", "grip_force", "objects", *(["friction"] if walks else [])}
    for name, value in measurements:
        if value not in (None, {}) and name not in meaningful:
            raise InputError(path, name, "is given, but the scene has no object that it could describe")
    if measurements.named_grasps:
        raise InputError(
            path, "accept_proposals", f"{measurements.named_grasps[0]!r} is not one of {', '.join(PROPOSALS)}"
        )


def _posterior(project: Path, asset: Path, id: str) -> Posterior:
    """Find the posterior with this id. Once accepted it is part of the package, and no longer needs out/."""
    accepted = accepted_posterior(asset)
    path = project / folders.OUT / FOLDER / id / "posterior.json"
    records = list(accepted.lineage) if accepted else []
    if path.exists():
        records.append(read_json(path, Posterior))
    for record in records:
        if record.id == id:
            return record
    problem = "has been edited" if path.exists() else "does not exist"
    raise InputError(project / folders.MEASUREMENTS, "posterior", f"{path} {problem}; run `envassay posterior`")
