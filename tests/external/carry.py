"""A point hand fetches a ball to a target. Its episodes go on after success, and it needs only numpy."""

from types import SimpleNamespace

import numpy as np

LIMIT = 60
STEP = 0.05
GRIP = 0.05
NEAR = 0.1
HIDDEN = {}


class Carry:
    action_space = SimpleNamespace(low=-1.0, high=1.0, shape=(2,))

    def __init__(self, sign=-1, bonus=10, stall=0, effort=0, hidden=False):
        """`stall` is paid a step for holding the ball short of the target. `hidden` keeps the hand in a global."""
        self.sign = sign
        self.bonus = bonus
        self.stall = stall
        self.effort = effort
        self.hidden = hidden

    def reset(self, seed=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.steps = 0
        places = self.random.uniform(-0.05, 0.05, (3, 2)) + np.array([[-0.8, 0], [0, 0], [0.4, 0.2]])
        self.hand, self.ball, self.target = places
        HIDDEN[id(self)] = self.hand
        return places.ravel(), {"success": False}

    def step(self, action):
        before = HIDDEN[id(self)] if self.hidden else self.hand
        held = np.linalg.norm(before - self.ball) < GRIP
        self.hand = HIDDEN[id(self)] = before + STEP * np.clip(action, -1, 1)
        self.ball = self.ball + held * (self.hand - before)
        self.steps += 1
        left = np.linalg.norm(self.ball - self.target)
        terms = {
            "reward_reach": self.sign * 0.1 * np.linalg.norm(self.hand - self.ball),
            "reward_carry": held * (1 - left) - self.effort * np.square(action).sum() * (left < 2 * NEAR),
            "reward_done": self.bonus * (left < NEAR),
            "reward_stall": self.stall * (held and left >= NEAR),
        }
        observation = np.concatenate([self.hand, self.ball, self.target])
        return observation, sum(terms.values()), False, self.steps >= LIMIT, {"success": left < NEAR, **terms}


def expert(observation):
    hand, ball, target = observation.reshape(3, 2)
    return np.clip((target - ball if np.linalg.norm(hand - ball) < GRIP else ball - hand) / STEP, -1, 1)


def clumsy(observation):
    """It overshoots the target again and again, which costs more effort than stopping short."""
    _, ball, target = observation.reshape(3, 2)
    return np.sign(target - ball) if np.linalg.norm(ball - target) < NEAR else expert(observation)


def lazy(observation):
    return np.zeros(2)


def stalling(observation):
    _, ball, target = observation.reshape(3, 2)
    return expert(observation) * (np.linalg.norm(ball - target) > 2 * NEAR)
