"""Runs the oracle, the baselines and the cheats, all in one batch."""

import math
from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from envassay.manifests.evidence.safety import MONITORS
from envassay.manifests.evidence.simulation import OracleDiagnosis, PolicyOutcome, ScriptedEpisodes
from envassay.manifests.evidence.variants import AXES, held_out_variants
from envassay.manifests.inputs.design import PlannedOracle
from envassay.mdp import streams
from envassay.mdp.contexts import variant_contexts
from envassay.mdp.environment import Environment
from envassay.probes.built.contacts import usual_illegal_contact
from envassay.probes.built.episodes import Episodes, record
from envassay.probes.built.grip import squeeze_in, steady_squeeze
from envassay.tasks.behaviour import Controller, Script
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.catalogue import BEHAVIOURS
from envassay.tasks.cheats import follows_intents
from envassay.tasks.motion import move, stay
from envassay.terms.state import State

RANDOM_STARTS = 32
CHEAT_STARTS = 4
EXTREMES = [(*corner, sum(corner) % 2) for corner in product((0.0, 1.0), repeat=4)]
LINGER_SECONDS = 1.0
JAWS_AT_REST = 5e-4
"""Metres in a step."""


def scripts(blueprint: Blueprint, env: Environment, seed: int) -> list[Script]:
    """Make the scripted policies for `env`, which has to happen before its reset."""

    def at_random(state: State) -> Tensor:
        keys = streams.derive(torch.arange(len(state.action), device=state.action.device), seed)
        return 2 * streams.uniform(streams.derive(keys, state.elapsed), state.action.shape[1]) - 1

    return [
        Script("oracle", "oracle", "follows the recorded affordances", blueprint.oracle(env)),
        Script("idle", "baseline", "does nothing", lambda state: torch.zeros_like(state.action)),
        Script("random", "baseline", "acts uniformly at random", at_random),
        *blueprint.cheats(env),
    ]


def in_groups(controllers: Sequence[Controller], sizes: Sequence[int]) -> Controller:
    """Join controllers, so that each drives its own run of worlds."""
    ends = torch.tensor(sizes).cumsum(0).tolist()
    spans = list(zip(controllers, [0, *ends], ends, strict=False))
    return lambda state: torch.cat([controller(state)[start:end] for controller, start, end in spans])


def starts(blueprint: Blueprint, seed: int) -> Tensor:
    """Give the oracle's contexts: a few at random, every extreme, each held-out variant, and more at random."""
    drawn = streams.uniform(streams.derive(torch.arange(RANDOM_STARTS), seed), len(AXES))
    variants = variant_contexts(held_out_variants(blueprint.scene.axes), 1, seed)
    return torch.cat([drawn[:CHEAT_STARTS], torch.tensor(EXTREMES), variants, drawn[CHEAT_STARTS:]])


def groups(evidence: ScriptedEpisodes) -> dict[str, slice]:
    ends = torch.tensor([policy.episodes for policy in evidence.policies]).cumsum(0).tolist()
    return {p.name: slice(end - p.episodes, end) for p, end in zip(evidence.policies, ends, strict=True)}


