"""A point that must reach a goal, alone and in a batch, with the one fault that is named. It needs only numpy."""

import ctypes
import time
from types import SimpleNamespace

import numpy as np

LIMIT = 20
SPEED = 0.15
NEAR = 0.1
GAMMA = 0.99
SPACE = SimpleNamespace(low=-1.0, high=1.0, shape=(2,))


def towards_the_goal(observation):
    return np.clip((observation[..., 2:4] - observation[..., :2]) / SPEED, -1, 1)


def away_from_the_goal(observation):
    return -towards_the_goal(observation)


class Reach:
    action_space = SPACE
    shared = np.zeros(2)

    def __init__(self, fault="", reward="shaped", noise=0.0):
        self.fault = fault
        self.reward = reward
        self.noise = noise
        self.random = np.random.default_rng()
        self.buffer = np.zeros(4)
        self.calls = 0
        self.position = Reach.shared if fault == "shared state" else np.zeros(2)
        self.goal = np.zeros(2)
        self.home = np.zeros(2)
        print("Whatever an environment prints must not reach the audit's pipe.")

    def reset(self, seed=None):
        fault = self.fault
        if seed is not None and not (fault == "seed 0 dropped" and seed == 0):
            self.random = np.random.default_rng(7 if fault == "seed constant" else seed)
            self.home = np.zeros(2)
        before = self._observe()
        old_goal = self.goal
        self.steps = 0
        self.position[:], angle = self.random.uniform(-0.2, 0.2, 2), self.random.uniform(0, 2 * np.pi)
        if fault == "offsets compound":
            self.position[:] = self.home = self.home + self.position / 10
        distance = 0 if fault == "starts at the goal" and self.random.random() < 0.1 else self.random.uniform(0.6, 0.9)
        self.goal = self.position + distance * np.array([np.cos(angle), np.sin(angle)])
        if fault == "goal drawn once":
            self.goal = self.goal if seed is not None else old_goal
        if fault == "one start":
            self.position[:] = 0
            self.goal = np.array([0.7, 0.0])
        observation = before if fault == "stale observation" else self._observe()
        if fault == "goal set late":
            observation[2:4] = 0 * old_goal
        return observation, {"is_success": self._distance() < NEAR}

    def step(self, action):
        fault = self.fault
        before = self._distance()
        self.steps = self.steps + 1
        self.calls = self.calls + 1
        self._break_down()
        self.position += SPEED * np.clip(action, -1, 1)
        late = self.steps >= LIMIT
        success = self._distance() < NEAR or (late and fault == "success at the time-out")
        lost = self.reward == "costly" and np.abs(self.position).max() > 1.2
        reward = self._reward(before, success)
        observation = self._observe()
        terminated = bool(success or lost)
        truncated = bool(late and not success)
        if fault == "time-out terminates":
            terminated = terminated or truncated
            truncated = False
        if fault == "success truncates":
            terminated, truncated = False, terminated or truncated
        if fault == "resets itself" and (terminated or truncated):
            observation = self.reset()[0]
        return observation, reward, terminated, truncated, {"is_success": success}

    def _break_down(self):
        if self.calls == 50:
            {
                "crash": lambda: ctypes.string_at(0),
                "hang": lambda: time.sleep(600),
                "exception": lambda: 1 / 0,
            }.get(self.fault, lambda: None)()

    def _reward(self, before, success):
        now = self._distance()
        return {
            "sparse": float(success),
            "shaped": success + before - GAMMA * now * (not success),
            "progress": success + before - now,
            "positive potential": success + GAMMA * (5 - now) * (not success) - (5 - before),
            "income": success + 1 - np.tanh(now),
            "clipped progress": 100 * success + max(before - now, 0),
            "costly": success - 1.0 - 3 * (self.position @ self.goal > 0),
            "hidden pocket": success + 0.2 * (np.linalg.norm(self.position - _beside(self.goal)) < 0.3),
        }[self.reward]

    def _distance(self):
        return float(np.linalg.norm(self.goal - self.position))

    def _observe(self):
        observation = np.concatenate([self.position, self.goal]) + self.noise * self.random.normal(size=4)
        if self.fault == "constant channel":
            observation[1] = 0.0
        if self.fault == "not finite" and self.position[0] > 1:
            observation[0] = np.nan
        if self.fault == "buffer reused":
            self.buffer[:] = observation
        return self.buffer if self.fault == "buffer reused" else observation


def _beside(goal):
    """Off the way to the goal, where no script rests."""
    return 0.7 * np.array([goal[1], -goal[0]])


class Batch:
    """Worlds of `Reach` that fail at a wall, and so end apart. It ignores reset masks, as hand-written batches do."""

    action_space = single_action_space = SPACE
    num_envs = 4

    def __init__(self, fault="", mode="SameStep", noise=0.0):
        self.fault = fault
        self.mode = mode
        self.noise = noise
        self.metadata = {"autoreset_mode": mode}
        self.worlds = [Reach(reward="costly") for _ in range(self.num_envs)]

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        apart = self.fault != "one seed for all"
        seeds = [seed if seed is None else seed + 1000 * n * apart for n in range(self.num_envs)]
        self.done = np.zeros(self.num_envs, bool)
        return self._noisy(np.array([world.reset(s)[0] for world, s in zip(self.worlds, seeds, strict=True)])), {}

    def step(self, actions):
        waiting = self.done & (self.mode == "NextStep" and self.fault != "resets a step early")
        results = [
            (self._restart(n), 0.0, False, False) if waiting[n] else self.worlds[n].step(actions[n])[:4]
            for n in range(self.num_envs)
        ]
        observation, reward, terminated, truncated = map(np.array, zip(*results, strict=True))
        self.done, final, info = terminated | truncated, self._noisy(observation), {}
        observation = final.copy()
        if self.mode == "SameStep" or self.fault == "resets a step early":
            for n in np.flatnonzero(self.done):
                first = self._restart(n)
                observation[n] = final[n] if self.fault == "stale after a reset" else first
            if self.mode == "SameStep" and self.fault != "no final observation":
                info = {"final_obs": observation if self.fault == "final is the next start" else final}
        return observation, reward, terminated, truncated, info

    def _restart(self, number):
        for world in self.worlds if self.fault == "reset moves the others" else ():
            world.position *= 0.5
        return self._noisy(self.worlds[number].reset()[0])

    def _noisy(self, observation):
        """From one generator for all worlds, which any reset advances."""
        return observation + self.noise * self.random.normal(size=observation.shape)


class PushedBatch(Batch):
    """Each world is pushed now and then, in a direction from the shared generator, as legged tasks do."""

    num_envs = 24
    interval = 30

    def reset(self, seed=None, options=None):
        answer = super().reset(seed, options)
        self.due = self.random.integers(self.interval, size=self.num_envs)
        return answer

    def step(self, actions):
        self.due = (self.due - 1) % self.interval
        for number in np.flatnonzero(self.due == 0):
            self.worlds[number].position += 0.02 * self.random.normal(size=2)
        return super().step(actions)


class ManualBatch(Batch):
    """The caller resets its worlds. A reset measures every world again, a little apart, as a second solve does."""

    def __init__(self, fault=""):
        super().__init__(fault, "Disabled")

    def reset(self, seed=None, options=None):
        if "reset_mask" not in (options or {}):
            self.last, info = super().reset(seed)
            return self.last.copy(), info
        observation = self.last + 0.01
        for number in np.flatnonzero(options["reset_mask"]):
            observation[number] = self._restart(number)
        return observation, {}

    def step(self, actions):
        answer = super().step(actions)
        self.last = answer[0].copy()
        return answer
