"""Runs in a peer's interpreter, and steps its Lift-Cube-Yam task once for every line on standard input.

`stepper.py robot FOLDER` writes out mjlab's robot.
`stepper.py mjlab|envpool ACTIONS.npy` answers each line with seconds.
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

TASK = "Mjlab-Lift-Cube-Yam"
ANSWER = "seconds "


def write_robot(folder: Path) -> None:
    """With the servos and colliders that the task gives it."""
    from mjlab.asset_zoo.robots.i2rt_yam import yam_constants as yam
    from mjlab.entity import Entity

    shutil.copytree(yam.YAM_XML.parent, folder)
    spec = Entity(yam.get_yam_robot_cfg()).spec
    for body in spec.bodies:
        body.mocap = False
    spec.meshdir = "assets"
    model = ElementTree.fromstring(spec.to_xml())
    model.find("default")[:] = model.find("default/default")  # MuJoCo cannot read back a class without a name
    ElementTree.ElementTree(model).write(folder / "yam.xml")
    (folder / "task.json").write_text(json.dumps({"scale": yam.YAM_ACTION_SCALE, "home": yam.HOME_KEYFRAME.joint_pos}))


def mjlab_job(actions: np.ndarray) -> Callable[[], None]:
    import torch
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    cfg = load_env_cfg(TASK)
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


def envpool_job(actions: np.ndarray) -> Callable[[], None]:
    import envpool

    env = envpool.make(TASK, env_type="gymnasium", num_envs=actions.shape[1], num_threads=len(os.sched_getaffinity(0)))
    env.reset()

    def job() -> None:
        for action in actions:
            env.step(action)

    return job


def main(what: str, path: str) -> None:
    if what == "robot":
        write_robot(Path(path))
        return
    job = {"mjlab": mjlab_job, "envpool": envpool_job}[what](np.load(path))
    for _ in sys.stdin:
        started = time.perf_counter()
        job()
        print(f"{ANSWER}{time.perf_counter() - started}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
