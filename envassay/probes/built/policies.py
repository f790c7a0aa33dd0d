"""Makes a stored policy the reference of a built environment."""

from torch import Tensor

from envassay.mdp.environment import Environment
from envassay.mdp.policy import Policy
from envassay.subjects.staged import StagedSubject, Starts
from envassay.tasks.blueprint import Blueprint


def under_policy(
    blueprint: Blueprint, env: Environment, exported: bytes, seed: int, contexts: Tensor | None = None
) -> StagedSubject:
    policy = Policy(exported, env.device)
    actors = {"policy": lambda state: policy(env.observe()["policy"], state.elapsed == 0)}
    return StagedSubject(blueprint, env, seed, Starts(contexts), actors)
