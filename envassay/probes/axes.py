"""How the values that a simulator holds after many resets compare with a declared distribution."""

import math
from collections.abc import Mapping

import numpy as np

from envassay.manifests.evidence.simulation import AxisRealised
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.declarations import DeclaredRange, keyed
from envassay.probes.measures import kolmogorov, peak
from envassay.subjects.subject import Subject

KNOTS = 1000
SAMPLES_A_SEED = 768
FEWEST_RESETS = 16
SEEDS, RESETS, WORLDS = range(3)


def realised(axis: Axis, targets: np.ndarray, intended: np.ndarray) -> AxisRealised:
    """Summarise read-back values of shape (seeds, resets, worlds, targets), beside what each should have been."""
    scale = axis.width or max(abs(axis.range[0]), 1.0)
    unit = (targets[..., 0] - axis.range[0]) / scale
    declared = np.array([(axis.value((knot + 0.5) / KNOTS) - axis.range[0]) / scale for knot in range(KNOTS)])
    early, late = np.array_split(unit, 2, axis=RESETS)

    def spread(across: int) -> float:
        return float(np.abs(np.diff(unit, axis=across)).mean())

    return AxisRealised(
        name=axis.name,
        low=float(targets.min()),
        high=float(targets.max()),
        declared_spread=float(np.abs(declared[:, None] - declared).mean()),
        spread_across_seeds=spread(SEEDS),
        spread_across_resets=spread(RESETS),
        spread_across_worlds=spread(WORLDS) if unit.shape[WORLDS] > 1 else None,
        late_shift=kolmogorov(early.ravel(), late.ravel()),
        declared_distance=kolmogorov(unit.ravel(), declared),
        samples=unit.size,
        worst_target=peak(targets - intended) / scale,
    )


def probe_declared_ranges(subject: Subject, ranges: Mapping[str, DeclaredRange]) -> list[AxisRealised]:
    """Read each declared quantity back after a run of resets from each of two seeds."""
    quantities = keyed("ranges", ranges)
    worlds = subject.about.worlds
    resets = max(FEWEST_RESETS, math.ceil(SAMPLES_A_SEED / worlds))
    episodes = []
    # The worlds of a batch often take consecutive seeds, so the second run starts past them.
    for seed in (subject.effort.seed, subject.effort.seed + worlds):
        for number in range(resets if ranges else 0):
            episodes += subject.play(subject.idle(1), None if number else seed, quantities=quantities, read=["starts"])
    measured = []
    for key, (name, declared) in zip(quantities, ranges.items(), strict=True):
        targets = np.reshape([episode.starts[key] for episode in episodes], (2, resets, worlds, -1))
        measured.append(realised(declared.axis(name), targets, targets.clip(*declared.range)))
    return measured
