"""For each axis but mass and friction, the value that the physics or the camera shows.

The worlds have just been reset and differ in that axis alone. Only differences between them count, so a measure may
be off by a constant, and one that knows only proportions takes its unit from the last world.
"""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.manifests.inputs.axes import CENTRE_OF_MASS
from envassay.mdp.dynamics import dofs_of, driven
from envassay.mdp.environment import Environment
from envassay.probes.built.held_values import appearance, distractor_bearing
from envassay.probes.built.subject import no_action
from envassay.sim.backend import Sim, Stepped, read_pose, write_pose
from envassay.terms.rotations import inverse, rotate, turn_between

ASIDE = 3.0
BARELY = 0.001


def _proportional(env: Environment, name: str, amounts: Tensor) -> Tensor:
    return amounts / amounts[-1] * env.resets.values[name][-1]


def _computed(env: Environment, field: str) -> Tensor:
    """The CPU backend fills a field only once it has been asked for."""
    env.sim.read(field)
    env.sim.forward()
    return env.sim.read(field)


def _move_object(env: Environment, offset: Tensor) -> None:
    pose = read_pose(env.sim)
    start = env.layout.object_pose
    pose[:, start : start + 3] += offset
    write_pose(env.sim, pose)
    env.recompute()


def _near_set_angles(env: Environment, name: str, angles: Tensor) -> Tensor:
    """Add the whole turns that bring each angle nearest to the one that was set."""
    wanted = env.resets.values[name]
    return wanted + (angles - wanted + torch.pi) % (2 * torch.pi) - torch.pi


def _placed(env: Environment, name: str) -> Tensor:
    """Sense the object's pose after a physics step, which would undo a placement that only the outputs held."""
    env.sim.step(1)
    env.recompute()
    if name != "yaw":
        return env.frame["object_pos"][:, "xy".index(name)]
    quat = env.frame["object_quat"]
    return _near_set_angles(env, name, env.resets.values[name][0] + turn_between(quat[0], quat)[:, 2])


def _centre(env: Environment, name: str) -> Tensor:
    position, centre, quat = (env.sim.read(field)[:, env.layout.object_body] for field in ("xpos", "xipos", "xquat"))
    return rotate(inverse(quat), centre - position)[:, CENTRE_OF_MASS.index(name)]


def _rebound(env: Environment, name: str) -> Tensor:
    """Pressed equally deep into the table, an object is thrown out in proportion to the stiffness."""
    _move_object(env, torch.tensor([ASIDE, 0, -0.005], device=env.device))
    dof = int(env.sim.model.joint(names.OBJECT).dofadr[0])
    return _proportional(env, name, _computed(env, "qacc")[:, dof + 2])


def at_the_jaws(env: Environment, name: str) -> Tensor:
    """The worlds are in one state, with the handle in the jaws."""
    env.sim.write("qvel", 0 * env.sim.read("qvel"))
    env.recompute()
    squeeze = env.frame["squeeze"]
    values = env.resets.values[name]
    gained = (squeeze - squeeze[0]) / (squeeze[-1] - squeeze[0]).clamp_min(1e-4 * squeeze[-1])
    return values[0] + gained * (values[-1] - values[0])


def _depth(env: Environment, name: str) -> Tensor:
    """Barely sunk into the table, a shape that is smaller than it should be makes no contact, and a larger a deeper.

    It stands on the side that is farthest from its origin, since a side through the origin is there at any size.
    """
    bounds = env.layout.scene.bounds
    pose = read_pose(env.sim)
    start = env.layout.object_pose
    reach, sign, axis = max(
        (sign * ends[i], sign, i) for sign, ends in zip((-1, 1), bounds, strict=True) for i in range(3)
    )
    down = np.zeros(4)
    height = env.resets.values[name] * reach - BARELY
    mujoco.mju_quatZ2Vec(down, -sign * np.eye(3)[axis])
    pose[:, start] += ASIDE
    pose[:, start + 2], pose[:, start + 3 : start + 7] = height, inverse(pose.new_tensor(down))
    write_pose(env.sim, pose)
    env.recompute()
    return (height + torch.where(env.state.contact("object", "table"), env.frame["penetration"], torch.nan)) / reach


def _set(env: Environment, field: str, dofs: list[int], amounts: Tensor | float) -> None:
    values = 0 * env.sim.read("qvel")
    values[:, dofs] = amounts
    env.sim.write(field, values)


def _resistance(env: Environment, name: str) -> Tensor:
    """Each joint alone is moved, or pushed far harder than friction holds, and both ways in case one meets a stop."""
    cause = "qvel"
    amount = 1.0
    effect = "qfrc_passive"
    if name.endswith("friction"):
        cause = "qfrc_applied"
        amount = 100 * (1 + env.layout.scene.axis(name).range[1])
        effect = "qfrc_constraint"
    shown = []
    for dof in dofs_of(env.layout, name):
        forces = []
        for sign in (1, -1):
            _set(env, cause, [dof], sign * amount)
            forces.append(-sign * _computed(env, effect)[:, dof])
        shown.append(min(forces, key=lambda force: float(force.abs().max())))
    return min(shown, key=lambda force: float(force[-1] - force[0]))


