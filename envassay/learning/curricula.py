"""Curricula: each steers the contexts of new episodes, and counts what the environment then really held."""

import random
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from envassay.gates.variant_rule import rejection
from envassay.learning.checkpoints import Saved
from envassay.manifests.evidence.mutations import (
    CurriculumRun,
    Mutation,
    PhaseRun,
    PointVariant,
    VariantCheck,
    mutated,
    plan_mutation,
)
from envassay.manifests.inputs.strategies import Curriculum
from envassay.mdp import streams
from envassay.mdp.contexts import contexts_at, outside_held_out
from envassay.mdp.environment import Environment
from envassay.sim.backend import select

Validate = Callable[[Sequence[PointVariant]], Sequence[VariantCheck]]
SMOOTHING = 0.3
"""The weight of an episode in its variant's running score."""
STALENESS = 0.2
"""The share of replays that go by time since a variant was last played, so that an old estimate is renewed."""
EDITS_A_ROUND = 8
EDIT_SIZE = 0.2


class Uniform:
    """No curriculum, and the base of the others."""

    may_stop = True
    kept: tuple[str, ...] = ("episodes",)
    """The attributes that a checkpoint holds."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.episodes = torch.zeros((), dtype=torch.long, device=env.device)

    def started(self, worlds: Tensor) -> None:
        """These worlds have just been reset to the home pose."""
        self.episodes += worlds.sum()

    def ended(self, worlds: Tensor, context: Tensor, score: Tensor) -> None:
        """`score` is γ to the power of a successful episode's length, and 0 for any other."""

    def advance(self, steps: int) -> None:
        """Called after each update."""

    def record(self) -> CurriculumRun:
        return CurriculumRun(episodes=int(self.episodes))

    def save(self) -> Saved:
        return {name: getattr(self, name) for name in self.kept}

    def restore(self, saved: Saved) -> None:
        """Take up a checkpoint's state. The caller then calls `advance`."""
        for name in self.kept:
            setattr(self, name, saved[name])


class Static(Uniform):
    kept = ("episodes", "counts", "reached")

    def __init__(self, env: Environment, settings: Curriculum, grasp_starts: float) -> None:
        super().__init__(env)
        schedule = settings.schedule
        self.ends = list(accumulate(phase.steps for phase in schedule))
        self.widths = [*(phase.width for phase in schedule), 1.0]
        self.shares = [*(grasp_starts if p.grasp_starts is None else p.grasp_starts for p in schedule), grasp_starts]
        self.counts, self.reached = torch.zeros(2, len(self.widths), device=env.device)
        env.resets.steer = self.steer
        self.advance(0)

    def steer(self, context: Tensor, keys: Tensor) -> Tensor:
        return outside_held_out((0.5 + (context - 0.5) * self.widths[self.phase]) * self.env.resets.contexts.varied)

    def started(self, worlds: Tensor) -> None:
        super().started(worlds)
        distance = (self.env.context - 0.5).abs() * self.env.resets.contexts.varied * worlds[:, None]
        self.counts[self.phase] += worlds.sum()
        self.reached[self.phase] = self.reached[self.phase].maximum(2 * distance.max())

    def advance(self, steps: int) -> None:
        self.phase = bisect_right(self.ends, steps)
        resets = self.env.resets
        self.may_stop = bool(self.counts[-1] > 0)
        if resets.starts:
            resets.starts = resets.starts._replace(share=self.shares[self.phase])

    def record(self) -> CurriculumRun:
        runs = zip(self.counts.tolist(), self.reached.tolist(), strict=True)
        return CurriculumRun(episodes=int(self.episodes), phases=[PhaseRun(episodes=n, width=w) for n, w in runs])


