"""Where a scene's joints, bodies and sensors lie in the simulator's arrays."""

from collections.abc import Sequence

import mujoco
import numpy as np

from envassay.assets.scene import names
from envassay.manifests.inputs.design import Scene
from envassay.terms.state import Constants

GRIPPER_ACTUATOR = -1
"""A scene's actuators are the arm's, in the order of its joints, and then the gripper's."""


class Layout:
    def __init__(self, model: mujoco.MjModel, scene: Scene) -> None:
        self.model = model
        self.scene = scene
        embodiment = scene.embodiment
        gripper = scene.embodiment.gripper
        jaw_joints = list(gripper.open_joint_pos) if gripper else []
        self.joint_names = (*(joint.name for joint in embodiment.arm.joints), *jaw_joints)
        joints = [model.joint(names.ROBOT + name).id for name in self.joint_names]
        self.arm_joints = joints[: len(embodiment.arm.joints)]
        self.robot_qpos = model.jnt_qposadr[joints].tolist()
        self.robot_dofs = model.jnt_dofadr[joints].tolist()
        self.tool_site = model.site(names.TOOL_SITE).id
        self.tool_body = int(model.site_bodyid[self.tool_site])

        self.root_body = model.body(names.OBJECT).id
        self.object_body = model.body(scene.travel.body).id if scene.travel else self.root_body
        self.asset_bodies = np.flatnonzero(model.body_rootid == self.root_body).tolist()
        self.object_geoms = np.flatnonzero(np.isin(model.geom_bodyid, self.asset_bodies)).tolist()
        self.fixed = bool(model.nmocap)
        joints_in_asset = np.flatnonzero(np.isin(model.jnt_bodyid, self.asset_bodies)).tolist()
        self.asset_joints = joints_in_asset if self.fixed else []  # a free object has only its free joint
        # A row of `read_pose` ends with a fixed asset's pose.
        self.object_pose = model.nq if self.fixed else int(model.joint(names.OBJECT).qposadr[0])

        self.sensors = {model.sensor(i).name: int(model.sensor_adr[i]) for i in range(model.nsensor)}
        # A contact sensor's first reading says whether anything touches. The distance or the force follows it.
        self.penetration = self.sensors[names.PENETRATION] + 1
        bodies = [model.body(i).name for i in range(model.nbody)]
        self.pairs = [
            (body, other)
            for body in bodies
            for other in (names.OBJECT, names.TABLE)
            if names.contact_sensor(body, other) in self.sensors
        ]
        self.touch_sensors = [self.sensors[names.contact_sensor(*pair)] for pair in self.pairs]
        self.table_force = self.sensors[names.contact_sensor(names.OBJECT, names.TABLE)] + 1
        self.jaw_forces = [self._forces_on_object(jaw) for jaw in gripper.jaws] if gripper else []
        self.hand = self._hand()

    def _forces_on_object(self, jaw: Sequence[str]) -> list[int]:
        """Return where the sensors' readings hold the force between the object and each body of a jaw."""
        held = self.model.body(self.object_body).name
        sensors = [names.contact_sensor(names.ROBOT + body, held) for body in jaw]
        return [self.sensors[name] + 1 for name in sensors if name in self.sensors]

    def _hand(self) -> set[str]:
        """Name every body past the last joint of the arm."""
        model = self.model
        wrist = int(model.jnt_bodyid[self.arm_joints[-1]])
        hand = {wrist}
        for body in range(wrist, model.nbody):  # a parent always comes before its children
            if model.body_parentid[body] in hand:
                hand.add(body)
        return {model.body(body).name for body in hand}

    def contacts(self) -> dict[tuple[str, str], list[int]]:
        """Return indices into `pairs`, by the names that terms use."""
        found = {(body.removeprefix(names.ROBOT), other): [i] for i, (body, other) in enumerate(self.pairs)}
        for other in (names.OBJECT, names.TABLE):
            against = [(i, body) for i, (body, touched) in enumerate(self.pairs) if touched == other]
            found["robot", other] = [i for i, body in against if body.startswith(names.ROBOT)]
            found[names.GRIPPER, other] = [i for i, body in against if body in self.hand]
        found[names.OBJECT, names.TABLE] = [self.pairs.index((names.OBJECT, names.TABLE))]
        return found

    def constants(self, gamma: float, backend: str) -> Constants:
        design = self.scene.design
        model = self.model
        # The scene's own names come last, so that they win over a robot body of the same name.
        ordered = sorted(range(1, model.nbody), key=lambda i: not model.body(i).name.startswith(names.ROBOT))
        return Constants(
            dt=design.timing.period,
            gamma=gamma,
            bodies={model.body(i).name.removeprefix(names.ROBOT): i for i in ordered},
            contacts=self.contacts(),
            joints=self.joint_names,
            properties={name: known.value for name, known in self.scene.nonvisual.items()},
            placements=tuple(position[:2] for position in self.scene.placements),
            backend=backend,
            lift_goal=design.success.lift,
            travel=design.success.travel,
            tolerance=design.success.tolerance,
            hold_steps=design.timing.steps(design.success.hold_seconds),
            success_ends_episode=design.success.ends_episode,
        )
