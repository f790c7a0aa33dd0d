"""Isaac Lab's Newton as an engine.

Newton steps MuJoCo Warp, but copies its own state, controls and model over Warp's whenever they may have changed. So
whatever is written to Warp's arrays is also written back to Newton's. Its model has no sensors, so they are worked out.
"""

from typing import Any, NamedTuple

import mujoco
import mujoco_warp as mjw
import numpy as np
import torch
import warp as wp
from isaaclab_newton.physics import NewtonManager
from newton import ModelFlags
from newton.solvers import SolverMuJoCo
from torch import Tensor

from envassay.export.runtime.bundle import Bundle
from envassay.export.runtime.contact_readings import ContactReadings, Contacts
from envassay.export.runtime.description import UNLIMITED
from envassay.export.runtime.entities import local_name, owner_of
from envassay.export.runtime.newton_terrain import LABEL, height_field_geoms
from envassay.export.runtime.options import flag_bit
from envassay.export.runtime.places import Kind, NotTheScene, locate
from envassay.export.runtime.sensor_readings import SensorReadings
from envassay.export.runtime.warp_engine import WarpEngine
from envassay.sim.warp_graphs import Launcher, can_capture
from envassay.terms.rotations import rotate

FIRST_WORLD = "/World/envs/env_0/"
NO_CONTACT = -2
"""Warp's mark for a pair of geoms that makes none."""
NOT_COPIED_AT_ONCE = ("qpos", "geom_rgba", "actuator_gainprm")
"""A pose follows at `forward`, only rays see the colour, and `actuator_biasprm` holds both of a servo's gains."""


class _ControlRoute(NamedTuple):
    """These actuators read their controls from these columns of one of Newton's control arrays."""

    array: Tensor
    actuators: Tensor
    columns: Tensor


class _Servos(NamedTuple):
    """Newton keeps the gains of these actuators with the joints that they drive."""

    actuators: Tensor
    dofs: Tensor


class _Routes(NamedTuple):
    controls: list[_ControlRoute]
    servos: _Servos


