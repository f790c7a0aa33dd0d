"""Reads back whatever differs between resets: the first observation, and with MuJoCo its state and parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from envassay.gates.episode_integrity import DIFFERENT
from envassay.gates.randomisation_realised import ROUNDING
from envassay.manifests.evidence.simulation import Effect
from envassay.manifests.evidence.survey import Randomness, Varied
from envassay.probes.exploring import wander
from envassay.probes.measures import kolmogorov, peak
from envassay.probes.needs import needs_physics
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.external.bridge.readings import SLIDE
from envassay.subjects.subject import Subject

GATE = "randomisation-realised"
STATE = {"qpos": 0, "qvel": 0, "mocap_pos": 1}
"""The step at which each field is read. A mocap target that the first step overwrites is no part of the start."""


@dataclass(frozen=True)
class ResetRun:
    """One seeded reset and then unseeded ones, as in training, with a few steps after each."""

    episodes: list[list[Episode]]
    """By reset and world."""
    fields: dict[str, np.ndarray]
    """What MuJoCo held at each reset, as (resets, worlds, ...)."""

    def observed(self, step: int) -> np.ndarray:
        """Give one step's observations as (resets, worlds, channels). A shorter episode gives its last."""
        return np.array([[e.observations[min(step, len(e))] for e in row] for row in self.episodes])

    def starts(self, like: dict[str, np.ndarray]) -> np.ndarray:
        """Join the first observation and these fields, with zeros for one whose shape a reset has changed."""
        first = self.observed(0)
        shapes = {name: (*first.shape[:2], *values.shape[2:]) for name, values in like.items()}
        held = [self.fields[n] if np.shape(self.fields.get(n, ())) == s else np.zeros(s) for n, s in shapes.items()]
        return comparable(np.concatenate([first, *(each.reshape(*first.shape[:2], -1) for each in held)], -1))


def run_resets(subject: Subject, seed: int, count: int, instance: int = 0) -> ResetRun:
    """Reset many times in a row, with a few steps after each.

    An idle step shows what of a start persists, and the moving ones leave something for the next reset to clear.
    """
    actions = np.concatenate([subject.idle(1), np.repeat(wander(subject, 1, 1, 0), 2, axis=0)])
    read = ["state", "parameters"]
    episodes = [subject.play(actions, None if number else seed, instance, read=read) for number in range(count)]
    held = [[_held_at_start(episode) for episode in row] for row in episodes]
    steady = [name for name in held[0][0] if len({each[name].shape for row in held for each in row}) == 1]
    return ResetRun(episodes, {name: np.array([[each[name] for each in row] for row in held]) for name in steady})


def _held_at_start(episode: Episode) -> dict[str, np.ndarray]:
    physics = episode.physics
    return episode.parameters | {name: physics[name][step] for name, step in STATE.items() if name in physics}


def probe_randomness(subject: Subject, run: ResetRun, other_seed: ResetRun, starts: list[Episode]) -> Randomness:
    own = dict(_columns(subject, run))
    others = dict(_columns(subject, other_seed))
    varied = [_varied(name, values, others.get(name)) for name, values in own.items()]
    frozen = _frozen(subject, run, other_seed)
    if frozen and subject.about.worlds > 1:
        subject.remark(GATE, "frozen-across-resets", "doubt", "In a batch that may be meant, as a draw at start-up.")
    if not subject.has_physics:
        subject.remark(GATE, "parameters", "unmeasured", needs_physics(subject))
    if not varied:
        subject.remark(GATE, "compounding", "unmeasured", "Nothing differs between resets: see episode-integrity.")
    return Randomness(
        resets=len(run.episodes),
        varied=varied,
        frozen=frozen,
        left_behind=dict(_left_behind(run, starts[0])) if subject.has_physics else {},
        effects=list(_friction_effects(subject, starts)) if subject.has_physics else [],
    )


def _quantities(run: ResetRun) -> dict[str, np.ndarray]:
    return {"": np.nan_to_num(run.observed(0), posinf=0, neginf=0), **run.fields}


def _name(subject: Subject, field: str, index: np.ndarray) -> str:
    if field:
        return f"{field}[{', '.join(map(str, index))}]"
    return subject.channels[index[0]] + (f" (block {index[0]})" if subject.of_channels("image")[index[0]] else "")


