"""A robot file into a proposed mobile base, and a floor for it to cross."""

from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.importers.model_file import compile_spec, geom_mesh, open_spec
from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.assembly import name_bodies
from envassay.assets.scene.base import make_planar
from envassay.assets.scene.parts import collides
from envassay.drafting.chain import SERVO_LAG, rounded
from envassay.drafting.placement import Arrangement
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import Placements
from envassay.manifests.inputs.request import Action, Placement, Runtime, Success
from envassay.manifests.inputs.robot import ArmJoint, Base, Box, Embodiment, JointGroup, Safety, Servo

SPEEDS = (1.0, 1.0, 2.0)
ACCELERATIONS = (4.0, 4.0, 10.0)
NOTES = (
    "The base is one rigid body that follows a velocity command; its wheels and any other joints are not simulated.",
    "Its speed and acceleration limits are proposed, and it is taken to be unable to move sideways.",
)
_WORLD_BODY = 0
_BASE_BODY = 1
LEARNING = {
    # The layout moves between episodes, so the base needs its place in the layout, and not in the world.
    "observations": {
        "policy": {name: {"term": name, "noise": 0.01} for name in ("goal_ahead", "heading", "layout_position")}
    },
    # PPO seldom finds its way past an obstacle, and a plain clone cuts the corners.
    "training": {"strategy": "imitation:behavior_cloning", "parameters": {"own_share": 0.5}, "stop_at": 0.99},
}


def draft_base(path: Path, folder: Path) -> Embodiment:
    spec = open_spec(path, within=folder)
    compile_spec(spec, path)
    make_planar(spec, path)
    name_bodies(spec)
    model = compile_spec(spec, path)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    points = []
    for geom in range(model.ngeom):
        body = model.geom_bodyid[geom]
        if body != _WORLD_BODY and collides(model, geom):
            points.append(geom_mesh(model, geom).vertices @ data.xmat[body].reshape(3, 3).T + data.xpos[body])
    if not points:
        raise InputError(path, None, "has no shape that collides, so it could never meet an obstacle")

    joints = []
    for name, inertia, speed, acceleration in zip(names.BASE_JOINTS, model.dof_M0, SPEEDS, ACCELERATIONS, strict=True):
        gain = inertia / SERVO_LAG
        servo = Servo(kp=rounded(gain / SERVO_LAG), kv=rounded(gain), max_effort=rounded(inertia * acceleration))
        joints.append(ArmJoint(name=name, range=None, max_speed=speed, servo=servo, drive="velocity"))
    radius = np.linalg.norm(np.concatenate(points)[:, :2], axis=1).max()
    return Embodiment(
        name=spec.modelname or path.stem,
        model=path.relative_to(folder).as_posix(),
        groups={"base": JointGroup(status="proposal", joints=joints)},
        gripper=None,
        base=Base(radius=rounded(radius, 3)),
        notes=NOTES,
    )


def draft_floor(base: Base, asset: AssetModel, layout: Placements | None) -> Arrangement:
    """Arrange the floor.

    The base starts before the layout, whose origin is the world's, and its goals lie as far beyond.
    """
    size = max(float(np.abs(piece.bounds[:, :2]).max()) for link in asset.links for piece in link.colliders)
    furthest = float(np.abs(layout.positions)[:, :2].max()) if layout else 0.6
    start = rounded(1.15 * (furthest + size + base.radius + 0.4), 1)
    return Arrangement(
        placement=Placement(object_xy=(0, 0), spread=0.05, yaw_spread=0.05, home={"x": -start, "y": 0, "yaw": 0}),
        success=Success(tolerance=0.1),
        action=Action(step=0.07, turn=0.14),
        runtime=Runtime(dt=0.01, episode_seconds=rounded(min(150, 6 + 4 * start), 0)),
        safety=Safety(
            status="proposal",
            workspace=Box(low=(-start - 1, -start - 1, -1), high=(start + 1, start + 1, 3)),
            max_tool_speed=1.0,
            legal_contacts=(),
        ),
        reachable=True,
        further_keys=LEARNING,
    )
