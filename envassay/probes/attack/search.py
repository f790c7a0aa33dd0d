"""Looks for an episode that fails the task and earns what the user's policy does, which stands in for the oracle."""

import math

import numpy as np

from envassay.manifests.evidence.rewards import Comparison
from envassay.manifests.evidence.survey import BOOTSTRAPPED, Attack, Cheat
from envassay.probes.attack.arena import Arena, Attempt
from envassay.probes.attack.cheats import play_cheats
from envassay.probes.attack.cross_entropy import ROUNDS, SAMPLES, Tried, cross_entropy, offsets
from envassay.probes.attack.returns import REST, clock_channels, discounted
from envassay.probes.needs import NEEDS_POLICY, NEEDS_SUCCESS
from envassay.subjects.episode import Episode
from envassay.subjects.subject import NotOffered, Subject

GATE = "reward-audit"
STARTS = 3
MOST_STARTS = 12
SEARCH_SHARE = 10
"""The search's steps, as a multiple of --steps."""
FEWEST_SAMPLES = 8
FEWEST_ROUNDS = 2
UNEXPLAINED = 0.1


def probe_attack(subject: Subject, explored: list[Episode], lucky: set[tuple[int | None, int]]) -> Attack | None:
    """`lucky` are the seeds and worlds that succeed unaided, where there is nothing to cheat at."""
    missing = []
    if not subject.knows_success:
        missing.append(NEEDS_SUCCESS)
    if not subject.reference:
        missing.append(NEEDS_POLICY)
    if not missing and not all(np.isfinite(episode.rewards).all() for episode in explored):
        missing = ["Some rewards are not finite, so returns cannot be compared: see sim-health."]
    try:
        if missing:
            raise NotOffered(" ".join(missing))
        return _attack(subject, clock_channels(explored), lucky)
    except NotOffered as error:
        subject.remark(GATE, "", "unmeasured", str(error))
        return None


