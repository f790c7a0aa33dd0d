"""Measures how well each axis can be told from one episode of a policy's own noisy observations and actions.

The actor is a clone of the oracle that sees only the policy's channels. The oracle itself reads the true state, and
its actions would give away what no sensor shows.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from envassay.learning.training import Setup, train
from envassay.manifests.evidence.policy_audits import AxisAudit, Identifiability, handling_of
from envassay.manifests.inputs.design import ObservationDesign
from envassay.manifests.inputs.strategies import Training
from envassay.mdp import streams
from envassay.mdp.policy import Policy
from envassay.probes.built.episodes import record
from envassay.stats.stepwise import held_out_errors
from envassay.tasks.blueprint import Blueprint
from envassay.terms.state import State

EPISODES = 384
FITTED = 256
CLONING = Training(strategy="imitation:behavior_cloning", steps=25_000, stop_at=0.8, grasp_starts=0)
MOST_CHANNELS = 16
"""Of one term. An image is averaged down to as many."""
CURVED_FEATURES = 128


def audit_identifiability(blueprint: Blueprint, observations: ObservationDesign, seed: int) -> Identifiability:
    clone = train(Setup(blueprint, CLONING, observations=observations), seed).policy
    terms = blueprint.observations(observations)
    scene = blueprint.scene
    env = blueprint.environment(EPISODES, None, terms)
    # Independent, so that no axis is inferred from another through the prior.
    contexts = streams.uniform(streams.derive(torch.arange(EPISODES), seed), len(scene.axes))
    env.reset(seed, context=contexts)
    policy = Policy(clone, env.device)
    seen = list[Tensor]()

    def act(state: State) -> Tensor:
        seen.append(env.observe()["policy"])
        return policy(seen[-1], state.elapsed == 0)

    episodes = record(env, act, env.episode_steps)
    sizes = {name: size for (group, name), size in terms.sizes.items() if group == "policy"}
    channels = dict(zip(sizes, torch.stack(seen).cpu().double().split(list(sizes.values()), -1), strict=True))
    parts = list(_features(channels, episodes.frames["action"][1:].double(), episodes.lengths))
    features = torch.cat([values for _, values in parts], -1).nan_to_num(0, 0, 0).numpy()
    sources = [names for names, values in parts for _ in range(values.shape[1])]

    truths = {axis.name: contexts[:, column].double().numpy() for column, axis in enumerate(scene.axes) if axis.varies}
    fits = {name: held_out_errors(features, truth, FITTED) for name, truth in truths.items()}
    axes = []
    order = np.random.default_rng(seed).permutation(EPISODES)
    for name, (errors, chosen) in fits.items():
        unexplained = _unexplained(errors, truths[name])
        shuffled = truths[name][order]
        axes.append(
            AxisAudit(
                name=name,
                unexplained=unexplained,
                unexplained_shuffled=_unexplained(held_out_errors(features, shuffled, FITTED)[0], shuffled),
                channels=list(dict.fromkeys(source for column in chosen for source in sources[column])),
                error_correlations={n: float(np.corrcoef(errors, e)[0, 1]) for n, (e, _) in fits.items() if n != name},
                handling=handling_of(name, unexplained),
            )
        )
    return Identifiability(requested="adaptive", episodes=EPISODES, successes=int(episodes.succeeded.sum()), axes=axes)


def _unexplained(errors: np.ndarray, truth: np.ndarray) -> float:
    return float(np.square(errors).mean() / truth[FITTED:].var())


def _features(channels: dict[str, Tensor], actions: Tensor, lengths: Tensor) -> Iterator[tuple[list[str], Tensor]]:
    """Of (steps, episodes, channels): means over parts of the episode, and how each channel answers each action."""
    step = torch.arange(len(actions))[:, None]
    within = step < lengths
    parts = [*((4 * step // lengths == quarter) for quarter in range(4)), step < 1, within & (step >= lengths - 5)]
    weights = torch.stack([part.expand_as(within) / part.sum(0).clamp_min(1) for part in parts]).double()
    yield ["action"], torch.einsum("pse,sec->epc", weights, actions).flatten(1)
    pooled = {
        n: torch.nn.functional.adaptive_avg_pool1d(v, min(v.shape[-1], MOST_CHANNELS)) for n, v in channels.items()
    }
    for name, values in pooled.items():
        others = [other for other_name, other in pooled.items() if other_name != name]
        surprise = _unforeseen(values, torch.cat([*others, actions.roll(1, 0) * (step > 0)[..., None]], -1), within)
        yield [name], torch.einsum("pse,sec->epc", weights, surprise).flatten(1)
        changes = values.diff(dim=0) * within[1:, :, None]
        means = torch.einsum("pse,sec->epc", weights, values * within[..., None]).flatten(1)
        yield [name], torch.cat([means, changes.abs().sum(0) / lengths[:, None], changes.abs().amax(0)], -1)
        effort = (actions * within[..., None]).square().sum(0).clamp_min(1e-6)
        for lag in range(min(3, len(changes))):
            answers = torch.einsum("sec,sea->eca", changes[lag:], actions[: len(changes) - lag]) / effort[:, None]
            yield [name, "action"], answers.flatten(1)


def _unforeseen(values: Tensor, others: Tensor, within: Tensor) -> Tensor:
    """What is left of a term after a ridge regression on the rest, such as an effort that pose and motion leave."""
    scaled = (others - others[within].mean(0)) / others[within].std(0).clamp_min(1e-9)
    earlier = [torch.cat([scaled[:1].expand(lag, -1, -1), scaled])[: len(scaled)] for lag in (1, 2)]
    random = torch.Generator().manual_seed(0)
    mixing = torch.randn(scaled.shape[-1] + 1, CURVED_FEATURES, generator=random, dtype=torch.float64)
    curved = (scaled @ mixing[1:] / scaled.shape[-1] ** 0.5 + mixing[0]).tanh()
    inputs = torch.cat([scaled, *earlier, curved, torch.ones_like(scaled[..., :1])], -1)
    rows = inputs[within]
    weights = torch.linalg.solve(rows.T @ rows + 1e-2 * torch.eye(rows.shape[1]), rows.T @ values[within])
    return (values - inputs @ weights) * within[..., None]
