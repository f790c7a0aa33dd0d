"""The value of each axis, worked out from what the simulator holds."""

from collections.abc import Callable

import mujoco
import torch
from torch import Tensor

from envassay.manifests.inputs.axes import CENTRE_OF_MASS
from envassay.mdp.dynamics import FIELDS_OF, dofs_of, driven
from envassay.mdp.environment import Environment
from envassay.terms.rotations import rotate, turn_between


def held_values(env: Environment) -> dict[str, Tensor]:
    """Read each axis as (worlds, targets), with a target for each geom, joint or servo that it should reach.

    An axis without a read-back is left out, so that the gate misses it.
    """
    return {name: READ_BACKS[name](env, name) for name in env.resets.contexts.names if name in READ_BACKS}


def _nominal(env: Environment, field: str) -> Tensor:
    return torch.tensor(getattr(env.sim.model, field), dtype=torch.float32, device=env.device)


def _relative(env: Environment, field: str) -> Tensor:
    return env.sim.parameter(field) / _nominal(env, field)


def _sizes(env: Environment) -> Tensor:
    model = env.sim.model
    meshes = env.sim.parameter("geom_dataid").long()
    clouds = (
        model.mesh_vert[start : start + n] for start, n in zip(model.mesh_vertadr, model.mesh_vertnum, strict=True)
    )
    radii = torch.tensor([*(float((cloud**2).sum(-1).mean() ** 0.5) for cloud in clouds), 1.0], device=env.device)
    boxes = env.sim.parameter("geom_size").norm(dim=-1) / _nominal(env, "geom_size").norm(dim=-1)
    return torch.where(meshes >= 0, radii[meshes] / radii[_nominal(env, "geom_dataid").long()], boxes)


def _scale(env: Environment, name: str) -> Tensor:
    if name not in env.resets.contexts.names:
        return torch.ones(env.worlds, 1, device=env.device)
    return _sizes(env)[:, env.layout.object_geoms]


def _scaled_centre(env: Environment, body: int) -> Tensor:
    """Give the recorded centre of mass in the body's frame, at each world's size."""
    return _scale(env, "scale")[:, :1] * _nominal(env, "body_ipos")[body]


def _placement(env: Environment, name: str) -> Tensor:
    sim = env.sim
    body = env.layout.root_body
    nominal = mujoco.MjData(env.sim.model)
    mujoco.mj_kinematics(sim.model, nominal)
    quat = sim.read("xquat")[:, body]
    if name == "yaw":
        return turn_between(quat.new_tensor(nominal.xquat[body]), quat)[:, 2:]
    now = sim.read("xpos")[:, body] + rotate(quat, _scaled_centre(env, body))
    moved = now - quat.new_tensor(nominal.xipos[body])
    offset = moved[:, :2] - (env.resets.place - env.resets.object_pos[:2])
    return offset[:, "xy".index(name), None]


def _mass(env: Environment, name: str) -> Tensor:
    return env.sim.parameter("body_mass")[:, env.layout.asset_bodies].sum(-1, True)


def _friction(env: Environment, name: str) -> Tensor:
    return env.sim.parameter("geom_friction")[:, env.layout.object_geoms, 0]


def _centre_of_mass(env: Environment, name: str) -> Tensor:
    body = env.layout.object_body
    shift = env.sim.parameter("body_ipos")[:, body] - _scaled_centre(env, body)
    return shift[:, CENTRE_OF_MASS.index(name), None]


def _contact_stiffness(env: Environment, name: str) -> Tensor:
    return _relative(env, "geom_solref")[:, env.layout.object_geoms, 0] ** -2


def _joint_resistance(env: Environment, name: str) -> Tensor:
    (field,) = FIELDS_OF[name]
    return (env.sim.parameter(field) - _nominal(env, field))[:, dofs_of(env.layout, name)]


def _drive(env: Environment, name: str) -> Tensor:
    gain, bias = (_relative(env, f"actuator_{part}prm") for part in ("gain", "bias"))
    position, velocity = (driven(env.layout.scene, drive) for drive in ("position", "velocity"))
    if name == "drive_stiffness":
        return torch.cat([gain[:, position, 0], bias[:, position, 1]], -1)
    damped = [servo for servo in position + velocity if env.sim.model.actuator_biasprm[servo, 2]]
    return torch.cat([gain[:, velocity, 0], bias[:, damped, 2]], -1)


def _latency(env: Environment, name: str) -> Tensor:
    assert env.latency
    return env.latency.substeps[:, None] * env.latency.dt


def _colour(env: Environment, name: str) -> Tensor:
    geoms = env.layout.object_geoms
    return appearance(env.sim.parameter("geom_rgba")[:, geoms, :3], _nominal(env, "geom_rgba")[geoms, :3])[name]


def distractor_bearing(env: Environment, name: str) -> Tensor:
    assert env.camera and env.camera.distractor is not None
    x, y, _ = (env.camera.distractor - env.sim.read("xipos")[:, env.layout.root_body]).T
    return torch.atan2(y, x)[:, None]


def appearance(colour: Tensor, nominal: Tensor) -> dict[str, Tensor]:
    """The turn about the grey diagonal, and the ratio of brightness."""
    now, before = torch.broadcast_tensors(*(c - c.mean(-1, keepdim=True) for c in (colour, nominal)))
    turn = torch.atan2(torch.linalg.cross(before, now).sum(-1) / 3**0.5, (before * now).sum(-1))
    return {"hue": turn, "brightness": colour.mean(-1) / nominal.mean(-1)}


READ_BACKS: dict[str, Callable[[Environment, str], Tensor]] = {
    "mass": _mass,
    "friction": _friction,
    **dict.fromkeys(("x", "y", "yaw"), _placement),
    **dict.fromkeys(CENTRE_OF_MASS, _centre_of_mass),
    "contact_stiffness": _contact_stiffness,
    **dict.fromkeys(("joint_damping", "joint_friction"), _joint_resistance),
    **dict.fromkeys(("asset_joint_damping", "asset_joint_friction"), _joint_resistance),
    **dict.fromkeys(("drive_stiffness", "drive_damping"), _drive),
    "latency": _latency,
    "scale": _scale,
    **dict.fromkeys(("hue", "brightness"), _colour),
    "distractor": distractor_bearing,
}