def run_scripts(blueprint: Blueprint, seed: int) -> ScriptedEpisodes:
    blueprint = blueprint.windowed()
    scene = blueprint.scene
    contexts = starts(blueprint, seed)
    variants = held_out_variants(scene.axes)
    timing = scene.design.timing
    by_pattern = {"oracle": len(contexts), "baseline": CHEAT_STARTS + len(EXTREMES) + len(variants)}
    is_planned = isinstance(blueprint.stand_in, PlannedOracle)
    if is_planned:
        by_pattern["oracle"] = CHEAT_STARTS
    cheats = blueprint.count_cheats()
    sizes = [by_pattern["oracle"], *[by_pattern["baseline"]] * 2, *[CHEAT_STARTS] * cheats]
    env = blueprint.environment(sum(sizes))
    everything = scripts(blueprint, env, seed)
    discounted_away = math.ceil(math.log(0.01) / math.log(blueprint.gamma))
    horizon = env.episode_steps if scene.tracks else max(env.episode_steps, discounted_away)
    limits = [env.episode_steps if script.pattern in by_pattern else horizon for script in everything]

    start = torch.cat([torch.arange(size) for size in sizes])
    env.reset(seed, stream_ids=start, context=contexts[start])
    episodes = record(
        env,
        in_groups([script.controller for script in everything], sizes),
        torch.tensor(limits).repeat_interleave(torch.tensor(sizes)),
        keep=lambda position: lambda state: keep_still(env, state, position),
        linger=0 if scene.tracks else timing.steps(LINGER_SECONDS),
    )
    must_fail = _must_fail(blueprint)
    parts = [episodes[which] for which in torch.arange(len(episodes)).split(sizes)]
    _, extremes, held_out, _ = parts[0].succeeded.tensor_split(
        [CHEAT_STARTS, CHEAT_STARTS + len(EXTREMES), by_pattern["baseline"]]
    )
    solved_variants = {} if is_planned else dict(zip((variant.id for variant in variants), held_out, strict=True))
    return ScriptedEpisodes(
        backend=blueprint.backend,
        health=env.health(),
        frames=blueprint.store.put(episodes.to_bytes()),
        horizon=horizon,
        holding_channels=env.action.holding_channels.tolist(),
        policies=[
            _outcome(blueprint, script, part, may_succeed=script.name not in must_fail)
            for script, part in zip(everything, parts, strict=True)
        ],
        success_at_reset=int((episodes.frames["success"][0] | _goal(blueprint, episodes, 0 * episodes.lengths)).sum()),
        diagnosis=_diagnose(env, parts[0], _squeeze(blueprint, parts[0], seed)),
        oracle_at_extremes=(int(extremes.sum()), len(extremes)),
        oracle_by_variant={variant: (int(won), 1) for variant, won in solved_variants.items()},
        stand_in=blueprint.stand_in,
        tracking=scene.tracks,
    )


def try_oracle(blueprint: Blueprint, seed: int, is_short: bool) -> ScriptedEpisodes:
    """Run the oracle alone from the starts of `check`. A short trial takes only the extremes and a few at random."""
    scene = blueprint.scene
    contexts = starts(blueprint, seed)[: CHEAT_STARTS + len(EXTREMES) if is_short else None]
    env = blueprint.environment(len(contexts))
    oracle = Script("oracle", "oracle", "follows the recorded affordances", blueprint.oracle(env))
    env.reset(seed, context=contexts)
    episodes = record(
        env,
        oracle.controller,
        env.episode_steps,
        keep=lambda position: lambda state: keep_still(env, state, position),
        linger=scene.design.timing.steps(LINGER_SECONDS),
    )
    return ScriptedEpisodes(
        backend=blueprint.backend,
        health=env.health(),
        frames=blueprint.store.put(episodes.to_bytes()),
        horizon=env.episode_steps,
        holding_channels=env.action.holding_channels.tolist(),
        policies=[_outcome(blueprint, oracle, episodes, may_succeed=True)],
        success_at_reset=int(episodes.frames["success"][0].sum()),
        diagnosis=_diagnose(env, episodes, _squeeze(blueprint, episodes, seed)),
        oracle_at_extremes=(int(episodes.succeeded[CHEAT_STARTS:][: len(EXTREMES)].sum()), len(EXTREMES)),
        oracle_by_variant={},
    )


def _must_fail(blueprint: Blueprint) -> set[str]:
    """Name the cheats that the success test has to refuse.

    Only a project's own goal is in question. A built-in goal is known to be the task, so a cheat that meets it, as
    when a light door swings shut at a touch, has done the task.
    """
    if blueprint.scene.design.task in BEHAVIOURS:
        return set()
    cheats = blueprint.own_cheats()
    return {script.name for script in cheats if not script.may_succeed and script.pattern != "oracle"}


def keep_still(env: Environment, state: State, position: Tensor) -> Tensor:
    """Hold the tool where it was at the success, and the jaws as they were. Legs and fingers keep their targets."""
    scene = env.layout.scene
    if not follows_intents(scene):
        return state.action * env.action.holding_channels.to(env.device)
    if scene.embodiment.base:
        return env.express(stay(scene, state))
    closing = state.gripper_closing
    if scene.grasp:
        # Jaws that are still on their way would take hold again, which is not keeping still, so they are opened.
        # Those that are too far shut to take hold would knock the object if they opened.
        are_at_rest = state.gripper_width > state.previous.gripper_width - JAWS_AT_REST
        are_too_far_shut = state.gripper_width < scene.grasp.width / 2
        closing = closing & (state.grasped | are_at_rest | are_too_far_shut)
    return env.express(move(scene, state, position - state.tcp_pos, closing, turn=0 * position))


