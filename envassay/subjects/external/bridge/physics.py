"""Finds the MuJoCo behind an environment and reads it, with the environment's own version of the library."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from .errors import Unsupported

PARAMETERS = (
    *("body_mass", "body_inertia", "body_subtreemass", "body_ipos", "body_pos", "body_quat", "site_pos"),
    *("geom_friction", "geom_size", "geom_pos", "geom_solref", "geom_solimp", "jnt_stiffness", "tendon_stiffness"),
    *("dof_damping", "dof_armature", "dof_frictionloss", "actuator_gainprm", "actuator_biasprm", "actuator_gear"),
)
SEARCH_DEPTH = 4
"""Deep enough for dm_control's `_env._physics._data._ptr`."""


class Simulators:
    """One `MjData` for each world, reached anew every time, since a reset may replace it."""

    def __init__(self, owners: list[Any], paths: list[tuple[str, ...]]) -> None:
        self.mujoco: Any = sys.modules["mujoco"]
        self.owners = owners
        self.paths = paths
        self.worlds = len(owners)
        self._scratch: dict[int, tuple[Any, Any]] = {}
        self._warned: dict[int, np.ndarray] = {}

    def data(self, world: int) -> Any:
        return reduce(getattr, self.paths[world], self.owners[world])

    def model(self, world: int) -> Any:
        data = self.data(world)
        if hasattr(data, "model"):
            return data.model
        # Before MuJoCo 3, data does not know its model, so one of its size is looked for beside it.
        models = (model for _, model in _held(self.owners[world], self.mujoco.MjModel))
        return next(model for model in models if (model.nq, model.nbody) == (len(data.qpos), len(data.xpos)))

    def read(self, field: str) -> list[np.ndarray]:
        return [np.array(getattr(self.data(world), field), float) for world in range(self.worlds)]

    def parameters(self, world: int) -> dict[str, np.ndarray]:
        model = self.model(world)
        return {"gravity": np.array(model.opt.gravity), **{name: np.array(getattr(model, name)) for name in PARAMETERS}}

    def write(self, world: int, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self.data(world).qpos[:] = qpos
        self.data(world).qvel[:] = qvel

    def save(self) -> list[Callable[[], object]]:
        """Copy each world's data, and return the functions that put it back."""
        if not hasattr(self.mujoco, "mj_copyData"):
            raise Unsupported("this MuJoCo cannot copy its data")
        restorers: list[Callable[[], object]] = []
        for world in range(self.worlds):
            model, spare = self._workspace(world)
            self.mujoco.mj_copyData(spare, model, self.data(world))
            restorers.append(partial(self.mujoco.mj_copyData, self.data(world), model, spare))
        return restorers

    def work(self) -> int:
        """Estimate the work of one physics step, as degrees of freedom times evaluations of the dynamics."""
        model = self.model(0)
        runge_kutta = model.opt.integrator == self.mujoco.mjtIntegrator.mjINT_RK4
        return int(model.nv) * (4 if runge_kutta else 1)

    def forward(self) -> None:
        for world in range(self.worlds):
            self.mujoco.mj_forward(self.model(world), self.data(world))

    def warnings(self) -> Counter[str]:
        """Count the warnings since the last call. MuJoCo restarts a world that diverges, and leaves no other trace."""
        raised: Counter[str] = Counter()
        for world in range(self.worlds):
            counts = np.array(self.data(world).warning.number)
            new = counts - self._warned.get(world, 0)
            self._warned[world] = counts
            for index in (new > 0).nonzero()[0]:
                raised[self.mujoco.mjtWarning(int(index)).name[len("mjWARN_") :].lower()] += int(new[index])
        return raised

    def recomputed(self) -> Iterator[Any]:
        """Compute each world's poses and contacts anew in a copy, since the environment's own may be stale."""
        state = {field: self.read(field) for field in ("qpos", "mocap_pos", "mocap_quat")}
        for world in range(self.worlds):
            model, scratch = self._workspace(world)
            for field, values in state.items():
                getattr(scratch, field)[:] = np.where(np.isfinite(values[world]), values[world], 0)
            self.mujoco.mj_fwdPosition(model, scratch)
            yield scratch

    def _workspace(self, world: int) -> tuple[Any, Any]:
        model = self.model(world)
        if world not in self._scratch or self._scratch[world][0] is not model:
            self._scratch[world] = model, self.mujoco.MjData(model)
        return self._scratch[world]


def find_simulators(owners: list[Any], worlds: int) -> Simulators | None:
    """Find each world's `MjData` after a step. A copy kept for kinematics is told by its clock standing still."""
    if "mujoco" not in sys.modules or len(owners) != worlds:
        return None
    kind = sys.modules["mujoco"].MjData
    paths = [next((path for path, data in _held(owner, kind) if data.time > 0), None) for owner in owners]
    found = [path for path in paths if path is not None]
    return Simulators(owners, found) if len(found) == worlds else None


def _held(owner: Any, kind: type) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each attribute of that kind, the nearest first, with the names that lead to it."""
    level: list[tuple[tuple[str, ...], Any]] = [((), owner)]
    seen = {id(owner)}
    for _ in range(SEARCH_DEPTH):
        inside = []
        for path, holder in level:
            for name, value in sorted(vars(holder).items(), key=lambda item: item[0] != "data"):
                if isinstance(value, kind):
                    yield (*path, name), value
                elif id(value) not in seen and _is_instance(value):
                    seen.add(id(value))
                    inside.append(((*path, name), value))
        level = inside


def _is_instance(value: Any) -> bool:
    return bool(type(value).__dictoffset__) and not isinstance(value, (type, type(sys)))
