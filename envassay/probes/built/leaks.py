"""Finds privileged state that reaches the policy by any way: a global, a class attribute, a delay or the command.

The same episodes are played back with one privileged quantity falsified for every term, and each time with the
project's code loaded afresh. The physics stays as it was recorded, so an estimator that works from what a robot can
sense gives the same answers, and only a term that is handed the quantity changes. False values stay inside the
quantity's own range, which is all that a critic or a reward has to cope with.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.manifests.evidence.variants import AXES
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.distribution import named
from envassay.mdp.environment import Environment, Task
from envassay.probes.built.batches import largest
from envassay.probes.built.episodes import Episodes, record
from envassay.probes.built.playback import Playback, PlaybackStep
from envassay.probes.built.scripted import EXTREMES, in_groups, scripts
from envassay.tasks.blueprint import Blueprint
from envassay.terms.state import FIELDS, Frame, State

AXIS_OF = {"object_mass": "mass", "object_friction": "friction"}
BASELINES = 2
"""Idling and random actions."""
MOST_CHANNELS = 256
"""Of one term. An image is averaged down to as many."""


class Trace(NamedTuple):
    values: dict[str, Tensor]
    """(steps, worlds, channels), by the request's field for each policy term and each action term of its own."""
    running: Tensor


@dataclass(frozen=True)
class _Misjudged:
    """The task with its goal inverted, which falsifies `held`. The count stops short of a success."""

    task: Task

    def goal(self, state: State) -> Tensor:
        return ~self.task.goal(state).bool() & (state.previous.held < state.constants.hold_steps - 1)

    def progress(self, state: State) -> Tensor:
        return self.task.progress(state)


def probe_leaks(
    blueprint: Blueprint, new_environment: Callable[[int], Environment], seed: int
) -> dict[str, dict[str, float]]:
    """Measure how far each term moves when only a privileged quantity does, as a share of the term's largest value."""
    episodes = _recorded(blueprint, seed)

    def play(falsified: str | None) -> Trace:
        return _trace(new_environment(len(episodes)), episodes, falsified, seed)

    truth = play(None)
    return {name: _changes(truth, play(name)) for name, field in FIELDS.items() if field.privileged}


def could_leak(env: Environment) -> bool:
    """Say whether the project's own code has a hand in the policy's input or in what its actions do."""
    assert env.observations
    policy = [term for (group, _), term in env.observations.terms.items() if group == "policy"]
    names = [term.declared.term for term in (*policy, *env.action.custom.values(), env.commands.term)]
    return any(":" in name for name in (*names, env.layout.scene.design.task))


def _recorded(blueprint: Blueprint, seed: int) -> Episodes:
    """Record the oracle at every extreme of the ranges, and each baseline and cheat once."""
    blueprint = blueprint.windowed()
    others = BASELINES + blueprint.count_cheats()
    contexts = torch.cat([torch.tensor(EXTREMES), torch.full((others, len(AXES)), 0.5)])
    env = blueprint.environment(len(contexts))
    controllers = [script.controller for script in scripts(blueprint, env, seed)]
    env.reset(seed, context=contexts)
    return record(env, in_groups(controllers, [len(EXTREMES), *[1] * others]), env.episode_steps)


def _trace(env: Environment, episodes: Episodes, falsified: str | None, seed: int) -> Trace:
    def edit(frames: Frame) -> Frame:
        if falsified not in AXIS_OF or falsified not in frames:
            return frames
        return frames | {falsified: _shifted(frames[falsified], named(env.layout.scene.axes, AXIS_OF[falsified]))}

    if falsified == "held":
        env.task = _Misjudged(env.task)
    # A term that draws its own noise then draws the same in each playback.
    torch.manual_seed(seed)
    values: dict[str, list[Tensor]] = defaultdict(list)
    running = []
    for decision in Playback(env, episodes, edit).decisions(seed):
        running.append(decision.running)
        for field, channels in _by_term(env, decision).items():
            width = min(channels.shape[1], MOST_CHANNELS)
            values[field].append(torch.nn.functional.adaptive_avg_pool1d(channels.nan_to_num(0, 0, 0), width))
    return Trace({field: torch.stack(steps) for field, steps in values.items()}, torch.stack(running))


def _shifted(values: Tensor, axis: Axis | None) -> Tensor:
    """Move each value round the axis by half its range, so that both ends and the middle change."""
    if axis is None or not axis.varies:
        return 1.1 * values
    return axis.range[0] + (values - axis.range[0] + axis.width / 2) % axis.width


def _by_term(env: Environment, decision: PlaybackStep) -> dict[str, Tensor]:
    assert env.observations
    terms = env.observations.terms
    sizes = {terms[key].field: size for key, size in env.observations.sizes.items() if key[0] == "policy"}
    parts = dict(zip(sizes, decision.observation["policy"].split(list(sizes.values()), -1), strict=True))
    for name, term in env.action.custom.items():
        parts[term.field] = decision.controls[:, -1, env.action.columns[name]]
    return {field: channels for field, channels in parts.items() if channels.numel()}


def _changes(truth: Trace, falsified: Trace) -> dict[str, float]:
    """Compare only while both episodes go on, since a termination may rightly depend on privileged state."""
    running = truth.running & falsified.running
    changes = {}
    for field, values in truth.values.items():
        true = values[running]
        other = falsified.values[field][running]
        gap = largest(other - true)
        changes[field] = gap / max(largest(true), largest(other)) if gap else 0.0
    return changes
