"""Start states taken from the oracle's way to the goal.

Potential-based shaping stops guiding once the critic has learnt the potential. From then on only real successes
teach, and a policy that always starts from home may never meet one.
"""

import torch
from torch import Tensor

from envassay.manifests.evidence.variants import QUARTERS
from envassay.mdp.contexts import YAW, X
from envassay.mdp.environment import Environment
from envassay.mdp.resets import OracleStarts
from envassay.tasks.behaviour import Controller

CELLS = QUARTERS**2
APPROACHING = (0.35, 0.7, 1.0, 1.0)
"""How far through the approach each state is taken. The last is the one before the robot engages."""
WORKING = (0.0, 0.5, 1.0)
"""How far through the work on the object each state is taken."""
MOST_PROGRESS = 0.85


def record_starts(env: Environment, oracle: Controller, share: float) -> OracleStarts:
    """Run the oracle, and keep some of its states. A phase that the oracle never reaches gives home.

    `env` has one world for each cell of the start square, and no automatic resets.
    """
    contexts = torch.full((CELLS, len(env.layout.scene.axes)), 0.5)
    quarters = torch.arange(QUARTERS)
    contexts[:, X:YAW] = (torch.cartesian_prod(quarters, quarters) + 0.5) / QUARTERS
    env.reset(0, context=contexts)
    states = list[dict[str, Tensor]]()
    phases = list[Tensor]()
    engaged = env.frame["failed"]
    over = env.frame["failed"]
    while not over.all() and len(states) <= env.episode_steps:
        state = env.state
        view = env.view
        if env.layout.scene.grasp:
            engaged = engaged | state.gripper_closing
            steady = state.grasped & state.previous.grasped
        else:
            engaged = engaged | state.contact("robot", "object")
            steady = engaged
        over = over | state.failed | env.task.goal(state) | (state.progress >= MOST_PROGRESS)
        phases.append(torch.stack([~engaged & ~over, steady & ~over]))
        states.append({name: view[name] for name in ("qpos", "command", "gripper_closing", "peak_lift")})
        states[-1]["ctrl"] = env.sim.read("ctrl")
        env.step(oracle(state))
    approaching, working = torch.stack(phases, -1)
    steps = torch.cat([_spread(approaching, APPROACHING), _spread(working, WORKING)], 1)
    cells = torch.arange(CELLS, device=env.device)[:, None]
    starts = {}
    for name in states[0]:
        by_step = torch.stack([recorded[name] for recorded in states], 1)
        starts[name] = by_step[cells, steps]
    return OracleStarts(share, starts)


def _spread(phase: Tensor, shares: tuple[float, ...]) -> Tensor:
    """Return, for each world, the steps that lie those shares of the way through the phase."""
    ranks = 1 + ((phase.sum(1, keepdim=True) - 1) * torch.tensor(shares, device=phase.device)).round()
    has_rank = phase[:, None] & (phase.cumsum(1)[:, None] == ranks[..., None])
    return has_rank.int().argmax(-1)
