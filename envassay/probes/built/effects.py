"""Sets each axis to rising values from one state, and reads from the physics what value it shows."""

from dataclasses import replace
from typing import NamedTuple

import mujoco

from envassay.manifests.evidence.simulation import Effect, Health
from envassay.mdp.axes.catalogue import classes_of
from envassay.mdp.axes.experiment import SHARES, Experiment, NoGrasp
from envassay.probes.built.grip import plain_grasp
from envassay.tasks.blueprint import Blueprint


class MeasuredEffects(NamedTuple):
    effects: list[Effect]
    unmeasured: list[str]
    """The measures that needed a grasp and got none."""
    health: Health


def measure_effects(blueprint: Blueprint, seed: int) -> MeasuredEffects:
    """Measure what each varying axis changes. An axis without a measure is left out, so that the gate misses it."""
    env = _with_sensors(blueprint).environment(len(SHARES), auto_reset=False)
    graspers = [blueprint.oracle(env), plain_grasp(env)]
    effects = []
    unmeasured = []
    for axis in classes_of(blueprint.scene):
        if not blueprint.scene.axis(axis.name).varies:
            continue
        experiment = Experiment(env, graspers, axis.name, seed, axis.focus(env.layout))
        set_to = experiment.values.tolist()
        for result in axis.measure_effect(experiment):
            if isinstance(result, NoGrasp):
                unmeasured.append(result.what)
            else:
                effects.append(Effect(axis=axis.name, where=result.where, set_to=set_to, shown=result.values.tolist()))
    return MeasuredEffects(effects, unmeasured, env.health())


def _with_sensors(blueprint: Blueprint) -> Blueprint:
    """Return the same scene with the sensors that only the effect measures read."""
    spec = mujoco.MjSpec.from_string(blueprint.mjcf)
    for axis in classes_of(blueprint.scene):
        axis.add_sensors(spec, blueprint.scene)
    spec.compile()
    mjcf = blueprint.store.put(spec.to_xml().encode())
    return replace(blueprint, scene=blueprint.scene.model_copy(update={"mjcf": mjcf}))
