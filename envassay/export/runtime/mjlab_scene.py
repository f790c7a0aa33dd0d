"""The released scene as mjlab's entities `robot` and `object`, and mjlab's simulation as an engine."""

import re
from typing import Any

import mujoco
from mjlab.entity import EntityCfg
from mjlab.managers.event_manager import RecomputeLevel
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg
from torch import Tensor

from envassay.export.runtime.bundle import Bundle, packaged
from envassay.export.runtime.discrete import changed_fields
from envassay.export.runtime.entities import join_entities, locate_entities
from envassay.export.runtime.warp_engine import WarpEngine
from envassay.mdp.dynamics import further_fields
from envassay.sim.backend import DERIVED_FIELDS, VARIED_FIELDS

SET_CONST_FIELDS = (*DERIVED_FIELDS, "tendon_length0", "tendon_invweight0", "actuator_acc0")


def robot_spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(packaged().part("robot"))


def object_spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(packaged().part("object"))


def join(spec: mujoco.MjSpec) -> None:
    join_entities(spec, packaged())


def scene_cfg(bundle: Bundle) -> SceneCfg:
    scene = bundle.task.scene
    start = EntityCfg.InitialStateCfg
    home = {f"{re.escape(name)}$": value for name, value in scene.design.placement.home.items() if "/" not in name}
    entities = {
        "robot": EntityCfg(spec_fn=robot_spec, init_state=start(joint_pos=home)),
        "object": EntityCfg(spec_fn=object_spec, init_state=start(pos=scene.object_pos, rot=scene.object_quat)),
    }
    return SceneCfg(num_envs=bundle.task.worlds, entities=entities, spec_fn=join)


def simulation_cfg(bundle: Bundle) -> SimulationCfg:
    option = mujoco.MjSpec.from_string(bundle.blueprint.mjcf).option
    copied = ("impratio", "iterations", "tolerance", "ls_iterations", "ls_tolerance", "ccd_iterations")
    return SimulationCfg(
        nconmax=bundle.room.contacts,
        njmax=bundle.room.constraints,
        contact_sensor_maxmatch=bundle.room.sensor_matches,
        mujoco=MujocoCfg(
            timestep=option.timestep / bundle.task.substeps,
            integrator=bundle.integrator,
            cone="elliptic",
            disableflags=("nativeccd", "eulerdamp"),  # see BOX_COLLIDER and IMPLICIT_DAMPING
            **{name: getattr(option, name) for name in copied},
        ),
    )


class MjlabEngine(WarpEngine):
    def __init__(self, sim: Any, bundle: Bundle) -> None:
        varied = {*VARIED_FIELDS, *further_fields(bundle.task.scene), *changed_fields(sim.mj_model), *SET_CONST_FIELDS}
        sim.expand_model_fields(tuple(sorted(varied)))
        super().__init__(sim.mj_model, sim.wp_model, sim.wp_data)
        self.sim = sim
        self.places, self._readings = locate_entities(bundle.blueprint.layout.model, self.model)

    def written(self, field: str) -> None:
        """Do nothing, since mjlab steps these very arrays."""

    def sensors(self) -> Tensor:
        return self.data("sensordata")[:, self._readings].clone()

    def clear(self, mask: Tensor) -> None:
        self.sim.reset(mask)

    def update_constants(self) -> None:
        self.sim.recompute_constants(RecomputeLevel.set_const)

    def forward(self) -> None:
        self.sim.forward()
        self.count_faults()