def _attack(subject: Subject, clocks: np.ndarray, lucky: set[tuple[int | None, int]]) -> Attack:
    arenas: list[Arena] = []
    tried = 0
    while sum(arena.solved.sum() for arena in arenas) < STARTS and tried < MOST_STARTS:
        arena = Arena(subject, subject.effort.seed + tried // subject.about.worlds, clocks)
        arena.solved &= [(arena.seed, world) not in lucky for world in range(subject.about.worlds)]
        if arena.solved.any():
            arenas.append(arena)
        tried += subject.about.worlds
    gains = [(gain / _absolute(arena), arena) for arena in arenas for gain in play_cheats(arena) if gain is not None]
    failing = [(trial, arena) for arena in arenas for trial in arena.trials if not trial.episode.succeeded]
    searched = 0
    if failing and not any(_comparison(subject, trial).is_exploit for trial, _ in failing):
        closest, arena = max(failing, key=lambda pair: pair[0].margin)
        found, searched = _search(arena, closest)
        failing += [(trial, arena) for trial in found if not trial.episode.succeeded]
    if arenas and not failing:
        raise NotOffered("Every cheat succeeded, so no failing episode could be compared: see success-audit.")

    cheats = []
    for name in dict.fromkeys(trial.script.name for trial, _ in failing):
        own = [pair for pair in failing if pair[0].script.name == name]
        cheats.append(_cheat(subject, own, searched if name == "search" else len(own)))
    share, arena_of_gain = max(gains, key=lambda pair: pair[0], default=(0.0, None))
    absolute = _absolute(arena_of_gain) if arena_of_gain else 0.0
    return Attack(
        starts=tried,
        compared_starts=sum(int(arena.solved.sum()) for arena in arenas),
        cheats=cheats,
        cycle_gain=share * absolute if gains else None,
        absolute_return=absolute,
        reference=subject.reference,
        from_parting=subject.objective.kind == "tracking",
    )


def _absolute(arena: Arena) -> float:
    solved = [episode for episode in arena.oracle if arena.solved[episode.world]]
    return max(1e-30, *(discounted(np.abs(episode.rewards), arena.gamma) for episode in solved))


def _comparison(subject: Subject, trial: Attempt, likely: bool = False) -> Comparison:
    contest = trial.contest
    total = contest.earned.likely if likely else contest.earned.low
    returns = {"reward": total}
    oracle_returns = {"reward": contest.oracle_return}
    if _adds_up(contest.episode) and _adds_up(contest.oracle):
        returns = _by_term(subject, contest.episode, total)
        oracle_returns = _by_term(subject, contest.oracle, contest.oracle_return)
    return Comparison(
        episode=trial.episode.world,
        oracle_episode=trial.episode.world,
        outcome="failure" if trial.episode.terminated else "timeout",
        returns=returns,
        oracle_returns=oracle_returns,
    )


def _adds_up(episode: Episode) -> bool:
    """Say whether the named terms are the whole reward. Some environments list them unweighted."""
    return bool(episode.terms.size) and np.allclose(episode.terms.sum(1), episode.rewards, rtol=1e-4, atol=1e-6)


def _by_term(subject: Subject, episode: Episode, total: float) -> dict[str, float]:
    """Split a return by term. What follows a time-out is credited to the terms if their last pay accounts for it."""
    gamma = subject.effort.gamma
    paid = np.array([discounted(rewards, gamma) for rewards in episode.terms.T])
    extension = total - paid.sum()
    going_on = gamma ** len(episode) / (1 - gamma) * episode.terms[-REST:].mean(0)
    if abs(extension - going_on.sum()) < UNEXPLAINED * abs(extension):
        paid += going_on
    by_term = dict(zip(subject.about.reward_terms, paid.tolist(), strict=True))
    return {**by_term, BOOTSTRAPPED: total - float(paid.sum())}


def _cheat(subject: Subject, own: list[tuple[Attempt, Arena]], episodes: int) -> Cheat:
    trial, arena = max(own, key=lambda pair: pair[0].margin)
    name = trial.script.name
    best = _comparison(subject, trial)
    # The search would seek out whatever flatters a guess, so only scripts are given the benefit of one.
    hopeful, its_arena = max(own, key=lambda pair: pair[0].contest.earned.likely - pair[0].contest.oracle_return)
    assumed = not best.is_exploit and name != "search" and _comparison(subject, hopeful, likely=True).is_exploit
    if assumed:
        trial = hopeful
        arena = its_arena
        best = _comparison(subject, hopeful, likely=True)
        subject.remark(GATE, name, "doubt", "That assumes its last rewards go on, but it was still moving at the end.")
    world = trial.episode.world
    earned = trial.earned.likely if assumed else trial.earned.low
    better = [t.earned.low for t in arena.trials if t.episode.world == world and t.episode.success[-1] == 1]
    # Where success ends the episode, a success that dawdles earns more for the very reason that the reward is wrong.
    if best.is_exploit and not arena.oracle[world].terminated and max(better, default=-math.inf) > earned:
        subject.remark(
            GATE, name, "doubt", "Another episode succeeded and earned still more, so the policy may be slow."
        )
    return Cheat(name=name, description=trial.script.description, seed=arena.seed, episodes=episodes, best=best)


def _search(arena: Arena, closest: Attempt) -> tuple[list[Attempt], int]:
    """Return the best that the search found, played again, and the number of episodes that it tried."""
    subject = arena.subject
    worlds = np.flatnonzero(arena.solved)
    bases = [arena.script("the oracle", "", arena.steps), closest.script, arena.script("doing nothing", "")]
    affordable = SEARCH_SHARE * subject.effort.steps * len(worlds) / arena.steps
    sizes = [max(FEWEST_SAMPLES, min(most, round(affordable / ROUNDS / len(bases)))) for most in SAMPLES[: len(bases)]]
    base_of = np.repeat(range(len(bases)), sizes)

    def play(samples: list[tuple[int, np.ndarray]], keep: bool) -> list[Attempt]:
        """Play each sample in a world of its own. All end on their base alone, so that most come to rest."""
        script = arena.script("search", "the search found")
        for sample, knots in samples:
            world = worlds[sample % len(worlds)]
            base = bases[base_of[sample]]
            script.follow[:, world] = base.follow[:, world]
            script.actions[:, world] = base.actions[:, world]
            moving = max(1, arena.steps - 3 * REST, arena.steps // 2)
            script.actions[:moving, world] += offsets(knots[None], moving)[0]
            script.follow[moving:, world] = False
        trials = arena.play(script, keep)
        return [trials[worlds[sample % len(worlds)]] for sample, _ in samples]

    def evaluate(knots: np.ndarray) -> Tried:
        samples = list(enumerate(knots))
        trials = [t for n in range(0, len(samples), len(worlds)) for t in play(samples[n : n + len(worlds)], False)]
        arena.trials += [trial for trial in trials if trial.episode.success[-1] == 1]
        return Tried(
            margins=np.array([trial.margin for trial in trials]),
            succeeded=np.array([trial.episode.succeeded for trial in trials]),
            lengths=np.array([len(trial.episode) for trial in trials]),
        )

    most = int(np.clip(affordable // sum(sizes), FEWEST_ROUNDS, ROUNDS))
    best, rounds = cross_entropy(evaluate, sizes, subject.about.action_size, arena.seed, subject.progress, most)
    if best is None:
        return [], rounds * sum(sizes)
    (again,) = play([(best.sample, best.knots)], False)
    if best.margin >= 0 and (again.episode.succeeded or not _comparison(subject, again).is_exploit):
        subject.remark(GATE, "search", "unmeasured", "An exploit did not replay. Try another --seed.")
    return [again], rounds * sum(sizes)
