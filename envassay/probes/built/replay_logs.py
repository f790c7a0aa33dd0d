"""The columns of a rollout log, and the replay of logged actions under many contexts at once."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.rollouts import Columns, Rollout
from envassay.mdp.environment import Environment
from envassay.probes.built.batches import everyone
from envassay.probes.built.episodes import record
from envassay.probes.built.variants import Point, drawn_points, staged
from envassay.sim.backend import read_pose, write_pose
from envassay.tasks.blueprint import Blueprint
from envassay.terms.rotations import turn_between
from envassay.terms.state import Frame

PLACE = ("object_x", "object_y")
LIMIT_SLACK = 0.1


def measured(scene: Scene, frame: Frame) -> dict[str, Tensor]:
    """Return everything that a log may hold besides its time and actions, by column."""
    columns = {
        f"{field}_{joint.name}".casefold(): frame[field][..., index]
        for field in ("joint_pos", "joint_vel", "joint_effort")
        for index, joint in enumerate(scene.embodiment.joints)
    }
    columns |= {f"object_{axis}": frame["object_pos"][..., index] for index, axis in enumerate("xyz")}
    at_rest = frame["object_quat"].new_tensor(scene.object_quat)
    turn = turn_between(at_rest, frame["object_quat"])
    columns["object_yaw"] = turn[..., 2]
    return columns | {name: frame[name] for name in ("gripper_width", "opened") if name in frame}


def action_columns(size: int) -> list[str]:
    return [f"action_{index}" for index in range(size)]


def start_columns(scene: Scene) -> list[str]:
    joints = [f"joint_pos_{joint.name}".casefold() for joint in scene.embodiment.joints]
    return [*joints, *PLACE]


def check_units(scene: Scene, rollout: Rollout) -> None:
    box = scene.safety.workspace
    joints = scene.embodiment.joints
    ranges = [joint.range for joint in joints]
    ranges += zip(box.low[:2], box.high[:2], strict=True)
    for name, ends in zip(start_columns(scene), ranges, strict=True):
        if ends is None:
            continue
        low, high = ends
        values = rollout.columns[name]
        if name in PLACE:
            values = values[:1]  # only the object's start has to be in the workspace
        if not (low - LIMIT_SLACK <= values.min() and values.max() <= high + LIMIT_SLACK):
            message = f"goes beyond {low:.3g} to {high:.3g}; log radians and metres, in the robot base's frame"
            raise rollout.error(name, message)


def replay(
    blueprint: Blueprint,
    rollouts: Sequence[Rollout],
    points: Sequence[Point],
    noise: Mapping[str, float],
    random: np.random.Generator,
) -> list[Columns]:
    """Replay each rollout at each point, and return its measured columns as (points, rows).

    Each replay starts within noise of the first row.
    """
    scene = blueprint.scene
    count = len(points)

    def draw_start(name: str) -> np.ndarray:
        logged = [rollout.columns[name] for rollout in rollouts]
        if name in noise and name.startswith("object"):
            rows = [_resting(values, noise[name]) for values in logged]
        else:
            rows = [1] * len(logged)
        means = np.repeat([values[:n].mean() for values, n in zip(logged, rows, strict=True)], count)
        spread = noise.get(name, 0) * np.repeat(rows, count) ** -0.5
        return np.asarray(random.normal(means, spread))

    yaws = draw_start("object_yaw") if "object_yaw" in rollouts[0].columns else np.zeros(count * len(rollouts))
    by_world = list(points) * len(rollouts)
    placed = [{**point, "x": 0, "y": 0, "yaw": yaw} for point, yaw in zip(by_world, yaws, strict=True)]
    env = staged(blueprint, placed, 0)
    starts = np.stack([draw_start(name) for name in start_columns(scene)], -1)
    _start_at(env, torch.tensor(starts, device=env.device).float())

    actions = torch.zeros(max(map(len, rollouts)), len(rollouts), env.action_size, device=env.device)
    for index, rollout in enumerate(rollouts):
        logged = np.stack([rollout.columns[name] for name in action_columns(env.action_size)], -1)
        actions[: len(rollout), index] = torch.tensor(logged)
    lengths = torch.tensor(list(map(len, rollouts)), device=env.device).repeat_interleave(count)
    names = [name for name in measured(scene, env.frame) if name in rollouts[0].columns]

    def row() -> Tensor:
        now = measured(scene, env.frame)
        return torch.stack([now[name] for name in names])

    env.auto_reset = False
    rows = [row()]
    for step in range(1, len(actions)):
        env.step(actions[step - 1].repeat_interleave(count, 0), step < lengths)
        rows.append(row())
    parts = torch.stack(rows, -1).nan_to_num(0, 0, 0).cpu().double().split(count, 1)
    replays = []
    for part, rollout in zip(parts, rollouts, strict=True):
        columns = part[..., : len(rollout)].numpy()
        replays.append(dict(zip(names, columns, strict=True)))
    return replays


def _resting(values: np.ndarray, noise: float) -> int:
    """Count rows that show the object before anything moves it. Their mean places it better than the first alone."""
    count = np.arange(1, len(values))
    mean_so_far = values.cumsum()[:-1] / count
    moved = np.abs(values[1:] - mean_so_far) > 3 * noise * (1 + 1 / count) ** 0.5
    rows_before_moving = int(np.append(moved, True).argmax() + 1)
    return max(1, rows_before_moving // 2)


def _start_at(env: Environment, start: Tensor) -> None:
    joints = start[:, : -len(PLACE)]
    place = start[:, -len(PLACE) :]
    pose = read_pose(env.sim)
    ctrl = env.sim.read("ctrl")
    at = env.layout.object_pose
    pose[:, env.layout.robot_qpos[: joints.shape[1]]] = joints
    pose[:, at : at + 2] += place - env.frame["object_pos"][:, :2]
    ctrl[:, : joints.shape[1]] = joints * env.resets.servoed
    write_pose(env.sim, pose)
    env.sim.write("ctrl", ctrl)
    if env.latency:
        env.latency.reset(env.resets.values["latency"], everyone(env))
    env.recompute()
    env.before = env.frame


def simulated_log(
    blueprint: Blueprint, hidden: Point, episodes: int, noise: Mapping[str, float], seed: int
) -> dict[str, np.ndarray]:
    """Return the oracle's episodes as a log's columns.

    `noise` is by the start of a column's name. A column that it does not name is left out.
    """
    scene = blueprint.scene
    random = np.random.default_rng(seed)
    env = staged(blueprint, [point | dict(hidden) for point in drawn_points(scene, episodes, seed)], seed)
    played = record(env, blueprint.oracle(env), env.episode_steps)
    episode, step = played.within.T.nonzero().T
    log = {"episode": episode.numpy(), "time": step.numpy() * scene.design.timing.period}
    taken = played.frames["action"].roll(-1, 0)[step, episode]
    log |= dict(zip(action_columns(env.action_size), taken.T.double().numpy(), strict=True))
    for name, values in measured(scene, played.frames).items():
        for prefix, level in noise.items():
            if name.startswith(prefix):
                log[name] = values[step, episode].numpy() + level * random.standard_normal(len(step))
    return log
