"""Drops boxes of different sizes on a floor, to show that a backend works on this machine."""

import mujoco
import torch

from envassay.manifests.record import Backend, Record
from envassay.sim.backend import open_sim

MJCF = """
<mujoco>
  <option timestep="0.005" integrator="discrete" cone="elliptic" impratio="10"/>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body pos="0 0 0.1"><freejoint/><geom type="box" size="0.05 0.05 0.05"/></body>
  </worldbody>
</mujoco>
"""
BOX = 1
HALF_HEIGHTS = (0.05, 0.04, 0.03, 0.02)
STEPS = 200
HEIGHT = 2
"""The column of `qpos` that holds the box's height."""


class TrialDrop(Record):
    device: str
    """Where the simulator's tensors really were."""
    worlds: int
    steps: int
    error: float
    """How far the worst box ended from resting on the floor, in metres."""
    flags: dict[str, int]


def trial_drop(backend: Backend) -> TrialDrop:
    """Run what an episode needs: a reset, parameters that differ between worlds, contact and steps."""
    sim = open_sim(backend, mujoco.MjModel.from_xml_string(MJCF), len(HALF_HEIGHTS), threads=1, varied=["geom_size"])
    everyone = torch.ones(sim.worlds, dtype=torch.bool, device=sim.device)
    half_heights = torch.tensor(HALF_HEIGHTS, device=sim.device)
    sizes = sim.parameter("geom_size")
    sizes[:, BOX, HEIGHT] = half_heights

    sim.clear(everyone)
    sim.set_parameter("geom_size", sizes, everyone)
    sim.update_constants(everyone)
    sim.step(STEPS)
    heights = sim.read("qpos")[:, HEIGHT]
    error = float((heights - half_heights).abs().max())
    return TrialDrop(device=str(heights.device), worlds=sim.worlds, steps=STEPS, error=error, flags=sim.faults())
