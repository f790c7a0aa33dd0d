"""The released scene as mjlab's entities, and mjlab's simulation as an engine."""

import re
from functools import partial
from typing import Any

import mujoco
import torch
from mjlab.entity import EntityCfg
from mjlab.managers.event_manager import RecomputeLevel
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg
from torch import Tensor

from envassay.export.runtime.bundle import Bundle, packaged
from envassay.export.runtime.discrete import changed_fields
from envassay.export.runtime.entities import join_entities, locate_entities, owner_of
from envassay.export.runtime.options import cone_name, solver_name
from envassay.export.runtime.warp_engine import WarpEngine
from envassay.manifests.evidence.export import ExportedEntity
from envassay.mdp.dynamics import further_fields
from envassay.sim.backend import DERIVED_FIELDS, VARIED_FIELDS

SET_CONST_FIELDS = (*DERIVED_FIELDS, "tendon_length0", "tendon_invweight0", "actuator_acc0")


def entity_spec(name: str) -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(packaged().part(name))


def join(spec: mujoco.MjSpec) -> None:
    join_entities(spec, packaged())


def scene_cfg(bundle: Bundle) -> SceneCfg:
    entities = {
        entity.name: EntityCfg(spec_fn=partial(entity_spec, entity.name), init_state=_initial_state(bundle, entity))
        for entity in bundle.task.entities
    }
    return SceneCfg(num_envs=bundle.task.worlds, entities=entities, spec_fn=join)


def _initial_state(bundle: Bundle, entity: ExportedEntity) -> EntityCfg.InitialStateCfg:
    """Give the state that mjlab's own terms take as the entity's default. The release's resets do not use it."""
    scene = bundle.task.scene
    model = bundle.blueprint.layout.model
    home = {
        f"{re.escape(name.rpartition('/')[2])}$": value  # mjlab knows a joint by the last part of its name
        for name, value in scene.design.placement.home.items()
        if owner_of(bundle, "joint", scene.prefix + name) == entity
    }
    top = model.body(entity.body)
    is_free = top.jntnum[0] and model.jnt_type[top.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE
    if not is_free and top.mocapid[0] < 0:  # mjlab hangs it from a body of its own, which has to stay at the origin
        return EntityCfg.InitialStateCfg(joint_pos=home)
    return EntityCfg.InitialStateCfg(pos=tuple(top.pos.tolist()), rot=tuple(top.quat.tolist()), joint_pos=home)


def simulation_cfg(bundle: Bundle) -> SimulationCfg:
    option = bundle.blueprint.layout.model.opt
    copied = ("impratio", "iterations", "tolerance", "ls_iterations", "ls_tolerance", "ccd_iterations")
    return SimulationCfg(
        nconmax=bundle.room.contacts,
        njmax=bundle.room.constraints,
        contact_sensor_maxmatch=bundle.room.sensor_matches,
        mujoco=MujocoCfg(
            timestep=option.timestep / bundle.task.substeps,
            integrator=bundle.integrator,
            cone=cone_name(option),
            solver=solver_name(option),
            gravity=tuple(option.gravity.tolist()),
            disableflags=tuple(bundle.disabled_flags),
            **{name: getattr(option, name) for name in copied},
        ),
    )


class MjlabEngine(WarpEngine):
    def __init__(self, sim: Any, bundle: Bundle) -> None:
        varied = {*VARIED_FIELDS, *further_fields(bundle.task.scene), *changed_fields(sim.mj_model), *SET_CONST_FIELDS}
        sim.expand_model_fields(tuple(sorted(varied)))
        super().__init__(sim.mj_model, sim.wp_model, sim.wp_data)
        self.sim = sim
        self.places, readings = locate_entities(bundle, self.model)
        self._readings = torch.tensor(readings, device=self.device)

    def written(self, field: str) -> None:
        """Do nothing, since mjlab steps these very arrays."""

    def sensors(self) -> Tensor:
        return self.data("sensordata")[:, self._readings]

    def clear(self, mask: Tensor) -> None:
        self.sim.reset(mask)

    def update_constants(self) -> None:
        self.sim.recompute_constants(RecomputeLevel.set_const)

    def forward(self) -> None:
        self.sim.forward()
        self.count_faults()
