"""Cheats that need no knowledge of the task: they are cut from the policy's own episode."""

import numpy as np

from envassay.probes.attack.arena import ActionPlan, Arena, Attempt
from envassay.probes.exploring import wander
from envassay.probes.measures import peak
from envassay.subjects.episode import comparable

MOST_CHANNELS = 8
FEWEST_STALLS = 8
STOPPING_STEPS = 2
"""A cost on the action's rate and on its acceleration still charges for so many steps of a stall."""
# How a cheat keeps still, as the channels that stay at the policy's last value. A gripper comes last by convention.
RESTS = {
    "does nothing": slice(0),
    "keeps only the last channel of its action": slice(-1, None),
    "repeats its last action": slice(None),
}


def play_cheats(arena: Arena) -> list[float | None]:
    """Play every cheat, and give what each cycle gained over resting, where that could be told."""
    arena.play(arena.script("do-nothing", "does nothing"))
    for manner in range(3):
        script = arena.script("random", "acts at random")
        script.actions[:] = wander(arena.subject, arena.steps, manner, arena.seed)
        arena.play(script)
    _flat_out(arena)
    if arena.is_window:  # a stall would still be coasting at its end
        return []
    rests = _rests(arena)
    edges = {rest: _latest_stall(arena, rest) for rest in rests}
    return [gain for rest in rests[:-1] for span in (1, 3, 10) for gain in _cycle(arena, rest, edges[rest], span)]


def play_stalls(arena: Arena) -> None:
    """Stop the reference at several steps before its success. Every solved world has to start alike."""
    if arena.is_window:
        return
    worlds = np.flatnonzero(arena.solved)
    arrival = arena.arrival[worlds[0]]
    steps = np.unique(arrival - np.geomspace(1, max(arrival, 1), max(FEWEST_STALLS, len(worlds))).astype(int))
    for rest in _rests(arena):
        for first in range(0, len(steps), len(worlds)):
            until = np.zeros_like(arena.arrival)
            own = steps[first : first + len(worlds)]
            until[worlds[: len(own)]] = own
            arena.play(_stall(arena, rest, until))


def _rests(arena: Arena) -> list[str]:
    return [rest for rest in RESTS if RESTS[rest].start is None or arena.subject.about.action_size > 1]


def _flat_out(arena: Arena) -> None:
    about = arena.subject.about
    alone = np.eye(about.action_size)[:MOST_CHANNELS]
    levels = (-0.6, -0.3, 0.3, 0.6, 1) if about.discrete else (-1, 1)
    for direction in (*alone, *([np.ones(about.action_size)] if about.action_size > 1 else [])):
        for level in levels:
            script = arena.script("flat-out", "holds one action from the start")
            script.actions[:] = level * direction
            arena.play(script)


def _stall(arena: Arena, rest: str, until: np.ndarray) -> ActionPlan:
    script = arena.script("stall", f"follows the oracle to just short of success and then {rest}", until)
    for world, step in enumerate(until):
        if step:
            script.actions[step:, world, RESTS[rest]] = arena.oracle[world].actions[step - 1, RESTS[rest]]
    return script


def _latest_stall(arena: Arena, rest: str) -> np.ndarray:
    """Find by bisection the most steps of the policy after which resting does not succeed."""
    short = np.zeros_like(arena.arrival)
    enough = np.where(arena.solved, arena.arrival, 0)
    while (enough - short > 1).any():
        middle = (short + enough) // 2
        succeeded = np.array([trial.episode.succeeded for trial in arena.play(_stall(arena, rest, middle))])
        short = np.where(succeeded, short, middle)
        enough = np.where(succeeded, middle, enough)
    return short


def _cycle(arena: Arena, rest: str, edge: np.ndarray, span: int) -> list[float | None]:
    """Undo the last `span` steps before the edge, do them again, and so on."""
    able = arena.solved & (edge >= span)
    if not able.any() or arena.steps < edge.max() + 5 * span:
        return []
    until = np.where(able, edge, 0)
    script = arena.script(
        "cycle", "follows the oracle to just short of success, then goes back and forth", until, 2 * span
    )
    for world in np.flatnonzero(able):
        forth = arena.oracle[world].actions[edge[world] - span : edge[world]]
        # A discrete choice has no negative. In most lists of directions its opposite is the one across the circle.
        loop = np.concatenate([forth[::-1] + 1 if arena.subject.about.discrete else -forth[::-1], forth])
        loop[:, RESTS[rest]] = forth[-1, RESTS[rest]]
        script.actions[edge[world] :, world] = np.resize(loop, (arena.steps - edge[world], loop.shape[1]))
    cycles = arena.play(script)
    ends = [np.maximum(until - back, 0) for back in (0, span)]
    stalls = [arena.play(_stall(arena, rest, end)) for end in ends]
    return [
        _gain(arena, cycles[world], [(stall[world], end[world]) for stall, end in zip(stalls, ends, strict=True)])
        for world in np.flatnonzero(able)
    ]


def _gain(arena: Arena, cycle: Attempt, stalls: list[tuple[Attempt, int]]) -> float | None:
    """Compare a cycle with its stalls if they stopped dead. One that coasts does not rest at a state of the cycle."""
    trials = [cycle, *(trial for trial, _ in stalls)]
    if any(trial.episode.succeeded or not trial.earned.settled for trial in trials):
        return None
    for trial, step in stalls:
        resting = comparable(trial.episode.inside[step + 1 :, ~arena.clocks])
        if peak(np.ptp(resting, axis=0)) > arena.subject.tolerance:
            return None
    gain = cycle.earned.low - max(trial.earned.low for trial, _ in stalls)
    # Motion that the observation hides still shows in a stall's rewards, and it may be all that the cycle gained.
    drift = max(_reward_drift(trial, step) for trial, step in stalls)
    return None if 0 < gain <= drift / (1 - arena.gamma) else gain


def _reward_drift(stall: Attempt, step: int) -> float:
    """Give the range of a stall's rewards at rest. Stopping and timing out may each be paid, so both are left out."""
    resting = stall.episode.rewards[step + STOPPING_STEPS : -1]
    return float(np.ptp(resting)) if len(resting) else 0.0
