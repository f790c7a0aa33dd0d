"""A framework's physics behind envassay's `Sim`, in the order of the released scene.

The frameworks' MuJoCo has no `discrete` integrator, so `DiscreteStep` makes one of theirs. With several `substeps` of
`implicitfast` in its place, there are two corrections instead:
- `discrete` takes a servo's spring at the end of the step, so a target is moved back by the way still to go.
- Its force is the mean over the step, so readings are averaged over the substeps.
A whole scene may have an integrator that the frameworks have too, which then runs as it is.
"""

import torch
from torch import Tensor

from envassay.export.runtime.bundle import Bundle
from envassay.export.runtime.discrete import DiscreteStep
from envassay.export.runtime.engine import Engine
from envassay.export.runtime.places import moments
from envassay.sim.backend import Hits, Inputs, SharedFieldError, Stepped, select
from envassay.terms.rotations import multiply, rotate

MAX_ACCELERATION = 1e10
"""Where MuJoCo itself gives a world up."""
KINDS = {
    "xpos": "body",
    "xquat": "body",
    "xipos": "body",
    "cvel": "body",
    "xaxis": "joint",
    "xanchor": "joint",
    "qvel": "dof",
    "qfrc_actuator": "dof",
    "ctrl": "actuator",
    "subtree_com": "root",
}
"""The kind of element of each field whose name does not begin with it."""


class HostedSim:
    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        model = bundle.blueprint.layout.model
        substeps = bundle.task.substeps
        self.model = model
        self.engine = engine
        self.substeps = substeps
        self.worlds = engine.worlds
        self.device = engine.device

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=self.device)

        places = engine.places | {"root": engine.model.body_rootid[engine.places["body"]]}
        self._places = {kind: tensor(indices).long() for kind, indices in places.items()}
        self._sites = self._places["body"][tensor(model.site_bodyid).long()]
        self._site_pos = tensor(model.site_pos)
        self._site_quat = tensor(model.site_quat)
        springs = (model.actuator_biasprm[:, 1:2] != 0) & (bundle.task.integrator == "discrete")
        self._travel = tensor(moments(model) * springs * model.opt.timestep / substeps).T
        self._geoms = torch.full((engine.model.ngeom + 1,), -1, device=self.device)
        self._geoms[self._places["geom"]] = torch.arange(model.ngeom, device=self.device)
        self._diverged = torch.zeros((), dtype=torch.long, device=self.device)
        self._discrete = DiscreteStep(engine, model.opt.timestep) if bundle.imitates_discrete else None

    def read(self, field: str) -> Tensor:
        if field == "sensordata":
            return self.engine.sensors()
        if field.startswith("site_"):
            body_pos = self.engine.data("xpos")[:, self._sites].float()
            body_quat = self.engine.data("xquat")[:, self._sites].float()
            if field == "site_xpos":
                return body_pos + rotate(body_quat, self._site_pos)
            return multiply(body_quat, self._site_quat)
        return self.engine.data(field)[:, self._columns(field)].float()

    def write(self, field: str, values: Tensor, mask: Tensor | None = None) -> None:
        self._put(self.engine.data(field), field, values, mask)

    def parameter(self, field: str) -> Tensor:
        return self.engine.parameter(field)[:, self._columns(field)].float()

    def set_parameter(self, field: str, values: Tensor, mask: Tensor) -> None:
        target = self.engine.parameter(field)
        # A framework keeps a shared field as one row, or as a view that repeats one.
        if self.worlds > 1 and (len(target) != self.worlds or target.stride(0) == 0):
            raise SharedFieldError(field)
        self._put(target, field, values, mask)

    def update_constants(self, mask: Tensor) -> None:
        (self._discrete or self.engine).update_constants()

    def clear(self, mask: Tensor) -> None:
        self.engine.clear(mask)

    def forward(self, mask: Tensor | None = None) -> None:
        (self._discrete or self.engine).forward()

    def step(self, substeps: int, needed: Tensor | None = None, inputs: Inputs | None = None) -> Stepped:
        raise RuntimeError("the framework steps the physics: call its environment's step")

    def begin(self, ctrl: Tensor) -> None:
        """Begin a control step, which `before_substep` and `end` continue.

        `ctrl` is (worlds, the release's physics steps, actuators).
        """
        self._ctrl = ctrl
        self._taken = 0
        self._readings = list[Tensor]()
        if self._discrete:
            self._discrete.apply()

    def before_substep(self) -> None:
        if self._taken:
            self._readings.append(self.engine.sensors())
        step, part = divmod(self._taken, self.substeps)
        if step >= self._ctrl.shape[1]:
            raise RuntimeError(f"the task's decimation must stay {self._ctrl.shape[1] * self.substeps}")
        if self._discrete:
            self.write("ctrl", self._ctrl[:, step])
            self._discrete.load_joints()
        else:
            self.write("ctrl", self._ctrl[:, step] - (self.substeps - part) * self.read("qvel") @ self._travel)
        self._taken += 1

    def end(self) -> Stepped:
        if self._taken != self._ctrl.shape[1] * self.substeps:
            raise RuntimeError(f"the task's decimation must stay {self._ctrl.shape[1] * self.substeps}")
        readings = torch.stack([*self._readings, self.engine.sensors()], 1)
        means = readings.unflatten(1, (-1, self.substeps)).mean(2)
        self.write("ctrl", self._ctrl[:, -1])
        self.forward()
        diverged = ~(self.engine.data("qacc").abs() < MAX_ACCELERATION).all(-1)
        self._diverged = self._diverged + diverged.sum()
        return Stepped(diverged, torch.cat([means, self.engine.sensors()[:, None]], 1))

    def rays(self, origins: Tensor, directions: Tensor) -> Hits:
        hits = self.engine.rays(origins, directions)
        return hits._replace(geom=self._geoms[hits.geom])

    def faults(self) -> dict[str, int]:
        faults = dict(self.engine.faults())
        if self._diverged:
            faults["diverged"] = int(self._diverged)
        return faults

    def _columns(self, field: str) -> Tensor:
        kind = KINDS.get(field, field.partition("_")[0])
        return self._places[kind]

    def _put(self, target: Tensor, field: str, values: Tensor, mask: Tensor | None) -> None:
        columns = self._columns(field)
        values = values.to(target.dtype)
        target[:, columns] = values if mask is None else select(mask, values, target[:, columns])
        self.engine.written(field)