def _columns(subject: Subject, run: ResetRun) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each quantity that differs between resets, as (resets, worlds)."""
    for field, values in _quantities(run).items():
        for index in np.argwhere(_differs(values)):
            yield _name(subject, field, index), values[(..., *index)]


def _frozen(subject: Subject, run: ResetRun, other_seed: ResetRun) -> list[str]:
    """Name what a seed draws, and no later reset draws again."""
    others = _quantities(other_seed)
    names = []
    for field, values in _quantities(run).items():
        if field in others and others[field].shape[1:] == values.shape[1:]:
            by_seed = _differs(np.stack([values[0], others[field][0]]))
            indices = np.argwhere(by_seed & ~_differs(values) & ~_differs(others[field]))
            names += [_name(subject, field, index) for index in indices]
    return names


def _differs(values: np.ndarray) -> np.ndarray:
    return np.ptp(comparable(values), axis=0).max(0) > DIFFERENT


def _varied(name: str, values: np.ndarray, other_seed: np.ndarray | None) -> Varied:
    low, high = float(values.min()), float(values.max())
    # Worlds may stand apart for good, as on a grid, so the scale is that of one world's resets.
    scale = float(np.ptp(values, axis=0).max())
    unit = (values - low) / scale
    (resets, worlds) = values.shape
    # A list of tasks taken in turn has few values, and they may well follow each other, or be shared.
    counts = np.unique(values[:, 0], return_counts=True)[1]
    continuous = len(counts) > resets / 4 and counts.max() <= resets / 2
    across_seeds = None if other_seed is None else peak(values[: len(other_seed)] - other_seed) / scale
    return Varied(
        name=name,
        low=low,
        high=high,
        late_shift=kolmogorov(unit[: resets // 2].ravel(), unit[resets // 2 :].ravel()),
        carry_over=_carry_over(values) if continuous else None,
        across_worlds=peak(np.ptp(unit, axis=1)) if continuous and worlds > 1 else None,
        across_seeds=across_seeds if continuous else None,
    )


def _carry_over(values: np.ndarray) -> float:
    """Equal values share a rank, or a clipped quantity would seem to rise with time."""
    ranks = np.column_stack([np.searchsorted(np.sort(own), own) for own in values.T]).astype(float)
    ranks -= ranks.mean(0)
    return float((ranks[1:] * ranks[:-1]).sum() / (ranks**2).sum())


def _left_behind(run: ResetRun, model: Episode) -> Iterator[tuple[str, float]]:
    """Measure the error of what should follow a body's mass: its inertia, and what mj_setConst derives."""
    if "body_mass" not in run.fields:
        return
    mass, inertia, subtree = (run.fields[f"body_{name}"] for name in ("mass", "inertia", "subtreemass"))
    mass, inertia, subtree = (each.reshape(-1, *each.shape[2:]) for each in (mass, inertia, subtree))
    spread = np.ptp(mass, axis=0) / np.maximum(mass.mean(0), 1e-30)
    changed = np.flatnonzero(spread > ROUNDING)
    parents = model.structure["body_parentid"]
    for body in changed.tolist():
        # Inertia may have a range of its own, and a body that cannot turn has no use for it.
        follows = np.ptp(inertia[:, body], axis=0).any() or not _turns(model, body)
        yield f"the inertia of '{model.names['body'][body]}'", 0.0 if follows else float(spread[body])
    if len(changed) and len(parents) == mass.shape[1]:
        summed = mass.copy()
        for body in range(len(parents) - 1, 0, -1):
            summed[:, parents[body]] += summed[:, body]
        yield "body_subtreemass", peak((subtree - summed)[:, changed] / np.maximum(summed[:, changed], 1e-30))


def _turns(model: Episode, body: int) -> bool:
    structure = model.structure
    own = structure["jnt_type"][structure["jnt_bodyid"] == body]
    return bool(body) and bool((own != SLIDE).any() or _turns(model, structure["body_parentid"][body]))


def _friction_effects(subject: Subject, starts: list[Episode]) -> Iterator[Effect]:
    """For each geom whose friction varies, find the contact that shows most of it at the ends of the range."""
    if len({episode.parameters["geom_friction"].shape for episode in starts}) > 1:
        return
    friction = np.array([e.parameters["geom_friction"][:, 0] for e in starts])
    names = starts[0].names["geom"]
    varies = np.ptp(friction, axis=0) > ROUNDING * friction.mean(0)
    shown: dict[int, dict[int, dict[int, float]]] = {int(geom): {} for geom in np.flatnonzero(varies)}
    for number, episode in enumerate(starts if shown else ()):
        for first, second, value in np.unique(episode.physics["contacts"][:, [1, 2, 4]], axis=0):
            for geom, other in ((int(first), int(second)), (int(second), int(first))):
                if varies[geom]:
                    shown[geom].setdefault(other, {})[number] = value
    effects = []
    for geom, partners in shown.items():
        candidates = []
        for other, values in partners.items():
            # Where both vary, the contact follows the larger.
            own = np.maximum(friction[:, geom], friction[:, other]) if varies[other] else friction[:, geom]
            ends = [pick(values, key=own.__getitem__) for pick in (min, max)]
            if np.ptp(own[ends]) > np.ptp(own) / 2:
                axis = f"the friction of '{names[geom]}'"
                where = f"against '{names[other]}'"
                candidates.append(Effect(axis=axis, where=where, set_to=own[ends], shown=[values[n] for n in ends]))
        effects += sorted(candidates, key=lambda effect: np.ptp(effect.shown) / np.ptp(effect.set_to))[-1:]
    if shown and not effects:
        text = "The geoms whose friction varies touch nothing after a reset, so its effect was not seen."
        subject.remark(GATE, "effect", "unmeasured", text)
    yield from effects
