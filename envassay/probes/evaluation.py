"""Runs a policy on a fixed list of episodes, one world each, so that every episode is accounted for."""

from envassay.manifests.design import ObservationDesign, RewardDesign
from envassay.manifests.learning import EpisodeList, PolicyEpisodes, TrainedPolicy
from envassay.manifests.safety import MONITORS
from envassay.mdp.policy import Policy
from envassay.mdp.resets import variant_contexts
from envassay.probes.episodes import keep_tape, record
from envassay.probes.scoring import score
from envassay.tasks.blueprint import Blueprint


def run_episode_list(
    blueprint: Blueprint,
    observations: ObservationDesign,
    rewards: RewardDesign,
    trained: TrainedPolicy,
    listed: EpisodeList,
    max_penetration: float,
) -> PolicyEpisodes:
    contexts = variant_contexts(listed.variants, listed.episodes_per_variant, listed.seed)
    env = blueprint.environment(len(contexts), observations=blueprint.observations(observations))
    policy = Policy(blueprint.store.get(trained.policy), env.device)
    env.reset(listed.seed, context=contexts)
    episodes = record(env, lambda _: policy(env.observe()["policy"]), env.episode_steps)
    depths, terms = episodes.penetration, blueprint.rewards(rewards)
    names = [f"seed-{trained.seed}"] * len(episodes)
    return PolicyEpisodes(
        backend=blueprint.backend,
        health=env.health(),
        seed=trained.seed,
        policy=trained.policy,
        outcomes=[
            "penetration" if outcome == "success" and not depth <= max_penetration else outcome
            for outcome, depth in zip(episodes.outcomes, depths.tolist(), strict=True)
        ],
        penetration=float((depths * episodes.succeeded).max()),
        peaks=dict(zip(MONITORS, episodes.peaks.T.tolist(), strict=True)),
        tape=keep_tape(blueprint.store, episodes, score(episodes, terms).steps, list(terms.terms), names),
    )
