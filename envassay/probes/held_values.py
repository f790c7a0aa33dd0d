"""The value of each axis, worked out from what the simulator holds."""

import mujoco
import torch
from torch import Tensor

from envassay.manifests.axes import CENTRE_OF_MASS
from envassay.mdp.dynamics import FIELDS_OF, dofs_of, driven
from envassay.mdp.environment import Environment
from envassay.terms.rotations import rotate, turn_between


def held_values(env: Environment) -> dict[str, Tensor]:
    """By axis, (worlds, targets): one for each geom, joint or servo that it should reach."""
    names = env.resets.contexts.names
    scale = (
        _sizes(env)[:, env.layout.object_geoms] if "scale" in names else torch.ones(env.worlds, 1, device=env.device)
    )
    placed = _placement(env, scale[:, :1])
    return {name: placed[name] if name in placed else _held(env, name, scale) for name in names}


def _nominal(env: Environment, field: str) -> Tensor:
    return torch.tensor(getattr(env.sim.model, field), dtype=torch.float32, device=env.device)


def _relative(env: Environment, field: str) -> Tensor:
    return env.sim.parameter(field) / _nominal(env, field)


def _sizes(env: Environment) -> Tensor:
    model, meshes = env.sim.model, env.sim.parameter("geom_dataid").long()
    clouds = (
        model.mesh_vert[start : start + n] for start, n in zip(model.mesh_vertadr, model.mesh_vertnum, strict=True)
    )
    radii = torch.tensor([*(float((cloud**2).sum(-1).mean() ** 0.5) for cloud in clouds), 1.0], device=env.device)
    boxes = env.sim.parameter("geom_size").norm(dim=-1) / _nominal(env, "geom_size").norm(dim=-1)
    return torch.where(meshes >= 0, radii[meshes] / radii[_nominal(env, "geom_dataid").long()], boxes)


def _placement(env: Environment, scale: Tensor) -> dict[str, Tensor]:
    sim, body, nominal = env.sim, env.layout.root_body, mujoco.MjData(env.sim.model)
    mujoco.mj_kinematics(sim.model, nominal)
    centre, resting = (scale.new_tensor(values[body]) for values in (nominal.xipos, nominal.xquat))
    quat = sim.read("xquat")[:, body]
    now = sim.read("xpos")[:, body] + rotate(quat, scale * _nominal(env, "body_ipos")[body])
    offset = (now - centre)[:, :2] - (env.resets.place - env.resets.object_pos[:2])
    return {"x": offset[:, [0]], "y": offset[:, [1]], "yaw": turn_between(resting, quat)[:, [2]]}


def _held(env: Environment, name: str, scale: Tensor) -> Tensor:
    sim, layout, geoms = env.sim, env.layout, env.layout.object_geoms
    if name in CENTRE_OF_MASS:
        body = layout.object_body
        shift = sim.parameter("body_ipos")[:, body] - scale[:, :1] * _nominal(env, "body_ipos")[body]
        return shift[:, [CENTRE_OF_MASS.index(name)]]
    if "joint_" in name:
        (field,) = FIELDS_OF[name]
        return (sim.parameter(field) - _nominal(env, field))[:, dofs_of(layout, name)]
    if name.startswith("drive_"):
        gain, bias = (_relative(env, f"actuator_{part}prm") for part in ("gain", "bias"))
        position, velocity = (driven(layout.scene, drive) for drive in ("position", "velocity"))
        if name == "drive_stiffness":
            return torch.cat([gain[:, position, 0], bias[:, position, 1]], -1)
        damped = [servo for servo in position + velocity if sim.model.actuator_biasprm[servo, 2]]
        return torch.cat([gain[:, velocity, 0], bias[:, damped, 2]], -1)
    if name in ("hue", "brightness"):
        return appearance(sim.parameter("geom_rgba")[:, geoms, :3], _nominal(env, "geom_rgba")[geoms, :3])[name]
    if name == "latency":
        assert env.latency
        return env.latency.substeps[:, None] * env.latency.dt
    if name == "distractor":
        assert env.camera and env.camera.distractor is not None
        x, y, _ = (env.camera.distractor - sim.read("xipos")[:, layout.root_body]).T
        return torch.atan2(y, x)[:, None]
    if name == "contact_stiffness":
        return _relative(env, "geom_solref")[:, geoms, 0] ** -2
    if name == "mass":
        return sim.parameter("body_mass")[:, layout.asset_bodies].sum(-1, True)
    return scale if name == "scale" else sim.parameter("geom_friction")[:, geoms, 0]


def appearance(colour: Tensor, nominal: Tensor) -> dict[str, Tensor]:
    """The turn about the grey diagonal, and the ratio of brightness."""
    now, before = torch.broadcast_tensors(*(c - c.mean(-1, keepdim=True) for c in (colour, nominal)))
    turn = torch.atan2(torch.linalg.cross(before, now).sum(-1) / 3**0.5, (before * now).sum(-1))
    return {"hue": turn, "brightness": colour.mean(-1) / nominal.mean(-1)}
