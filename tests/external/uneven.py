"""A batch of two worlds that start differently. In the first the policy is wasteful, and in the second resting pays."""

import gymnasium
import numpy as np


class Track(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Box(-9, 9, (2,), np.float64)

    def __init__(self, lane, rest):
        self.lane = lane
        self.rest = rest

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0.0
        return np.array([self.place, self.lane]), {"success": False}

    def step(self, action):
        self.place += 0.1 * float(np.clip(action[0], -1, 1))
        arrived = self.place > 0.45
        terms = {
            "reward_done": 2.0 * arrived,
            "reward_waste": -0.5 * abs(float(np.clip(action[1], -1, 1))),
            "reward_rest": self.rest * self.lane,
        }
        return np.array([self.place, self.lane]), sum(terms.values()), arrived, False, {"success": arrived, **terms}


def make(rest=0.0):
    def track(lane):
        return gymnasium.wrappers.TimeLimit(Track(lane, rest), 30)

    return gymnasium.vector.SyncVectorEnv([lambda: track(0), lambda: track(1)])


def policy(observation):
    lane = observation[..., 1]
    return np.stack([np.ones_like(lane), 1 - lane], -1)
