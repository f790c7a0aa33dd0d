"""Isaac Lab's Newton as an engine.

Newton steps MuJoCo Warp, but copies its own state, controls and model over Warp's whenever they may have changed. So
whatever is written to Warp's arrays is also written back to Newton's. Its model has no sensors, so they are worked out.
"""

from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
import torch
import warp as wp
from isaaclab_newton.physics import NewtonManager
from newton import ModelFlags
from newton.solvers import SolverMuJoCo
from torch import Tensor

from envassay.assets.scene import names
from envassay.export.runtime.contact_readings import ContactReadings, Contacts
from envassay.export.runtime.description import BOX_COLLIDER, IMPLICIT_DAMPING, UNLIMITED
from envassay.export.runtime.places import NotTheScene, locate
from envassay.export.runtime.warp_engine import WarpEngine
from envassay.mdp.layout import Layout
from envassay.sim.warp_graphs import Launcher, can_capture
from envassay.terms.rotations import multiply, rotate

FIRST_WORLD = "/World/envs/env_0/"
NO_CONTACT = -2
"""Warp's mark for a pair of geoms that makes none."""
NOT_COPIED_AT_ONCE = ("qpos", "qvel", "geom_rgba", "actuator_gainprm")
"""The state follows at `forward`, only rays see the colour, and `actuator_biasprm` holds both of a servo's gains."""


