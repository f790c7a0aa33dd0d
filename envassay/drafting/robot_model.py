"""Copies a robot's files into a project, and proposes what they lack before anything is derived from them."""

from dataclasses import dataclass
from pathlib import Path

import mujoco

from envassay.assets.importers.doubts import hinge_doubts
from envassay.assets.importers.link_tree import listed
from envassay.assets.importers.model_file import compile_spec, copy_model, open_model_file
from envassay.assets.importers.model_sources import find_sources
from envassay.assets.scene.assembly import GRIPPER_PREFIX, assembled, name_bodies, open_gripper
from envassay.drafting.link_masses import propose_masses
from envassay.drafting.mounting import find_mount
from envassay.drafting.scenery import stand_alone
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import Assembly

GRIPPER_FOLDER = "mounted-gripper"
NO_SCENERY = "Shapes attached to the world in the robot's file are left out; the scene has its own table or floor."


@dataclass(frozen=True)
class RobotModel:
    folder: Path
    path: Path
    assembly: Assembly
    spec: mujoco.MjSpec
    model: mujoco.MjModel
    notes: list[str]

    @property
    def identity(self) -> dict[str, object]:
        """Give the keys of the embodiment record that say which robot this is."""
        file = self.path.relative_to(self.folder).as_posix()
        return {"name": self.spec.modelname or self.path.stem, "model": file, "assembly": self.assembly}


def copy_scene(source: Path, folder: Path) -> RobotModel:
    """Copy a whole scene, which is kept as it is."""
    path = copy_model(source, folder)
    return _opened(folder, path, Assembly(), open_model_file(path, folder).notes)


def copy_robot(source: Path, folder: Path, is_an_arm: bool = False, gripper: Path | None = None) -> RobotModel:
    path = copy_model(source, folder)
    spec, notes = open_model_file(path, folder)
    name_bodies(spec)
    if spec.worldbody.geoms:
        notes.append(NO_SCENERY)
    masses = propose_masses(spec, path)
    notes += [*_left_out(source), *masses.notes]
    assembly = Assembly(inertials=masses.inertials)
    model = compile_spec(spec, path)
    if is_an_arm:
        assembly, footing = stand_alone(model, path, assembly)
        notes += footing
    elif len(spec.worldbody.bodies) != 1:
        raise InputError(path, None, f"has {len(spec.worldbody.bodies)} bodies at its top; give a scene with --scene")
    if gripper:
        assembly = _with_gripper(assembly, model, path, gripper, folder, notes)
    return _opened(folder, path, assembly, notes)


def _with_gripper(
    assembly: Assembly, arm: mujoco.MjModel, arm_file: Path, source: Path, folder: Path, notes: list[str]
) -> Assembly:
    path = copy_model(source, folder / GRIPPER_FOLDER)
    try:
        spec = open_gripper(path, folder)
        masses = propose_masses(spec, path, GRIPPER_PREFIX)
        mounted, where = find_mount(arm, arm_file, compile_spec(spec, path), path, path.relative_to(folder).as_posix())
    except InputError as error:
        if error.file != str(path):
            raise
        raise InputError(source, error.field, error.message) from None
    notes += [where, *open_model_file(path, folder).notes, *_left_out(source), *masses.notes]
    return assembly.model_copy(update={"gripper": mounted, "inertials": assembly.inertials | masses.inertials})


def _left_out(source: Path) -> list[str]:
    dropped = find_sources(source).dropped_visuals
    return [f"Visual meshes that are missing or cannot be read are left out: {listed(dropped)}."] if dropped else []


def _opened(folder: Path, path: Path, assembly: Assembly, notes: list[str]) -> RobotModel:
    spec = assembled(folder, path.relative_to(folder).as_posix(), assembly)
    name_bodies(spec)
    model = compile_spec(spec, path)
    return RobotModel(folder, path, assembly, spec, model, [*notes, *doubts_about(model)])


def doubts_about(model: mujoco.MjModel) -> list[str]:
    joints = map(model.joint, range(model.njnt))
    hinges = [joint for joint in joints if joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE and joint.limited[0]]
    return hinge_doubts({hinge.name: tuple(hinge.range) for hinge in hinges})
