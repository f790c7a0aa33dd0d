"""Assembles the context prior and the admissibility constraints, and from them the training distribution."""

import math
from collections.abc import Iterator, Sequence

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.posterior import POSTERIOR
from envassay.manifests.evidence.variants import AXES
from envassay.manifests.inputs.axes import KINDS, Axis, Provenance, levels_of
from envassay.manifests.inputs.design import Reconciliation, RobotFiles, Scene, TaskDesign
from envassay.manifests.inputs.distribution import (
    Admissibility,
    AxisRequest,
    Constraint,
    ContextPrior,
    Correlation,
    RandomisationDesign,
    TrainingDistribution,
    named,
)
from envassay.stages.stage import Job, stage

DECLARED: tuple[Provenance, Provenance] = ("policy_default", "policy_default")


@stage("context-prior")
def context_prior(job: Job, design: TaskDesign, asset: AssetEvidence, chosen: RandomisationDesign) -> ContextPrior:
    placement = design.placement
    axes = []
    halves = {"x": placement.spread, "y": placement.spread, "yaw": placement.yaw_spread}
    recorded = {**asset.inferred, "mass": asset.mass, "friction": asset.friction}
    for name, kind in KINDS.items():
        known = recorded.get(name)
        wanted = chosen.wanted.declared.get(name)
        if known and known.range:
            word: Provenance = "posterior" if known.method == POSTERIOR else "evidence"
            shape = {"distribution": known.distribution if known.range[0] > 0 else "uniform", "centre": known.value}
            where = {"range": known.range, "provenance": (word, word), "source": known.source, **shape}
        elif name in halves:
            where = {"range": (0.0 - halves[name], halves[name]), "provenance": DECLARED, "source": "request:scene"}
        elif wanted and name not in AXES:
            if wanted.range is None:
                raise InputError("request.yaml", f"randomisation.{name}", "needs a range, since no record gives one")
            where = {"range": wanted.range, "provenance": DECLARED, "source": f"request:randomisation.{name}"}
        else:
            continue
        axes.append(Axis(name=name, unit=kind.unit, **where))
    return ContextPrior(axes=axes)


@stage("distribution")
def training_distribution(
    job: Job,
    design: TaskDesign,
    prior: ContextPrior,
    reconciled: Reconciliation,
    robot: RobotFiles,
    chosen: RandomisationDesign,
) -> TrainingDistribution:
    declared = chosen.wanted.declared
    for name in declared:
        if problem := _unsuited(name, reconciled, robot):
            raise InputError("request.yaml", f"randomisation.{name}", problem)
    axes = [
        _chosen(known, declared.get(known.name, AxisRequest()), design, reconciled.plan.may_touch)
        for known in prior.axes
        if known.name in AXES or known.name in declared
    ]
    if reconciled.buildable:
        _check_correlations(axes, chosen.wanted.correlations)
    return TrainingDistribution(axes=axes, correlations=chosen.wanted.correlations)


def _unsuited(name: str, reconciled: Reconciliation, robot: RobotFiles) -> str | None:
    plan = reconciled.plan
    drives = {joint.drive for joint in robot.embodiment.arm.joints}
    felt = name in ("mass", "friction", "contact_stiffness") or name.startswith(("centre_of_mass", "asset_joint"))
    if felt and not plan.may_touch:
        return f"would have no effect on {reconciled.task}"
    if name.startswith("asset_joint") and plan.setting != "articulated":
        return f"would have no effect: {reconciled.task} moves no joint of the asset"
    if name == "scale" and plan.setting != "table":
        return "can vary only for a free rigid object"
    if not drives & {"drive_stiffness": {"position"}, "drive_damping": {"position", "velocity"}}.get(name, drives):
        return "would have no effect: no joint of the robot has such a servo"
    if KINDS[name].group == "appearance" and not robot.embodiment.camera:
        return "would have no effect: robot/embodiment.yaml has no camera"
    return None


def _chosen(known: Axis, wanted: AxisRequest, design: TaskDesign, may_touch: bool) -> Axis:
    """A bound keeps its record's provenance only while it is the record's own."""
    name = known.name
    ends = wanted.range or known.range
    field = f"randomisation.{known.name}"
    provenance = [
        wanted.provenance or (word if end == own else "policy_default")
        for end, own, word in zip(ends, known.range, known.provenance, strict=True)
    ]
    if name in ("mass", "friction") and not may_touch:  # what is never touched shows neither
        assert known.centre is not None
        ends = (known.centre, known.centre)
    if (distribution := wanted.distribution or known.distribution) == "log_uniform" and ends[0] <= 0:
        raise InputError("request.yaml", field, "log_uniform needs a range above 0")
    levels = levels_of(name, ends, design.timing.dt)
    if name == "latency" and len(levels) < 1 + (ends[1] > ends[0]):
        message = f"a delay is a whole number of steps of runtime.dt = {design.timing.dt:g} s; widen the range"
        raise InputError("request.yaml", field, message)
    changes = {"range": ends, "provenance": tuple(provenance), "distribution": distribution, "levels": levels}
    return known.model_copy(update=changes)


def _check_correlations(axes: Sequence[Axis], correlations: Sequence[Correlation]) -> None:
    import numpy as np

    free = [axis.name for axis in axes if axis.varies and KINDS[axis.name].group != "layout"]
    matrix = np.eye(len(free))
    for index, correlation in enumerate(correlations):
        field = f"randomisation.correlations.{index}.axes"
        if len(set(correlation.axes) & set(free)) < 2:
            raise InputError("request.yaml", field, f"should be two different axes out of {', '.join(free)}")
        first, second = map(free.index, correlation.axes)
        if matrix[first, second]:
            raise InputError("request.yaml", field, "are already correlated above")
        matrix[first, second] = matrix[second, first] = correlation.rho
    if correlations and np.linalg.eigvalsh(matrix).min() < 1e-6:
        raise InputError("request.yaml", "randomisation.correlations", "contradict each other; bring them nearer 0")


@stage("admissibility")
def admissibility(job: Job, scene: Scene) -> Admissibility:
    return Admissibility(constraints=[rule for rule in _constraints(scene) if named(scene.axes, rule.axis)])


def _constraints(scene: Scene) -> Iterator[Constraint]:
    from envassay.assets.scene.robot import STIFF_SOLREF

    if scene.grasp:
        reason = f"the grasp is {scene.grasp.width:.3f} m wide, and the gripper opens {scene.gripper.max_width:.3f} m"
        yield Constraint(axis="scale", range=(0, scene.gripper.max_width / scene.grasp.width), reason=reason)
    stiffest = math.pow(STIFF_SOLREF[0] / (2 * scene.design.timing.dt), 2)
    reason = "a contact cannot settle in less than two physics steps"
    yield Constraint(axis="contact_stiffness", range=(0, max(1.0, stiffest)), reason=reason)
    for axis, low, high in zip("xyz", *scene.bounds, strict=True):
        half = (high - low) / 2
        reason = "the centre of mass cannot move by more than half the asset's size"
        yield Constraint(axis=f"centre_of_mass_{axis}", range=(-half, half), reason=reason)
