"""Replays of an environment's steps that call only the physics engine, to show what the rest of a step costs."""

from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch
from torch import Tensor

from envassay.mdp.environment import Environment

Job = Callable[[], None]


class Recording(NamedTuple):
    states: list[np.ndarray]
    """From before each step, so that a replay goes through the same contacts and resets."""
    controls: list[Tensor]


def recorded(env: Environment, actions: list[Tensor]) -> Recording:
    """Step an environment on the `mujoco` backend from where it is."""
    recording = Recording([], [])
    for action in actions:
        recording.states.append(env.sim.save())
        recording.controls.append(env.begin_step(action))
        env.end_step(env.sim.step(env.decimation, None, {"ctrl": recording.controls[-1]}))
    return recording


def bare_physics(env: Environment, recording: Recording, threads: int) -> Job:
    """Call `Batch.step`, with the last control of each step, and read nothing."""
    batch = Batch(env.sim.model, env.worlds, threads)
    ctrl = batch.bind("ctrl")

    def job() -> None:
        for state, controls in zip(*recording, strict=True):
            batch.state[:] = state
            ctrl[:] = controls[:, -1].numpy()
            batch.step(nstep=env.decimation)

    return job


def physics_with_readings(env: Environment, recording: Recording, threads: int, stage: mujoco.mjtStage) -> Job:
    """Record the sensors of each substep, and compute the final state up to `stage`. No torch call is made."""
    batch = Batch(env.sim.model, env.worlds, threads)
    batch.bind("sensordata")
    inputs = [controls.double().numpy() for controls in recording.controls]

    def job() -> None:
        for state, controls in zip(recording.states, inputs, strict=True):
            batch.state[:] = state
            batch.rollout(env.decimation, controls, record=["sensordata"])
            batch.forward(stage=stage)

    return job
