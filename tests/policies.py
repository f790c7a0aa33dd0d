"""Plays a trained policy."""

from envassay.probes.built.policies import under_policy
from envassay.probes.evaluation import outcomes, play_held_out


def successes(blueprint, policy, episodes, seed, observations=None):
    env = blueprint.environment(episodes, observations=blueprint.observations(observations))
    return outcomes(play_held_out(under_policy(blueprint, env, policy, seed), seed, episodes)).count("success")
