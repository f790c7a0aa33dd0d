"""What the environment asks of a physics engine."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import mujoco
import torch
from torch import Tensor

from envassay.manifests.record import Backend

VARIED_FIELDS = ("body_mass", "body_inertia", "geom_friction")
DERIVED_FIELDS = ("body_subtreemass", "body_invweight0", "dof_invweight0")

# In a scene with a mocap body, a pose ends with these columns.
_MOCAP_POS = slice(-7, -4)
_MOCAP_QUAT = slice(-4, None)

Inputs = Mapping[str, Tensor]
"""`ctrl` or `xfrc_applied` for each substep, as (worlds, substeps, ...)."""


class SharedFieldError(RuntimeError):
    """A model field was written of which the engine keeps one copy for all worlds."""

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
    """A simulator steps many worlds of one model.

    Fields have MuJoCo's names with the worlds first, and a mask selects worlds.
    """

    model: mujoco.MjModel
    worlds: int
    device: torch.device

    def read(self, field: str) -> Tensor:
        """Return a float32 copy of a data field."""

    def write(self, field: str, values: Tensor, mask: Tensor | None = None) -> None: ...

    def parameter(self, field: str) -> Tensor:
        """Return a float32 copy of one of the varied or derived model fields."""

    def set_parameter(self, field: str, values: Tensor, mask: Tensor) -> None:
        """Give the masked worlds their own values. Raise `SharedFieldError` if the worlds share the field."""

    def update_constants(self, mask: Tensor) -> None:
        """Recompute what the model derives from its parameters. The derived data fields then need a `forward`."""

    def clear(self, mask: Tensor) -> None:
        """Return to the model's initial state, the solver's warm start included."""

    def forward(self, mask: Tensor | None = None) -> None:
        """Bring the derived data fields up to date with the state."""

    def step(self, substeps: int, needed: Tensor | None = None, inputs: Inputs | None = None) -> Stepped:
        """Advance, and leave the derived fields current. A backend may skip worlds that are not `needed`."""

    def rays(self, origins: Tensor, directions: Tensor) -> Hits:
        """Cast rays. The origins and the directions are both (worlds, rays, 3)."""

    def faults(self) -> dict[str, int]:
        """Count how often the engine has raised each of its own flags."""


@runtime_checkable
class Rewindable(Protocol):
    """A simulator of our own can go back to a state exactly, which `read` and `write` would round."""

    def save(self) -> Any: ...

    def restore(self, saved: Any) -> None:
        """Return every world to a saved state, and bring the derived data fields up to date."""


def open_sim(backend: Backend, model: mujoco.MjModel, worlds: int, threads: int = 0, varied: Sequence[str] = ()) -> Sim:
    """Start a simulator. `varied` names the model fields that differ between worlds, besides `VARIED_FIELDS`."""
    if backend == "mujoco":
        from envassay.sim.mujoco_batch import BatchSim

        return BatchSim(model, worlds, threads)
    from envassay.sim.mujoco_warp import WarpSim

    return WarpSim(model, worlds, varied)


def select(mask: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    """Apply `torch.where` by world, to tensors of any rank."""
    other_dimensions = [1] * (otherwise.dim() - 1)
    return torch.where(mask.view(-1, *other_dimensions), chosen, otherwise)


def read_pose(sim: Sim) -> Tensor:
    """Return everything that places the bodies, in one row a world."""
    if not sim.model.nmocap:
        return sim.read("qpos")
    return torch.cat([sim.read("qpos"), sim.read("mocap_pos")[:, 0], sim.read("mocap_quat")[:, 0]], -1)


def write_pose(sim: Sim, pose: Tensor, mask: Tensor | None = None) -> None:
    sim.write("qpos", pose[:, : sim.model.nq], mask)
    if sim.model.nmocap:
        sim.write("mocap_pos", pose[:, None, _MOCAP_POS], mask)
        sim.write("mocap_quat", pose[:, None, _MOCAP_QUAT], mask)
