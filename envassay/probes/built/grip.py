"""Takes hold at the recorded grasp, for what is measured at the jaws.

A planner or a policy may do its task with a flickering grip, or with none. That says nothing about the jaws.
"""

from envassay.mdp.environment import Environment
from envassay.probes.built.episodes import Episodes, record
from envassay.tasks.behaviour import Controller
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.grasping import grip_and_wait

STARTS = 4


def plain_grasp(env: Environment) -> Controller:
    return lambda state: env.express(grip_and_wait(env.layout.scene, state))


def squeeze_in(episodes: Episodes) -> float:
    """Return the median force of a jaw while the object is held, or zero if it never is."""
    holding = episodes.frames.get("grasped", ~episodes.within) & episodes.within
    return float(episodes.frames["squeeze"][holding].median()) if holding.any() else 0.0


def steady_squeeze(blueprint: Blueprint, seed: int) -> float:
    env = blueprint.environment(STARTS)
    env.reset(seed)
    return squeeze_in(record(env, plain_grasp(env), env.episode_steps))
