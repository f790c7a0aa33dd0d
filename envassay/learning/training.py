"""Trains one seed on an environment, watching its episodes as they end."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from envassay.learning.ppo import Learner
from envassay.manifests.learning import CurvePoint
from envassay.manifests.request import Training
from envassay.manifests.variants import CELL_AXES, QUARTERS
from envassay.mdp.environment import Environment, Observation, Transition
from envassay.mdp.policy import Policy
from envassay.mdp.resets import cells_of

WINDOW = 300
"""Episodes behind the success rate that may stop training."""
QUIETEN_AT = 0.7
"""From this success rate on, exploration noise is withdrawn, so that the policy cannot come to rely on it."""
REHEARSE_EVERY, REHEARSAL_WORLDS = 3, 96


class Watched:
    """Counts on the device, so that watching costs a GPU one transfer an update."""

    def __init__(self, env: Environment) -> None:
        self.env, self.worlds, self.device, self.action_size = env, env.worlds, env.device, env.action_size
        self.visited = torch.zeros(QUARTERS ** len(CELL_AXES), dtype=torch.bool, device=env.device)
        self._places = QUARTERS ** torch.arange(len(CELL_AXES), device=env.device).flip(0)
        self._counts = torch.zeros(2, dtype=torch.long, device=env.device)
        self._recent: deque[list[int]] = deque()

    def reset(self, seed: int) -> Observation:
        return self.env.reset(seed)

    def step(self, action: Tensor) -> Transition:
        self.visited.index_fill_(0, (cells_of(self.env.context) * self._places).sum(-1), True)
        from_home = self.env.approach < 0
        transition = self.env.step(action)
        ended = (transition.terminated | transition.truncated) & from_home
        self._counts += torch.stack([(transition.success & ended).sum(), ended.sum()])
        return transition

    def recent_success(self) -> tuple[float, int]:
        """The rate, and over how many episodes. Call it once an update."""
        self._recent.append(self._counts.tolist())
        self._counts.zero_()
        while sum(episodes for _, episodes in self._recent) - self._recent[0][1] >= WINDOW:
            self._recent.popleft()
        successes, episodes = map(sum, zip(*self._recent, strict=True))
        return successes / max(1, episodes), episodes


@dataclass(frozen=True)
class Trained:
    policy: bytes
    curve: list[CurvePoint]
    stopped_early: bool
    cells_visited: list[int]


def train(
    env: Environment, rehearsal: Environment, settings: Training, seed: int, on_update: Callable[[CurvePoint], None]
) -> Trained:
    """It stops early on the success of the mean action in `rehearsal`, since that is what is evaluated and deployed."""
    watched = Watched(env)
    learner, curve, solved = Learner(watched, settings, seed), [], False
    for update in learner.updates():
        success, episodes = watched.recent_success()
        curve.append(CurvePoint(steps=update.steps, success=success, mean_reward=update.mean_reward))
        on_update(curve[-1])
        if episodes < WINDOW or success < QUIETEN_AT:
            continue
        learner.quieten()
        if success >= settings.stop_at and len(curve) % REHEARSE_EVERY == 0:
            policy = Policy(learner.policy(), env.device)
            if solved := _rehearse(rehearsal, policy, seed + update.steps) >= settings.stop_at:
                break
    return Trained(learner.policy(), curve, solved, watched.visited.nonzero()[:, 0].tolist())


def _rehearse(env: Environment, policy: Policy, seed: int) -> float:
    """The success rate over one episode a world, from the training distribution."""
    env.auto_reset, observation = False, env.reset(seed)
    won = env.frame["success"]
    running = ~won
    while running.any():
        transition = env.step(policy(observation["policy"]), running)
        won, observation = won | (running & transition.success), transition.observation
        running = running & ~(transition.terminated | transition.truncated)
    return float(won.float().mean())