def _servo(env: Environment, name: str) -> Tensor:
    """A small error of position or of speed, which no servo saturates on."""
    scene = env.layout.scene
    model = env.sim.model
    servos = driven(scene, "position") + (driven(scene, "velocity") if name == "drive_damping" else [])
    gains = -model.actuator_biasprm[servos, 1 if name == "drive_stiffness" else 2]
    efforts = torch.tensor(0.2 * model.actuator_forcerange[servos, 1] / scene.axis(name).range[1], device=env.device)
    errors = (efforts / efforts.new_tensor(gains)).nan_to_num(posinf=0).float()
    if name == "drive_stiffness":
        ctrl = env.sim.read("ctrl")
        ctrl[:, servos] -= errors
        env.sim.write("ctrl", ctrl)
    _set(env, "qvel", [env.layout.robot_dofs[servo] for servo in servos], errors * (name == "drive_damping"))
    return (-_computed(env, "actuator_force")[:, servos] / efforts)[:, errors > 0].mean(-1)


class _Tapped:
    """A simulator that keeps its sensors' readings at every substep."""

    def __init__(self, sim: Sim) -> None:
        self.sim = sim
        self.readings = list[Tensor]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.sim, name)

    def step(self, *arguments: Any) -> Stepped:
        stepped = self.sim.step(*arguments)
        self.readings.append(stepped.sensors[:, :-1])
        return stepped


def _onset(env: Environment, name: str) -> Tensor:
    """The time until the joints' speeds first differ from those of a twin that is given no action."""
    timing = env.layout.scene.design.timing
    sim = env.sim
    context = env.context
    runs = []
    for amount in (0.0, 0.5):
        env.reset(0, torch.zeros(env.worlds, dtype=torch.long), context)
        env.sim = tapped = _Tapped(sim)
        for _ in range(timing.steps(env.layout.scene.axis(name).range[1]) + 1):
            env.step(no_action(env) + amount)
        env.sim = sim
        runs.append(torch.cat(tapped.readings, 1)[..., env.monitors.block].split(env.monitors.sizes, -1)[3])
    return ((runs[1] - runs[0]).abs().amax(-1) > 1e-4).int().argmax(-1) * timing.dt


def _pictured(env: Environment, name: str) -> Tensor:
    """With the object before the camera, the pixel that differs most between the worlds."""
    assert env.camera
    frame = env.frame
    size = 0.8 * env.camera.distance
    ahead = frame["camera_pos"] + rotate(frame["camera_quat"], frame["camera_pos"].new_tensor([0, 0, size]))
    _move_object(env, ahead - frame["object_pos"])
    pixels = env.camera(32, 32)[1].flatten(1, 2)
    pixel = pixels[:, pixels.std(0).sum(-1).argmax()]
    if name == "brightness":
        return _proportional(env, name, pixel.mean(-1))
    return torch.nn.functional.pad(appearance(pixel[1:], pixel[:-1])["hue"].cumsum(0), (1, 0))


def _distracting(env: Environment, name: str) -> Tensor:
    """Read the distractor's bearing from the slope of the depth in the middle of the picture.

    The ring that the ball lies on is shrunk and held just before the lens, where no part of the robot can hide it.
    """
    assert env.camera
    bearing = distractor_bearing(env, name)
    radius = env.camera.radius
    ahead = torch.cat([0.2 * bearing.cos(), 0.2 * bearing.sin(), torch.full_like(bearing, 1.2)], -1)
    env.camera.distractor = env.frame["camera_pos"] + rotate(env.frame["camera_quat"], radius * ahead)
    depth = env.camera(9, 9)[0]
    across = depth[:, 4, 3] - depth[:, 4, 5]
    down = depth[:, 3, 4] - depth[:, 5, 4]
    return _near_set_angles(env, name, torch.atan2(down, across))


MEASURES: dict[str, tuple[str, Callable[[Environment, str], Tensor]]] = {
    **dict.fromkeys(("x", "y", "yaw"), ("in the object's pose", _placed)),
    **dict.fromkeys(CENTRE_OF_MASS, ("in the body's frame", _centre)),
    "contact_stiffness": ("on the table", _rebound),
    **{
        f"{owner}joint_{what}": ("in a moving joint", _resistance)
        for owner in ("", "asset_")
        for what in ("damping", "friction")
    },
    **dict.fromkeys(("drive_stiffness", "drive_damping"), ("in the servos' efforts", _servo)),
    "latency": ("before the joints answer", _onset),
    "scale": ("in the depth of a contact", _depth),
    **dict.fromkeys(("hue", "brightness"), ("in the camera's picture", _pictured)),
    "distractor": ("in the camera's picture", _distracting),
}
