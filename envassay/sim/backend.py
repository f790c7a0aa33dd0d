"""What the environment asks of a physics engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import mujoco
import torch
from torch import Tensor

from envassay.manifests.record import Backend

VARIED_FIELDS = ("body_mass", "body_inertia", "geom_friction")
DERIVED_FIELDS = ("body_subtreemass", "body_invweight0", "dof_invweight0")

Inputs = Mapping[str, Tensor]
"""`ctrl` or `xfrc_applied` for each substep, as (worlds, substeps, ...)."""


class SharedFieldError(RuntimeError):
    """Raised on writing a model field of which the engine keeps one copy for all worlds."""

    def __init__(self, field: str) -> None:
        super().__init__(f"the worlds share the model's {field}, so it cannot differ between them")


class Stepped(NamedTuple):
    diverged: Tensor
    sensors: Tensor
    """(worlds, substeps + 1, readings): before each substep, and after the last."""


class Hits(NamedTuple):
    distance: Tensor
    geom: Tensor
    """Both are −1 for a miss."""
    normal: Tensor


class Sim(Protocol):
    """Many worlds of one model. Fields have MuJoCo's names with the worlds first; a mask selects worlds."""

    model: mujoco.MjModel
    worlds: int
    device: torch.device

    def read(self, field: str) -> Tensor:
        """A float32 copy of a data field."""

    def write(self, field: str, values: Tensor, mask: Tensor | None = None) -> None: ...

    def parameter(self, field: str) -> Tensor:
        """A float32 copy of one of the varied or derived model fields."""

    def set_parameter(self, field: str, values: Tensor, mask: Tensor) -> None:
        """Give the masked worlds their own values. Raises `SharedFieldError` if the worlds share the field."""

    def update_constants(self, mask: Tensor) -> None:
        """Recompute what the model derives from its parameters."""

    def clear(self, mask: Tensor) -> None:
        """Return to the model's initial state, the solver's warm start included."""

    def forward(self, mask: Tensor | None = None) -> None:
        """Bring the derived data fields up to date with the state."""

    def step(self, substeps: int, needed: Tensor | None = None, inputs: Inputs | None = None) -> Stepped:
        """Advance, and leave the derived fields current. A backend may skip worlds that are not `needed`."""

    def rays(self, origins: Tensor, directions: Tensor) -> Hits:
        """Both are (worlds, rays, 3)."""

    def faults(self) -> dict[str, int]:
        """How often the engine has raised each of its own flags."""


def open_sim(backend: Backend, model: mujoco.MjModel, worlds: int, threads: int = 0, varied: Sequence[str] = ()) -> Sim:
    """`varied` names the model fields that differ between worlds, besides `VARIED_FIELDS`."""
    if backend == "mujoco":
        from envassay.sim.mujoco_batch import BatchSim

        return BatchSim(model, worlds, threads)
    from envassay.sim.mujoco_warp import WarpSim

    return WarpSim(model, worlds, varied)


def select(mask: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    """`torch.where` by world, for tensors of any rank."""
    return torch.where(mask.view(-1, *[1] * (otherwise.dim() - 1)), chosen, otherwise)


def read_pose(sim: Sim) -> Tensor:
    """Everything that places the bodies, in one row a world."""
    if not sim.model.nmocap:
        return sim.read("qpos")
    return torch.cat([sim.read("qpos"), sim.read("mocap_pos")[:, 0], sim.read("mocap_quat")[:, 0]], -1)


def write_pose(sim: Sim, pose: Tensor, mask: Tensor | None = None) -> None:
    sim.write("qpos", pose[:, : sim.model.nq], mask)
    if sim.model.nmocap:
        sim.write("mocap_pos", pose[:, None, -7:-4], mask)
        sim.write("mocap_quat", pose[:, None, -4:], mask)
