"""The friction at a jaw, read contact by contact: on a curved or faceted surface the net force does not show it."""

from collections.abc import Sequence
from dataclasses import replace

import mujoco
import torch

from envassay.assets.scene import names
from envassay.assets.scene.table import add_contact_sensor
from envassay.sim.backend import Sim
from envassay.tasks.blueprint import Blueprint

CONTACTS = 8
LOADED = 0.25
"""A contact counts when it presses with this share of the hardest one's force."""


def with_jaw_sensors(blueprint: Blueprint) -> Blueprint:
    """The same scene with sensors that would only slow an episode down."""
    spec = mujoco.MjSpec.from_string(blueprint.mjcf)
    kinds = mujoco.mjtObj
    asset = {"reftype": kinds.mjOBJ_XBODY, "refname": names.OBJECT}
    for body in (body for jaw in (blueprint.scene.gripper.jaws if blueprint.scene.grasp else ()) for body in jaw):
        jaw = {"objtype": kinds.mjOBJ_BODY, "objname": names.ROBOT + body}
        add_contact_sensor(spec, _sensor(body), ("force",), "maxforce", CONTACTS, **jaw, **asset)
    spec.compile()
    mjcf = blueprint.store.put(spec.to_xml().encode())
    return replace(blueprint, scene=blueprint.scene.model_copy(update={"mjcf": mjcf}))


def shown_friction(sim: Sim, jaw: Sequence[str]) -> list[float]:
    """In each world, the largest ratio of sideways to normal force. A contact that slides is at its coefficient."""
    starts = [int(sim.model.sensor(_sensor(body)).adr[0]) for body in jaw]
    forces = torch.cat([sim.read("sensordata")[:, at : at + 3 * CONTACTS] for at in starts], -1).view(sim.worlds, -1, 3)
    normal = forces[..., 0].abs()
    loaded = normal >= LOADED * normal.amax(-1, keepdim=True)
    return torch.where(loaded, forces[..., 1:].norm(dim=-1) / normal, 0).amax(-1).tolist()


def _sensor(body: str) -> str:
    return f"contacts:{body}"
