"""Where a scene's joints, bodies and sensors lie in the simulator's arrays."""

import mujoco
import numpy as np

from envassay.assets import names
from envassay.manifests.design import Scene
from envassay.terms.state import Constants


class Layout:
    def __init__(self, model: mujoco.MjModel, scene: Scene) -> None:
        self.model, self.scene = model, scene
        embodiment = scene.embodiment
        self.arm_joints = [model.joint(names.ROBOT + joint.name).id for joint in embodiment.arm.joints]
        self.gripper_joints = [model.joint(names.ROBOT + name).id for name in embodiment.gripper.open_joint_pos]
        self.robot_qpos = model.jnt_qposadr[self.arm_joints + self.gripper_joints].tolist()
        self.robot_dofs = model.jnt_dofadr[self.arm_joints + self.gripper_joints].tolist()
        self.tool_site = model.site(names.TOOL_SITE).id
        self.tool_body = int(model.site_bodyid[self.tool_site])
        self.object_body = model.body(names.OBJECT).id
        self.object_qpos = int(model.joint(names.OBJECT).qposadr[0])
        self.object_geoms = np.flatnonzero(model.geom_bodyid == self.object_body).tolist()
        self.penetration = int(model.sensor(names.PENETRATION).adr[0]) + 1

        sensors = {model.sensor(i).name: int(model.sensor_adr[i]) for i in range(model.nsensor)}
        self._pairs = [
            (body, other)
            for body in (model.body(i).name for i in range(model.nbody))
            for other in (names.OBJECT, names.TABLE)
            if names.contact_sensor(body, other) in sensors
        ]
        self.touch_sensors = [sensors[names.contact_sensor(*pair)] for pair in self._pairs]
        self.table_force = sensors[names.contact_sensor(names.OBJECT, names.TABLE)] + 1
        self.jaw_forces = [
            [sensors[n] + 1 for body in jaw if (n := names.contact_sensor(names.ROBOT + body, names.OBJECT)) in sensors]
            for jaw in embodiment.gripper.jaws
        ]

    def constants(self, gamma: float) -> Constants:
        design, model = self.scene.design, self.model
        # The scene's own names come last, so that they win over a robot body of the same name.
        ordered = sorted(range(1, model.nbody), key=lambda i: not model.body(i).name.startswith(names.ROBOT))
        bodies = {model.body(i).name.removeprefix(names.ROBOT): i for i in ordered}
        contacts = {(body.removeprefix(names.ROBOT), other): [i] for i, (body, other) in enumerate(self._pairs)}
        hand = {names.ROBOT + body for jaw in self.scene.embodiment.gripper.jaws for body in jaw}
        hand.add(model.body(self.tool_body).name)
        for other in (names.OBJECT, names.TABLE):
            against = [(i, body) for i, (body, touched) in enumerate(self._pairs) if touched == other]
            contacts["robot", other] = [i for i, body in against if body.startswith(names.ROBOT)]
            contacts[names.GRIPPER, other] = [i for i, body in against if body in hand]
        contacts[names.OBJECT, names.TABLE] = [self._pairs.index((names.OBJECT, names.TABLE))]
        return Constants(
            dt=design.timing.period,
            gamma=gamma,
            bodies=bodies,
            contacts=contacts,
            lift_goal=design.success.lift,
            hold_steps=design.timing.steps(design.success.hold_seconds),
        )