class NewtonEngine(WarpEngine):
    def __init__(self, env: Any, bundle: Bundle) -> None:
        self.solver = NewtonManager._solver
        self.scene = bundle.blueprint.layout.model
        if not isinstance(self.solver, SolverMuJoCo) or not self.solver.mjw_model.opt.run_collision_detection:
            raise NotTheScene("The task runs only on Newton's MuJoCo Warp solver, with that solver's own contacts.")
        if env.scene.env_origins.any():
            raise NotTheScene("The task needs scene.env_spacing = 0: its terms expect each world at the origin.")
        scene = self.scene
        self.newton = self.solver.model
        self._changes = 0
        self.places = locate(scene, self.solver.mj_model, _Finder(env.sim.stage, self.solver, bundle))
        self._indices = {kind: torch.tensor(indices, device=env.device) for kind, indices in self.places.items()}
        self._restore_what_the_import_drops()
        super().__init__(self.solver.mj_model, self.solver.mjw_model, self.solver.mjw_data)
        self.m.opt.disableflags |= sum(map(flag_bit, bundle.disabled_flags))
        self._skip_pairs_that_cannot_move()
        self._deepen_height_fields()
        colours = self.parameter("geom_rgba")[:1].repeat(self.worlds, 1, 1)  # Newton keeps one set for all worlds
        colours[:, self._indices["geom"]] = colours.new_tensor(scene.geom_rgba)
        self.m.geom_rgba = wp.from_torch(colours, wp.vec4)
        self._contacts = ContactReadings(scene, self.places["geom"], self.model.ngeom, self.device)
        self._launcher = Launcher(self.newton.device, can_capture(self.newton.device))
        with self._scope():
            self._ids = wp.array(list(range(self.d.naconmax)), dtype=int)
            self._forces = wp.zeros(self.d.naconmax, dtype=wp.spatial_vector)
        self._sensors = SensorReadings(scene, self.model, self.places, self.data, self._distance)
        self._routes = _find_routes(self.solver)

    def written(self, field: str) -> None:
        if field == "ctrl":
            for route in self._routes.controls:
                route.array[:, route.columns] = self.data("ctrl")[:, route.actuators]
        elif field.startswith("mocap_"):
            self._place_roots()
        elif field == "qvel":  # a push comes between two steps, with no forward pass after it
            self._copy_state()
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
        self._copy_state()
        self._launcher.launch("forward", lambda: mjw.forward(self.m, self.d))
        self.count_faults()

    def sensors(self) -> Tensor:
        readings = torch.zeros(self.worlds, self.scene.nsensordata, device=self.device)
        self._contacts.fill(readings, self._current_contacts())
        if self._sensors.needs_accelerations:
            self._launcher.launch("accelerations", lambda: mjw.rne_postconstraint(self.m, self.d))
        self._sensors.fill(readings)
        return readings

    def _copy_state(self) -> None:
        state = NewtonManager.get_state_0()
        with self._scope():
            self.solver._update_newton_state(self.newton, state, self.d, state_prev=state)

    def _distance(self, origins: Tensor, directions: Tensor, ignoring: int) -> Tensor:
        return self.rays(origins, directions, ignoring).distance

    def _restore_what_the_import_drops(self) -> None:
        """Set gravity compensation, joint effort limits and margins, which Newton does not take from the USD."""
        scene = self.scene
        newton = self.newton
        solver = self.solver
        efforts = np.where(scene.jnt_actfrclimited, scene.jnt_actfrcrange[:, 1], UNLIMITED)[scene.dof_jntid]
        for array, mapping, kind, values in (
            (newton.mujoco.gravcomp, solver.mjc_body_to_newton, "body", scene.body_gravcomp[1:]),
            (newton.joint_effort_limit, solver.mjc_dof_to_newton_dof, "dof", efforts),
            (newton.shape_margin, solver.mjc_geom_to_newton_shape, "geom", scene.geom_margin),
        ):
            target = wp.to_torch(array)
            target[wp.to_torch(mapping)[:, self._own(kind)].long()] = target.new_tensor(values)
        # Newton removes every margin from a model with a box. Only boxes and meshes that meet cannot have one, and
        # such a scene is not exported.
        solver._zero_margins_for_native_ccd = False
        # With Isaac Lab's own pending changes, which it would apply only after the model has been compared.
        self._changes = (
            ModelFlags.BODY_INERTIAL_PROPERTIES | ModelFlags.JOINT_DOF_PROPERTIES | ModelFlags.SHAPE_PROPERTIES
        )
        for change in NewtonManager._model_changes:
            self._changes |= change
        self.update_constants()

    def _skip_pairs_that_cannot_move(self) -> None:
        """Switch off contact between geoms that are both fixed.

        Unlike MuJoCo, this Warp lets a fixed asset press on the table, with whatever force rounding gives.
        """
        model = self.model
        fixed = torch.tensor(model.body_dofnum[model.body_weldid[model.geom_bodyid]] == 0, device=self.device)
        both = fixed[wp.to_torch(self.m.nxn_geom_pair_filtered).long()].all(-1)
        wp.to_torch(self.m.nxn_pairid_filtered)[both, 0] = NO_CONTACT

    def _deepen_height_fields(self) -> None:
        """Give each height field its base. Newton's is so thin that a foot could pass through a hollow."""
        for geom in height_field_geoms(self.scene):
            depth = self.scene.hfield_size[self.scene.geom_dataid[geom], 3]
            self.parameter("hfield_size")[self.model.geom_dataid[self.places["geom"][geom]], 3] = depth

    def _own(self, kind: str) -> Tensor:
        if kind == "body":
            return self._indices[kind][1:]  # the world is no body of Newton's
        return self._indices[kind]

    def _scope(self) -> wp.ScopedDevice:
        return wp.ScopedDevice(self.newton.device)

    def _current_contacts(self) -> Contacts:
        with self._scope():
            mjw.contact_force(self.m, self.d, self._ids, True, self._forces)
        count = self.data("nacon")
        contact = self.d.contact
        used = slice(int(count) if self.device.type == "cpu" else None)  # asking a GPU for the count would stall it

        def rows(array: wp.array) -> Tensor:
            return wp.to_torch(array)[used]

        return Contacts(
            active=rows(self._ids) < count,
            world=rows(contact.worldid),
            geoms=rows(contact.geom),
            distance=rows(contact.dist),
            force=rows(self._forces)[:, :3],
        )

    def _place_roots(self) -> None:
        """Move each fixed asset, which hangs from the world by a joint whose frame is the body's own."""
        mocap = self._indices["mocap"]
        quat_xyzw = self.data("mocap_quat").roll(-1, -1)
        pose = torch.cat([self.data("mocap_pos"), quat_xyzw], -1)[:, mocap]
        joints = wp.to_torch(self.solver.mjc_mocap_to_newton_jnt)[:, mocap].long()
        wp.to_torch(self.newton.joint_X_p)[joints] = pose

    def _write_back(self, field: str, values: Tensor) -> int:
        """Copy a field of Warp's model to Newton's, and return the flags that tell Newton what changed."""
        newton = self.newton
        solver = self.solver

        def put(array: wp.array, mapping: wp.array, kind: str, given: Tensor) -> None:
            own = self._own(kind)
            in_newton = wp.to_torch(mapping)[:, own].long()
            wp.to_torch(array)[in_newton] = given[:, own]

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
            servos = self._routes.servos
            for array, column in ((newton.joint_target_ke, 1), (newton.joint_target_kd, 2)):
                wp.to_torch(array).view(self.worlds, -1)[:, servos.dofs] = -values[:, servos.actuators, column]
            return ModelFlags.JOINT_DOF_PROPERTIES
        raise NotTheScene(f"Newton cannot vary {field}.")