class Replay(Uniform):
    """Prioritised replay. A variant's regret is the oracle's score on it less the policy's running score."""

    kept: tuple[str, ...] = ("episodes", "score", "plays", "waited")

    def __init__(self, env: Environment, settings: Curriculum, pool: Sequence[VariantCheck]) -> None:
        super().__init__(env)
        self.settings = settings
        self.variants = list[PointVariant]()
        self.contexts = torch.zeros(0, len(env.layout.scene.axes), device=env.device)
        self.best, self.score, self.plays, self.waited = torch.zeros(4, 0, device=env.device)
        self.admit(pool)
        env.resets.steer = self.steer if self.variants else None

    def admit(self, checks: Sequence[VariantCheck]) -> None:
        known = {variant.checksum for variant in self.variants}
        accepted = [check for check in checks if rejection(check) is None and check.variant.checksum not in known]
        if not accepted:
            return
        self.variants += [check.variant for check in accepted]
        added = contexts_at(self.env.layout.scene.axes, [check.variant.values for check in accepted])
        self.contexts = torch.cat([self.contexts, added.to(self.env.device)])
        best = self.best.new_tensor([self.env.constants.gamma**check.steps for check in accepted])
        self.best = torch.cat([self.best, best])
        self.score, self.plays, self.waited = (torch.cat([v, 0 * best]) for v in (self.score, self.plays, self.waited))
        self.prioritise()

    @property
    def regrets(self) -> Tensor:
        return (self.best - self.score).clamp_min(0)

    def prioritise(self) -> None:
        ranks = self.regrets.argsort(descending=True, stable=True).argsort() + 1
        by_rank = 1 / ranks
        by_age = self.waited + 1
        self.cumulative = torch.lerp(by_rank / by_rank.sum(), by_age / by_age.sum(), STALENESS).cumsum(0)

    def steer(self, context: Tensor, keys: Tensor) -> Tensor:
        chance, which = streams.uniform(streams.derive(keys, streams.CURRICULUM), 2).T
        chosen = torch.searchsorted(self.cumulative, which.contiguous()).clamp_max(len(self.variants) - 1)
        return select(chance < self.settings.replay_share, self.contexts[chosen], context)

    def ended(self, worlds: Tensor, context: Tensor, score: Tensor) -> None:
        played = ((context[:, None] == self.contexts).all(-1) & worlds[:, None]).float()
        plays = played.sum(0)
        weight = torch.where(self.plays > 0, 1 - (1 - SMOOTHING) ** plays, plays.clamp_max(1))
        self.score = torch.lerp(self.score, score @ played / plays.clamp_min(1), weight)
        self.plays = self.plays + plays
        self.waited = (self.waited + 1) * (plays == 0)

    def advance(self, steps: int) -> None:
        self.prioritise()

    def record(self) -> CurriculumRun:
        checksums = [variant.checksum for variant in self.variants]
        plays, regrets = (dict(zip(checksums, v.tolist(), strict=True)) for v in (self.plays, self.regrets))
        return CurriculumRun(episodes=int(self.episodes), plays=plays, regrets=regrets)


class Editing(Replay):
    """In the manner of ACCEL: small edits of the variants with the most regret join the pool if they validate."""

    kept = (*Replay.kept, "last")

    def __init__(
        self, env: Environment, settings: Curriculum, pool: Sequence[VariantCheck], validate: Validate, seed: int
    ) -> None:
        super().__init__(env, settings, pool)
        self.validate = validate
        self.random = random.Random(seed)
        self.edits = list[Mutation]()
        self.rounds = list[int]()
        """How many edits there were after each round."""
        self.last = 0

    def advance(self, steps: int) -> None:
        super().advance(steps)
        room = min(EDITS_A_ROUND, self.settings.edits - len(self.edits), int((self.plays > 0).sum()))
        if steps - self.last < self.settings.edit_every or not room:
            return
        self.last = steps
        model = self.env.layout.scene.mjcf
        parents = torch.where(self.plays > 0, self.regrets, -1).topk(room).indices.tolist()
        plans = [
            plan_mutation(f"edit-{number}", self.variants[parent], self._changes(parent))
            for number, parent in enumerate(parents, len(self.edits) + 1)
        ]
        checks = self.validate([mutated(self.variants[p], plan, model) for p, plan in zip(parents, plans, strict=True)])
        self.edits += [Mutation(plan=plan, check=check) for plan, check in zip(plans, checks, strict=True)]
        self.rounds.append(len(self.edits))
        self.admit(checks)

    def _changes(self, parent: int) -> dict[str, float]:
        """Move two axes a little, and reflect them at the ends of their ranges."""
        axes = self.env.layout.scene.axes
        context = self.contexts[parent].cpu().clone()
        for column in self.random.sample([column for column, axis in enumerate(axes) if axis.varies], 2):
            context[column] = 1 - abs(1 - abs(float(context[column]) + self.random.gauss(0, EDIT_SIZE)) % 2)
        shares = outside_held_out(context[None])[0].tolist()
        before = self.contexts[parent].tolist()
        return {axis.name: axis.value(new) for axis, new, old in zip(axes, shares, before, strict=True) if new != old}

    def record(self) -> CurriculumRun:
        return super().record().model_copy(update={"edits": tuple(self.edits)})

    def save(self) -> Saved:
        edits = [edit.model_dump_json() for edit in self.edits]
        return super().save() | {"edits": edits, "rounds": self.rounds, "random": self.random.getstate()}

    def restore(self, saved: Saved) -> None:
        self.edits = [Mutation.model_validate_json(edit) for edit in saved["edits"]]
        self.rounds = saved["rounds"]
        for start, end in pairwise([0, *self.rounds]):
            self.admit([edit.check for edit in self.edits[start:end]])
        self.random.setstate(saved["random"])
        super().restore(saved)


def start_curriculum(
    env: Environment,
    settings: Curriculum,
    grasp_starts: float,
    pool: Sequence[VariantCheck],
    validate: Validate,
    seed: int,
) -> Uniform:
    if settings.tier == "static":
        return Static(env, settings, grasp_starts)
    if settings.tier == "editing":
        return Editing(env, settings, pool, validate, seed)
    return Replay(env, settings, pool) if settings.tier == "replay" else Uniform(env)