class NewtonEngine(WarpEngine):
    def __init__(self, env: Any, layout: Layout) -> None:
        self.solver = NewtonManager._solver
        self.layout = layout
        if not isinstance(self.solver, SolverMuJoCo) or not self.solver.mjw_model.opt.run_collision_detection:
            raise NotTheScene("The task runs only on Newton's MuJoCo Warp solver, with that solver's own contacts.")
        if env.scene.env_origins.any():
            raise NotTheScene("The task needs scene.env_spacing = 0: its terms expect the robot's base at the origin.")
        scene = layout.model
        self.newton = self.solver.model
        self._changes = 0
        self.places = locate(scene, self.solver.mj_model, _Finder(env.sim.stage, self.solver))
        self._indices = {kind: torch.tensor(indices, device=env.device) for kind, indices in self.places.items()}
        self._restore_what_the_import_drops()
        super().__init__(self.solver.mj_model, self.solver.mjw_model, self.solver.mjw_data)
        self.m.opt.disableflags |= BOX_COLLIDER | IMPLICIT_DAMPING
        self._skip_pairs_that_cannot_move()
        colours = self.parameter("geom_rgba")[:1].repeat(self.worlds, 1, 1)  # Newton keeps one set for all worlds
        colours[:, self._indices["geom"]] = colours.new_tensor(scene.geom_rgba)
        self.m.geom_rgba = wp.from_torch(colours, wp.vec4)
        self._contacts = ContactReadings(scene, self.places["geom"], self.model.ngeom, self.device)
        self._launcher = Launcher(self.newton.device, can_capture(self.newton.device))
        with self._scope():
            self._ids = wp.array(list(range(self.d.naconmax)), dtype=int)
            self._forces = wp.zeros(self.d.naconmax, dtype=wp.spatial_vector)
        arm = len(layout.arm_joints)
        self._arm_qpos = self._indices["qpos"][layout.robot_qpos[:arm]]
        self._arm_dofs = self._indices["dof"][layout.robot_dofs[:arm]]
        self._site_pos, self._site_quat = (
            torch.tensor(v, device=self.device).float() for v in (scene.site_pos, scene.site_quat)
        )
        self._controls, self._servos = _routes(self.solver)

    def written(self, field: str) -> None:
        if field == "ctrl":
            for target, actuators, columns in self._controls:
                target[:, columns] = self.data("ctrl")[:, actuators]
        elif field.startswith("mocap_"):
            self._place_roots()
        elif field not in NOT_COPIED_AT_ONCE:
            self._changes |= self._write_back(field, self.parameter(field))

    def clear(self, mask: Tensor) -> None:
        for field in ("qvel", "qacc_warmstart"):
            self.data(field).masked_fill_(mask[:, None], 0)

    def update_constants(self) -> None:
        with self._scope():
            self.solver.notify_model_changed(self._changes)
        self._changes = 0

    def forward(self) -> None:
        state = NewtonManager.get_state_0()
        with self._scope():
            self.solver._update_newton_state(self.newton, state, self.d, state_prev=state)
        self._launcher.launch("forward", lambda: mjw.forward(self.m, self.d))
        self.count_faults()

    def sensors(self) -> Tensor:
        layout = self.layout
        data = self.data
        bodies = self.places["body"]
        readings = torch.zeros(self.worlds, layout.model.nsensordata, device=self.device)
        self._contacts.fill(readings, self._current_contacts())
        hand = bodies[layout.tool_body]
        (tool, _) = self._site(layout.tool_site)
        angular, linear = data("cvel")[:, hand].split(3, -1)
        speed = linear + torch.linalg.cross(angular, tool - data("subtree_com")[:, self.model.body_rootid[hand]])
        joints = data("qpos")[:, self._arm_qpos], *(data(name)[:, self._arm_dofs] for name in ("qvel", "qfrc_actuator"))
        monitored = torch.cat([tool, data("xipos")[:, bodies[layout.object_body]], speed, *joints], -1)
        readings[:, layout.sensors[names.MONITORED] :][:, : monitored.shape[1]] = monitored
        if names.CAMERA_RANGE in layout.sensors:
            site = layout.model.site(names.CAMERA_SITE)
            position, turn = self._site(site.id)
            ahead = rotate(turn, position.new_tensor([0, 0, 1]))
            hits = self.rays(position[:, None], ahead[:, None], ignoring=int(bodies[site.bodyid[0]]))
            readings[:, layout.sensors[names.CAMERA_RANGE]] = hits.distance[:, 0]
        return readings

    def _restore_what_the_import_drops(self) -> None:
        """Newton reads neither gravity compensation nor a joint's effort limit from the converter's USD."""
        scene = self.layout.model
        newton = self.newton
        solver = self.solver
        efforts = np.where(scene.jnt_actfrclimited, scene.jnt_actfrcrange[:, 1], UNLIMITED)[scene.dof_jntid]
        for array, mapping, kind, values in (
            (newton.mujoco.gravcomp, solver.mjc_body_to_newton, "body", scene.body_gravcomp[1:]),
            (newton.joint_effort_limit, solver.mjc_dof_to_newton_dof, "dof", efforts),
        ):
            target = wp.to_torch(array)
            target[wp.to_torch(mapping)[:, self._own(kind)].long()] = target.new_tensor(values)
        # With Isaac Lab's own pending changes, which it would apply only after the model has been compared.
        self._changes = ModelFlags.BODY_INERTIAL_PROPERTIES | ModelFlags.JOINT_DOF_PROPERTIES
        for change in NewtonManager._model_changes:
            self._changes |= change
        self.update_constants()

    def _skip_pairs_that_cannot_move(self) -> None:
        """Unlike MuJoCo, this Warp lets a fixed asset press on the table, with whatever force rounding gives."""
        model = self.model
        fixed = torch.tensor(model.body_dofnum[model.body_weldid[model.geom_bodyid]] == 0, device=self.device)
        both = fixed[wp.to_torch(self.m.nxn_geom_pair_filtered).long()].all(-1)
        wp.to_torch(self.m.nxn_pairid_filtered)[both, 0] = NO_CONTACT

    def _own(self, kind: str) -> Tensor:
        return self._indices[kind][int(kind == "body") :]  # the world is no body of Newton's

    def _scope(self) -> wp.ScopedDevice:
        return wp.ScopedDevice(self.newton.device)

    def _site(self, site: int) -> tuple[Tensor, Tensor]:
        body = self.places["body"][self.layout.model.site_bodyid[site]]
        position = self.data("xpos")[:, body]
        turn = self.data("xquat")[:, body]
        return position + rotate(turn, self._site_pos[site]), multiply(turn, self._site_quat[site])

    def _current_contacts(self) -> Contacts:
        with self._scope():
            mjw.contact_force(self.m, self.d, self._ids, True, self._forces)
        count = self.data("nacon")
        contact = self.d.contact
        used = slice(int(count) if self.device.type == "cpu" else None)  # asking a GPU for the count would stall it
        ids, world, geoms, distance, force = (
            wp.to_torch(array)[used] for array in (self._ids, contact.worldid, contact.geom, contact.dist, self._forces)
        )
        return Contacts(ids < count, world, geoms, distance, force[:, :3])

    def _place_roots(self) -> None:
        """A fixed asset hangs from the world by a joint whose frame is the body's own."""
        mocap = self._indices["mocap"]
        pose = torch.cat([self.data("mocap_pos"), self.data("mocap_quat").roll(-1, -1)], -1)[:, mocap]
        wp.to_torch(self.newton.joint_X_p)[wp.to_torch(self.solver.mjc_mocap_to_newton_jnt)[:, mocap].long()] = pose

    def _write_back(self, field: str, values: Tensor) -> int:
        """Returns what Newton must be told."""
        newton = self.newton
        solver = self.solver

        def put(array: wp.array, mapping: wp.array, kind: str, given: Tensor) -> None:
            wp.to_torch(array)[wp.to_torch(mapping)[:, self._own(kind)].long()] = given[:, self._own(kind)]

        if field == "body_inertia":
            axes = rotate(self.parameter("body_iquat")[:, :, None], torch.eye(3, device=self.device))
            values = axes.mT @ (values[..., None] * axes)
        if field.startswith("body_"):
            put(getattr(newton, field.replace("ipos", "com")), solver.mjc_body_to_newton, "body", values)
            return ModelFlags.BODY_INERTIAL_PROPERTIES
        if field.startswith("dof_"):
            array = getattr(newton, field.replace("dof_", "joint_").removesuffix("loss"))
            put(array, solver.mjc_dof_to_newton_dof, "dof", values)
            return ModelFlags.JOINT_DOF_PROPERTIES
        if field == "geom_friction":
            put(newton.shape_material_mu, solver.mjc_geom_to_newton_shape, "geom", values[..., 0])
            return ModelFlags.SHAPE_PROPERTIES
        if field == "geom_solref":
            put(newton.mujoco.solref, solver.mjc_geom_to_newton_shape, "geom", values)
            return ModelFlags.SHAPE_PROPERTIES
        if field == "actuator_biasprm":
            servos, dofs = self._servos
            for array, column in ((newton.joint_target_ke, 1), (newton.joint_target_kd, 2)):
                wp.to_torch(array).view(self.worlds, -1)[:, dofs] = -values[:, servos, column]
            return ModelFlags.JOINT_DOF_PROPERTIES
        raise NotTheScene(f"Newton cannot vary {field}.")


