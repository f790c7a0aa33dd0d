"""The planted lever as a team would keep it: a module, a model that includes a file, settings, and trained policies."""

import json
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
from planted_mujoco import LeverWithGetter, towards_the_goal


class Lever(LeverWithGetter):
    def __init__(self, faults=()):
        super().__init__(faults)
        self.bonus = json.loads(Path("settings.json").read_text())["bonus"]
        self.model = mujoco.MjModel.from_xml_path("scene.xml")
        self.data = mujoco.MjData(self.model)
        self.cube = self.model.body("cube")

    def step(self, action):
        observation, success, terminated, truncated, info = super().step(action)
        paid = {"reward_success": self.bonus * success}
        if "pays for waiting" in self.faults:
            paid["reward_waiting"] = 0.1
        if success and "reads a file late" in self.faults:
            json.loads(Path("late.json").read_text())
        return observation, sum(paid.values()), terminated, truncated, info | paid


class Hidden:
    """The same lever, with its simulator out of reach."""

    action_space = Lever.action_space

    def __init__(self):
        lever = Lever()
        self.reset = lambda seed=None: lever.reset(seed)
        self.step = lambda action: lever.step(action)


def _with_gain(gain, observation):
    return np.clip(gain * towards_the_goal(observation), -1, 1)


seed_0, seed_1, seed_2, seed_3, seed_4 = (partial(_with_gain, gain) for gain in (1.0, 1.05, 1.1, 1.15, 1.2))


def gives_up(observation):
    """Reach only the nearer goals."""
    return towards_the_goal(observation) * (observation[0] < 0.75)
