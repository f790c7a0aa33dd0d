"""A gripper's jaws at a given opening, as they look and as they are simulated, in the tool frame."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from trimesh import Trimesh

from envassay.assets.geometry.convex import exact_hull
from envassay.assets.geometry.surfaces import transformed
from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene import names
from envassay.assets.scene.robot import load_hulls, load_robot, make_simulated
from envassay.assets.scene.servos import servo_on
from envassay.assets.scene.shells import visual_meshes
from envassay.manifests.inputs.robot import Embodiment, Hulls

SETTLING_STEPS = 1000


@dataclass(frozen=True)
class JawBody:
    name: str
    visuals: list[Trimesh]
    colliders: list[Trimesh]
    """Both in the body's frame."""


class Jaws:
    def __init__(self, folder: Path, embodiment: Embodiment, hulls: Hulls | None = None) -> None:
        """Build the jaws, with `hulls` in place of the embodiment's own if it is given."""
        spec, drawn = load_robot(folder, embodiment)
        assert embodiment.gripper
        self.gripper = embodiment.gripper
        model = make_simulated(spec, drawn, embodiment, hulls or load_hulls(folder, embodiment)).compile()
        self.sides = [
            [JawBody(name, visual_meshes(drawn, drawn.body(name).id), colliders_of(model, name)) for name in jaw]
            for jaw in self.gripper.jaws
        ]
        model.opt.timestep = 0.002
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
        flags = mujoco.mjtDisableBit
        model.opt.disableflags |= flags.mjDSBL_CONTACT | flags.mjDSBL_GRAVITY | flags.mjDSBL_FRICTIONLOSS
        self._model = model

    def poses(self, width: float) -> dict[str, np.ndarray]:
        """Return the transform from each body's frame to the tool's, at an opening of `width` metres.

        It is simulated, because only the solver knows where a linkage goes.
        """
        data = mujoco.MjData(self._model)
        openings = self.gripper.openings
        for name, position in self.gripper.open_joint_pos.items():
            data.joint(name).qpos = position
        widths = [opening.width for opening in openings]
        lengths = [opening.length for opening in openings]
        data.ctrl[servo_on(self._model, self.gripper.transmission, self.gripper.driven)] = np.interp(
            width, widths, lengths
        )
        mujoco.mj_step(self._model, data, SETTLING_STEPS)
        tool = np.linalg.inv(_pose(data.site(names.TOOL)))
        return {body.name: tool @ _pose(data.body(body.name)) for side in self.sides for body in side}


def placed(side: list[JawBody], poses: dict[str, np.ndarray]) -> tuple[list[Trimesh], list[Trimesh]]:
    """Return a jaw's visuals and colliders in the tool frame."""
    return (
        [transformed(mesh, poses[body.name]) for body in side for mesh in body.visuals],
        [transformed(mesh, poses[body.name]) for body in side for mesh in body.colliders],
    )


def _pose(element: mujoco.MjData) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = element.xmat.reshape(3, 3)
    pose[:3, 3] = element.xpos
    return pose


def colliders_of(model: mujoco.MjModel, body: str) -> list[Trimesh]:
    """Return the body's colliders that can touch the asset.

    A geom that collides only in the robot's own pairs cannot.
    """
    solid = (model.geom_bodyid == model.body(body).id) & ((model.geom_contype | model.geom_conaffinity) != 0)
    pieces = []
    for geom in np.flatnonzero(solid).tolist():
        vertices = geom_mesh(model, geom).vertices
        mesh = model.geom_dataid[geom]
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH and model.mesh_graphadr[mesh] >= 0:
            vertices = vertices[_compiled_hull_vertices(model, mesh)]
        pieces.append(exact_hull(Trimesh(vertices, process=False)))
    return pieces


def _compiled_hull_vertices(model: mujoco.MjModel, mesh: int) -> np.ndarray:
    """Return the indices of the vertices of the compiler's own hull, which `maxhullvert` may have cut short."""
    # The graph holds the counts of vertices and faces, then each vertex's edge address, then each vertex's index.
    graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
    count = graph[0]
    start = 2 + count
    return graph[start : start + count]
