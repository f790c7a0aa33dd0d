"""Start states taken from the oracle's way to the recorded grasp and on towards the goal.

Potential-based shaping stops guiding once the critic has learnt the potential. From then on only real successes
teach, and a policy that always starts from home may never meet one.
"""

import torch

from envassay.manifests.variants import AXES, QUARTERS
from envassay.mdp.environment import Environment
from envassay.mdp.resets import YAW, GraspStarts, X
from envassay.tasks.behaviour import Behaviour

CELLS = QUARTERS**2
APPROACHING, HOLDING = (0.35, 0.7, 1.0, 1.0), (0.0, 0.5, 1.0)
"""How far through each phase a state is taken. The last approach state is the one before the jaws close."""


def record_starts(env: Environment, behaviour: Behaviour, share: float) -> GraspStarts:
    """`env` has one world for each cell of the start square. A phase that the oracle never reaches gives home."""
    contexts = torch.full((CELLS, len(AXES)), 0.5)
    contexts[:, X:YAW] = (torch.cartesian_prod(*[torch.arange(QUARTERS)] * 2) + 0.5) / QUARTERS
    env.auto_reset = False
    env.reset(0, context=contexts)
    oracle, states = behaviour.oracle(env.layout.scene), list[tuple[torch.Tensor, ...]]()
    closed = over = env.frame["failed"]
    while not over.all() and len(states) <= env.episode_steps:
        state = env.state
        closed, over = closed | state.gripper_closing, over | state.failed | behaviour.goal(state)
        holding = state.grasped & state.previous.grasped & (state.object_lift < 0.85 * env.constants.lift_goal)
        states.append((env.sim.read("qpos"), env.sim.read("ctrl"), ~closed & ~over, holding & ~over))
        env.step(oracle(state))
    qpos, ctrl, approaching, holding = (torch.stack(values, 1) for values in zip(*states, strict=True))
    steps = torch.cat([_spread(approaching, APPROACHING), _spread(holding, HOLDING)], 1)
    cells = torch.arange(CELLS, device=env.device)[:, None]
    return GraspStarts(share, qpos[cells, steps], ctrl[cells, steps], holding[cells, steps])


def _spread(phase: torch.Tensor, shares: tuple[float, ...]) -> torch.Tensor:
    """For each world, the steps that lie those shares of the way through the phase."""
    ranks = 1 + ((phase.sum(1, keepdim=True) - 1) * torch.tensor(shares, device=phase.device)).round()
    return (phase[:, None] & (phase.cumsum(1)[:, None] == ranks[..., None])).int().argmax(-1)
