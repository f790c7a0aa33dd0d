"""Runs in a peer's interpreter, and steps one of mjlab's tasks once for every line on standard input.

`stepper.py robot TASK FOLDER` writes out mjlab's robot.
`stepper.py mjlab|envpool TASK ACTIONS.npy` answers each line with seconds.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

LIFT = "Mjlab-Lift-Cube-Yam"
WALK = "Mjlab-Velocity-Flat-Unitree-Go1"
ANSWER = "seconds "


def write_robot(task: str, folder: Path) -> None:
    """Write the robot with the servos and colliders that the task gives it."""
    from mjlab.asset_zoo.robots.i2rt_yam import yam_constants as yam
    from mjlab.asset_zoo.robots.unitree_go1 import go1_constants as go1
    from mjlab.entity import Entity

    file, robot, scale = {
        LIFT: (yam.YAM_XML, yam.get_yam_robot_cfg(), yam.YAM_ACTION_SCALE),
        WALK: (go1.GO1_XML, go1.get_go1_robot_cfg(), go1.GO1_ACTION_SCALE),
    }[task]
    shutil.copytree(file.parent, folder)
    spec = Entity(robot).spec
    for body in spec.bodies:
        body.mocap = False
    spec.meshdir = "assets"
    model = ElementTree.fromstring(spec.to_xml())
    defaults = model.find("default")
    for nameless in [each for each in defaults.findall("default") if not each.get("class")]:
        defaults.remove(nameless)  # MuJoCo cannot read back a class without a name
        defaults.extend(nameless)
    ElementTree.ElementTree(model).write(folder / "robot.xml")
    (folder / "task.json").write_text(json.dumps({"scale": scale, "home": robot.init_state.joint_pos}))


def mjlab_job(task: str, actions: np.ndarray) -> Callable[[], None]:
    import torch
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    cfg = load_env_cfg(task)
    gpu = torch.cuda.is_available()
    cfg.scene.num_envs = actions.shape[1]
    cfg.seed = 0
    env = ManagerBasedRlEnv(cfg, "cuda:0" if gpu else "cpu")
    steps = torch.from_numpy(actions).to(env.device)
    env.reset()

    def job() -> None:
        for action in steps:
            reward = env.step(action)[1]
        reward.cpu()  # waits for a GPU

    return job


def envpool_job(task: str, actions: np.ndarray) -> Callable[[], None]:
    import envpool

    env = envpool.make(task, env_type="gymnasium", num_envs=actions.shape[1], num_threads=len(os.sched_getaffinity(0)))
    env.reset()

    def job() -> None:
        for action in actions:
            env.step(action)

    return job


def main(what: str, task: str, path: str) -> None:
    if what == "robot":
        write_robot(task, Path(path))
        return
    job = {"mjlab": mjlab_job, "envpool": envpool_job}[what](task, np.load(path))
    for _ in sys.stdin:
        started = time.perf_counter()
        job()
        print(f"{ANSWER}{time.perf_counter() - started}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