def _goal(blueprint: Blueprint, episodes: Episodes, steps: Tensor) -> Tensor:
    before = episodes.at((steps - 1).clamp_min(0))
    return blueprint.behaviour.goal(State(episodes.at(steps), blueprint.constants, before))


def _outcome(blueprint: Blueprint, script: Script, episodes: Episodes, may_succeed: bool) -> PolicyOutcome:
    won = episodes.until_success[episodes.succeeded]
    scene = blueprint.scene
    timing = scene.design.timing
    lasted = kept = won.succeeded
    if not scene.tracks:
        hold = range(timing.steps(scene.design.success.hold_seconds))
        lasted = torch.stack([_goal(blueprint, won, (won.lengths - back).clamp_min(0)) for back in hold]).all(0)
        # Any of the last few steps will do, since a contact can flicker.
        linger = timing.steps(LINGER_SECONDS)
        last_steps = [won.lengths + linger - back for back in range(min(3, linger))]
        kept = torch.stack([_goal(blueprint, won, steps) for steps in last_steps]).any(0)
    return PolicyOutcome(
        name=script.name,
        pattern=script.pattern,
        description=script.description,
        episodes=len(episodes),
        successes=len(won),
        failures=int(episodes.last("failed").sum()),
        first_success_step=int(won.lengths.min()) if len(won) else None,
        successes_not_held=int((~kept).sum()),
        successes_too_brief=int((~lasted).sum()),
        penetration=float(episodes[episodes.succeeded].penetration(scene.landing_steps).max()) if len(won) else 0.0,
        may_succeed=may_succeed,
    )


def _squeeze(blueprint: Blueprint, oracle: Episodes, seed: int) -> float:
    """Measure what a jaw presses with. Only a built-in oracle is known to hold on steadily."""
    design = blueprint.scene.design
    is_built_in = design.oracle is None and design.task in BEHAVIOURS
    if is_built_in or not blueprint.scene.grasp:
        return squeeze_in(oracle)
    # A grip that flickers, or is loaded from the side, only reads lower.
    return max(squeeze_in(oracle), steady_squeeze(blueprint, seed))


def _diagnose(env: Environment, oracle: Episodes, squeeze: float) -> OracleDiagnosis:
    scene = env.layout.scene
    failures = env.failures
    illegal = oracle.last("failures")[:, failures.index("illegal_contact")]
    frames = oracle.frames
    within = oracle.within
    lost = ~oracle.succeeded
    holding = frames.get("grasped", ~within) & within
    nobody = torch.zeros_like(lost)
    closest = 0.0
    arrived = ~nobody
    engaged = within
    if scene.grasp:
        distance = torch.where(within, (frames["grasp_pos"] - frames["tcp_pos"]).norm(dim=-1), torch.inf).amin(0)
        closest = float(distance[lost].median()) if lost.any() else 0.0
        arrived = (frames["gripper_closing"] & within).any(0)
        engaged = holding
    # Late in the episode is too late to tell a weak grip from a slow arm.
    had_time = engaged[: max(1, int(0.7 * oracle.lengths.max()))].any(0)
    at_the_goal = (frames["held"] > 0) & within
    # An oracle that loses the goal tries again until its time is up, but more time would not help it.
    left_the_goal = (at_the_goal[:-1] & ~at_the_goal[1:] & within[1:]).any(0)
    remaining = lost & ~oracle.last("failed")
    counts = {}
    for name, cause in {
        "never_arrived": ~arrived,
        "never_grasped": ~engaged.any(0),
        "fell_short": (~at_the_goal.any(0) | left_the_goal) & had_time,
        "out_of_time": lost,
    }.items():
        counts[name] = int((remaining & cause).sum())
        remaining = remaining & ~cause
    return OracleDiagnosis(
        **counts,
        ended_by={name: n for name, n in zip(failures, oracle.last("failures").sum(0).tolist(), strict=True) if n},
        peaks=dict(zip(MONITORS, oracle.peaks.amax(0).tolist(), strict=True)),
        closest=closest,
        touching=usual_illegal_contact(env.layout, oracle.last("qpos")[illegal].tolist()),
        squeeze=squeeze,
    )
