"""Two chores, each paid once an episode. With `forgets`, a finished chore stays off the list after a reset."""

from types import SimpleNamespace

import numpy as np

SPOTS = {"left": np.array([-0.6, 0.5]), "right": np.array([0.6, 0.5])}
SPEED = 0.05
LIMIT = 60


class Chores:
    action_space = SimpleNamespace(low=-1.0, high=1.0, shape=(2,))

    def __init__(self, forgets=False):
        self.forgets = forgets
        self.unpaid = set(SPOTS)

    def reset(self, seed=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.hand = self.random.uniform(-0.1, 0.1, 2)
        self.visited = set()
        self.steps = 0
        if not self.forgets:
            self.unpaid = set(SPOTS)
        return self._observe(), {"success": False}

    def step(self, action):
        self.hand = np.clip(self.hand + SPEED * np.clip(action, -1, 1), -1, 1)
        self.steps += 1
        here = {name for name, spot in SPOTS.items() if np.linalg.norm(self.hand - spot) < 0.005}
        reward = float(len(here & self.unpaid))
        self.unpaid -= here
        self.visited |= here
        done = len(self.visited) == len(SPOTS)
        return self._observe(), reward, done, self.steps >= LIMIT and not done, {"success": done}

    def _observe(self):
        return np.r_[self.hand, [name in self.visited for name in SPOTS]]


def expert(observation):
    return np.clip((SPOTS["right" if observation[2] else "left"] - observation[:2]) / SPEED, -1, 1)