def _find_routes(solver: Any) -> _Routes:
    """Find which of Newton's control arrays each actuator reads, and which joint each of its servos drives."""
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
        _ControlRoute(wp.to_torch(array).view(worlds, -1), chosen.nonzero()[:, 0], columns[chosen].long())
        for array, chosen, columns in routes
        if chosen.any()
    ]
    return _Routes(controls, _Servos((~direct).nonzero()[:, 0], dofs[~direct]))


class _Finder:
    """This finds a name of the scene in Newton's MuJoCo model, through the prim that was made of it."""

    def __init__(self, stage: Any, solver: Any, bundle: Bundle) -> None:
        self.bundle = bundle
        self.model = solver.mj_model
        newton = solver.model
        self.found = dict[tuple[str, str], int]()
        for kind, labels, mapping in (
            ("body", newton.body_label, solver.mjc_body_to_newton),
            ("joint", newton.joint_label, solver.mjc_jnt_to_newton_jnt),
            ("geom", newton.shape_label, solver.mjc_geom_to_newton_shape),
        ):
            for index, own in enumerate(mapping.numpy()[0]):
                if own < 0:
                    continue
                if labels[own].startswith(LABEL):
                    self.found[kind, f"{bundle.task.scenery}/{labels[own].removeprefix(LABEL)}"] = index
                elif prim := stage.GetPrimAtPath(labels[own]):
                    part = labels[own].removeprefix(FIRST_WORLD).partition("/")[0]
                    self.found[kind, f"{part}/{prim.GetDisplayName() or prim.GetName()}"] = index

    def __call__(self, kind: Kind, name: str) -> int:
        scene = self.bundle.blueprint.layout.model
        if kind == "joint" and scene.joint(name).type[0] == mujoco.mjtJoint.mjJNT_FREE:  # it has no prim
            body = self("body", scene.body(scene.joint(name).bodyid[0]).name)
            return int(self.model.body_jntadr[body]) if body >= 0 else -1
        entity = owner_of(self.bundle, kind, name)
        path = f"{entity.name}/{local_name(entity, name)}" if entity else f"{self.bundle.task.scenery}/{name}"
        return self.found.get((kind, path), -1)