def _routes(solver: Any) -> tuple[list[tuple[Tensor, Tensor, Tensor]], tuple[Tensor, Tensor]]:
    """Each of Newton's control arrays with the actuators that read it and their columns; and its servos' joints."""
    control = NewtonManager.get_control()
    worlds = solver.mjw_data.nworld
    direct = wp.to_torch(solver.mjc_actuator_ctrl_source) == int(SolverMuJoCo.CtrlSource.CTRL_DIRECT)
    index = wp.to_torch(solver.mjc_actuator_to_newton_idx).long()
    dofs = torch.where(index < 0, -index - 2, index)  # as Newton marks a velocity servo
    routes = (
        (control.mujoco.ctrl, direct, index),
        (control.joint_target_q, ~direct & (index >= 0), wp.to_torch(solver.mjc_actuator_to_newton_target_q_idx)),
        (control.joint_target_qd, ~direct & (index < 0), dofs),
    )
    controls = [
        (wp.to_torch(array).view(worlds, -1), chosen.nonzero()[:, 0], columns[chosen].long())
        for array, chosen, columns in routes
        if chosen.any()
    ]
    return controls, ((~direct).nonzero()[:, 0], dofs[~direct])


class _Finder:
    """From the scene's names, through the prims that were made of them, to the indices of Newton's MuJoCo model."""

    def __init__(self, stage: Any, solver: Any) -> None:
        newton = solver.model
        self.found = dict[tuple[str, str], int]()
        for kind, labels, mapping in (
            ("body", newton.body_label, solver.mjc_body_to_newton),
            ("joint", newton.joint_label, solver.mjc_jnt_to_newton_jnt),
            ("geom", newton.shape_label, solver.mjc_geom_to_newton_shape),
        ):
            for index, own in enumerate(mapping.numpy()[0]):
                if own >= 0 and (prim := stage.GetPrimAtPath(labels[own])):
                    part = labels[own].removeprefix(FIRST_WORLD).partition("/")[0]
                    self.found[kind, f"{part}/{prim.GetDisplayName() or prim.GetName()}"] = index
        model = solver.mj_model
        root = self.found.get(("body", f"{names.OBJECT}/{names.OBJECT}"), 0)
        if model.body_jntnum[root] and model.jnt_type[model.body_jntadr[root]] == mujoco.mjtJoint.mjJNT_FREE:
            self.found["joint", f"{names.OBJECT}/{names.OBJECT}"] = int(model.body_jntadr[root])

    def __call__(self, kind: str, name: str) -> int:
        part = name.partition("/")[0].partition(":")[0]
        return self.found.get((kind, f"{part}/{name.removeprefix(f'{part}/')}"), -1)
