"""What is declared random reaches the simulator, varies as declared, and changes the physics."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from envassay.gates.findings import INTERNAL, at_least, at_most, equal, no_grasp_finding
from envassay.gates.gate import STOPPED, GateSet, NotChecked, gate
from envassay.manifests.evidence.simulation import AxisRealised, Effect, RandomisationEvidence
from envassay.manifests.evidence.survey import Survey, Varied
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.store.changes import summarised
from envassay.manifests.store.conditions import built, external, without_oracle

FALSE_ALARM = 1e-6
KOLMOGOROV = math.sqrt(-math.log(FALSE_ALARM / 2) / 2)
MIN_SPREAD = 0.75
"""Of what the declared distribution gives. Over the 700 or more pairs read, that is six standard errors off."""
MAX_CORRELATION_GAP = 0.15
"""Five standard errors of a correlation over the 1,536 resets that are read and the 4,000 that it is compared with."""
ROUNDING = 1e-3
MIN_EFFECT = 0.5
"""Of each step in the value that was set. A masked axis shows none, and a working one all of it."""
STANDARD_ERRORS = 5
"""Of a rank correlation, which is 1/√n. A random walk over 64 resets gives about 0.9."""
OVERRIDDEN = "Look in the robot's model for a geom priority or a contact pair that overrides the object's."
FIXES = {"friction": OVERRIDDEN, "contact_stiffness": f"Keep it within what runtime.dt allows. {OVERRIDDEN}"}


@gate(
    "randomisation-realised",
    rank=120,
    waits=without_oracle,
    per_backend=True,
    on=built,
    asks="whether each randomised value changes the physics, apart from friction",
)
def randomisation_realised(evidence: RandomisationEvidence, scene: Scene, gate_set: GateSet) -> Iterator[Finding]:
    if gate_set >= 2:
        yield from _coverage(evidence, scene)
    for realised in evidence.axes:
        name = realised.name
        axis = scene.axis(realised.name)
        yield at_most(
            "targets",
            f"The largest gap between a drawn {name} and the simulator's, over its range",
            realised.worst_target,
            ROUNDING,
            fix=INTERNAL,
        )
        if axis.varies:
            yield from _distribution(realised)
    for pair, (read, declared) in zip(scene.correlations, evidence.correlations, strict=True):
        what = f"The gap between the correlation of {' and '.join(pair.axes)} and the declared one"
        yield at_most("correlation", what, abs(read - declared), MAX_CORRELATION_GAP, fix=INTERNAL)
    for field, gap in evidence.recompiled.items():
        what = f"The relative gap in {field} to a model compiled with the same object"
        yield at_most("derived-constants", what, gap, ROUNDING, fix=INTERNAL)
    yield from map(effect_finding, evidence.effects)
    for what in evidence.effects_unmeasured:
        yield no_grasp_finding("effect", what)


@randomisation_realised.rule(external)
def _discovered(survey: Survey) -> Iterator[Finding]:
    """Judge whatever was seen to differ between resets."""
    measured = survey.evidence.randomness
    if measured is None:
        raise NotChecked(STOPPED)
    for varied in measured.varied:
        yield from _varied(varied, measured.resets)
    if measured.varied or measured.frozen:
        yield at_most(
            "frozen-across-resets",
            "The number of quantities that only a seeded reset draws",
            len(measured.frozen),
            0,
            problem=f"Only a seeded reset draws {summarised(measured.frozen)}. Later resets keep the value.",
            fix=INTERNAL,
            about=measured.frozen,
        )
    for name, error in measured.left_behind.items():
        what = f"The relative error of {name} after a change of mass"
        yield at_most("derived-constants", what, error, ROUNDING, fix=INTERNAL)
    yield from map(effect_finding, measured.effects)


@randomisation_realised.rule(external)
def _declared(request: ExternalRequest, survey: Survey) -> Iterator[Finding]:
    measured = survey.evidence.declared_ranges
    if request.ranges and measured is None:
        raise NotChecked(STOPPED)
    for axis in measured or ():
        declared = request.ranges[axis.name]
        if not declared.axis(axis.name).varies:
            continue
        if declared.drawn == "reset":
            yield from _distribution(axis)
        else:
            # So few draws cannot show a distribution. Half of the expected spread still tells them from one value.
            what = f"The spread of {axis.name} across worlds, over its range"
            spread = axis.spread_across_worlds or 0.0
            yield at_least("frozen-across-worlds", what, spread, axis.declared_spread / 2, fix=INTERNAL)


def _varied(varied: Varied, resets: int) -> Iterator[Finding]:
    name = varied.name
    yield compounding_finding(name, varied.late_shift, resets, about=[name])
    if varied.carry_over is not None:
        what = f"The correlation of {name} between one reset and the next"
        most = STANDARD_ERRORS / math.sqrt(resets)
        yield at_most("compounding", what, varied.carry_over, most, fix=INTERNAL, about=[name])
    for across, spread in (("worlds", varied.across_worlds), ("seeds", varied.across_seeds)):
        if spread is not None:
            what = f"The spread of {name} across {across}, over its range"
            problem = f"{name} changes from reset to reset, but is the same for all {across}."
            yield at_least(f"frozen-across-{across}", what, spread, ROUNDING, problem=problem, fix=INTERNAL)


def _coverage(evidence: RandomisationEvidence, scene: Scene) -> Iterator[Finding]:
    """Require a read-back of every axis, and a measured effect of every axis that varies."""
    read_back = {axis.name for axis in evidence.axes}
    measured = {effect.axis for effect in evidence.effects}
    for axis in scene.axes:
        yield equal(
            "read-back",
            f"The read-back of {axis.name}",
            "made" if axis.name in read_back else "missing",
            "made",
            problem=f"Nothing read {axis.name} back from the simulator, so it may not be what was drawn.",
            fix=f"Remove randomisation.{axis.name} from request.yaml, and report this with the project.",
        )
        if axis.varies:
            yield equal(
                "effect",
                f"The effect of {axis.name}",
                "measured" if axis.name in measured else "unmeasured",
                "measured",
                problem=f"Nothing measured whether {axis.name} changes the physics or the image in this scene.",
                fix=f"Give randomisation.{axis.name} a range of one value in request.yaml.",
                doubtful=True,
            )


def _distribution(axis: AxisRealised) -> Iterator[Finding]:
    spreads = {
        "resets": axis.spread_across_resets,
        "worlds": axis.spread_across_worlds,
        "seeds": axis.spread_across_seeds,
    }
    for across, spread in spreads.items():
        if spread is not None:
            what = f"The spread of {axis.name} across {across}, over its range"
            yield at_least(f"frozen-across-{across}", what, spread, MIN_SPREAD * axis.declared_spread, fix=INTERNAL)
    yield compounding_finding(axis.name, axis.late_shift, axis.samples)
    what = f"The distance between {axis.name} and its declared distribution"
    yield at_most("distribution", what, axis.declared_distance, KOLMOGOROV / math.sqrt(axis.samples), fix=INTERNAL)


def compounding_finding(name: str, late_shift: float, samples: int, about: Sequence[str] = ()) -> Finding:
    what = f"The distance between {name} at early and at late resets"
    return at_most("compounding", what, late_shift, KOLMOGOROV * math.sqrt(4 / samples), fix=INTERNAL, about=about)


def effect_finding(effect: Effect) -> Finding:
    steps = [
        (b - a) / (high - low)
        for (a, b), (low, high) in zip(pairwise(effect.shown), pairwise(effect.set_to), strict=True)
        if high > low
    ]
    values = [", ".join(f"{value:.3g}" for value in series) for series in (effect.set_to, effect.shown)]
    return at_least(
        "effect",
        f"The share of a change in {effect.axis} that shows {effect.where}",
        math.nan if any(map(math.isnan, steps)) else min(steps),
        MIN_EFFECT,
        problem=f"With {effect.axis} set to {values[0]}, the physics shows {values[1]} {effect.where}.",
        fix=FIXES.get(effect.axis, INTERNAL),
    )
