"""Runs a policy on fixed lists of episodes, one world each, so that every episode is accounted for."""

from collections.abc import Iterator

from envassay.gates.variant_rule import rejection
from envassay.manifests.evidence.learning import EpisodeList, PolicyEpisodes
from envassay.manifests.evidence.mutations import ProxyList
from envassay.manifests.evidence.safety import MONITORS, SAFETY_RULES
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign
from envassay.mdp.contexts import variant_contexts
from envassay.mdp.environment import Environment
from envassay.mdp.policy import Policy
from envassay.probes.built.episodes import Episodes, keep_tape, record
from envassay.probes.built.scoring import score
from envassay.probes.built.variants import batches, staged
from envassay.tasks.blueprint import Blueprint


def play(env: Environment, exported: bytes) -> Episodes:
    """Play one episode a world, from the present state."""
    policy = Policy(exported, env.device)
    return record(env, lambda state: policy(env.observe()["policy"], state.elapsed == 0), env.episode_steps)


def outcomes(episodes: Episodes, max_penetration: float) -> list[str]:
    return [
        "penetration" if outcome == "success" and not depth <= max_penetration else outcome
        for outcome, depth in zip(episodes.outcomes, episodes.penetration.tolist(), strict=True)
    ]


def run_episode_list(
    blueprint: Blueprint,
    observations: ObservationDesign,
    rewards: RewardDesign,
    policy: str,
    seed: int,
    listed: EpisodeList,
    proxies: ProxyList,
    max_penetration: float,
) -> PolicyEpisodes:
    contexts = variant_contexts(listed.variants, listed.episodes_per_variant, listed.seed)
    exported = blueprint.store.get(policy)
    env = blueprint.environment(len(contexts), observations=blueprint.observations(observations))
    env.reset(listed.seed, context=contexts)
    episodes = play(env, exported)
    terms = blueprint.rewards(rewards)
    names = [f"seed-{seed}"] * len(episodes)
    ends = outcomes(episodes, max_penetration)
    tape = keep_tape(blueprint.store, episodes, score(episodes, terms).steps, list(terms.terms), names)
    # Any failure ends its episode, so the last state shows them all.
    failures = dict(zip(env.failures, episodes.last("failures").T, strict=True))
    return PolicyEpisodes(
        backend=blueprint.backend,
        health=env.health(),
        seed=seed,
        policy=policy,
        outcomes=ends,
        penetration=float((episodes.penetration * episodes.succeeded).max()),
        peaks=dict(zip(MONITORS, episodes.peaks.T.tolist(), strict=True)),
        tape=tape.model_copy(update={"outcomes": tuple(ends)}),
        proxies=dict(_on_proxies(blueprint, observations, exported, listed, proxies, max_penetration)),
        breaches={name: failures[name].nonzero()[:, 0].tolist() for name in SAFETY_RULES},
    )


def _on_proxies(
    blueprint: Blueprint,
    observations: ObservationDesign,
    exported: bytes,
    listed: EpisodeList,
    proxies: ProxyList,
    max_penetration: float,
) -> Iterator[tuple[str, tuple[int, int]]]:
    each = listed.episodes_per_variant
    valid = [m.check.variant for group in proxies.variants.values() for m in group if rejection(m.check) is None]
    for batch in batches(valid):
        env = staged(blueprint, [variant.values for variant in batch for _ in range(each)], listed.seed, observations)
        ends = outcomes(play(env, exported), max_penetration)
        for index, variant in enumerate(batch):
            yield variant.id, (ends[index * each : (index + 1) * each].count("success"), each)
