"""Puts each world's values of the physical and visual axes into the simulator's model."""

import torch
from torch import Tensor

from envassay.assets.scene.variation import SHAPE_FIELDS, scaled_shapes
from envassay.manifests.inputs.axes import CENTRE_OF_MASS
from envassay.manifests.inputs.design import Scene
from envassay.mdp.layout import Layout
from envassay.sim.backend import VARIED_FIELDS, Sim
from envassay.terms.rotations import rotate

Values = dict[str, Tensor]
"""By axis, one number a world."""

FIELDS_OF = {
    **dict.fromkeys(CENTRE_OF_MASS, ("body_ipos",)),
    "contact_stiffness": ("geom_solref",),
    **dict.fromkeys(("joint_damping", "asset_joint_damping"), ("dof_damping",)),
    **dict.fromkeys(("joint_friction", "asset_joint_friction"), ("dof_frictionloss",)),
    **dict.fromkeys(("drive_stiffness", "drive_damping"), ("actuator_gainprm", "actuator_biasprm")),
    "scale": ("body_ipos", *SHAPE_FIELDS),
    **dict.fromkeys(("hue", "brightness"), ("geom_rgba",)),
}


def further_fields(scene: Scene) -> list[str]:
    return sorted({field for axis in scene.axes for field in FIELDS_OF.get(axis.name, ())})


def centre_shift(values: Values) -> Tensor | None:
    """Of the centre of mass from its recorded place, along the body's own axes."""
    if values.keys().isdisjoint(CENTRE_OF_MASS):
        return None
    return torch.stack([values.get(name, 0 * values["mass"]) for name in CENTRE_OF_MASS], -1)


def dofs_of(layout: Layout, axis: str) -> list[int]:
    joints = layout.asset_joints if axis.startswith("asset") else layout.arm_joints
    dofs: list[int] = layout.model.jnt_dofadr[joints].tolist()
    return dofs


def driven(scene: Scene, drive: str) -> list[int]:
    """The actuators of the arm that are of this kind."""
    return [index for index, joint in enumerate(scene.embodiment.arm.joints) if joint.drive == drive]


class Dynamics:
    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.sim = sim
        self.body = layout.object_body
        scene = layout.scene

        def indices(values: list[int]) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=sim.device)

        self.nominal = {field: sim.parameter(field) for field in (*VARIED_FIELDS, *further_fields(scene))}
        self.geoms = indices(layout.object_geoms)
        self.bodies = indices(layout.asset_bodies)
        self.dofs = {axis.name: indices(dofs_of(layout, axis.name)) for axis in scene.axes if "joint_" in axis.name}
        self.position, self.velocity = (indices(driven(scene, drive)) for drive in ("position", "velocity"))
        self.grey = torch.full((3,), 3**-0.5, device=sim.device)
        if "geom_dataid" in self.nominal:
            levels = scene.axis("scale").levels
            self.levels = torch.tensor(levels, device=sim.device)
            self.shapes = {
                field: torch.tensor(values, dtype=torch.float32, device=sim.device)
                for field, values in scaled_shapes(layout.model, layout.object_geoms, levels).items()
            }

    def set(self, values: Values, mask: Tensor) -> None:
        fields = {field: nominal.clone() for field, nominal in self.nominal.items()}
        self._object(fields, values)
        self._joints(fields, values)
        if "geom_rgba" in fields:
            self._colour(fields["geom_rgba"], values)
        for field, changed in fields.items():
            self.sim.set_parameter(field, changed, mask)
        self.sim.update_constants(mask)

    def _object(self, fields: dict[str, Tensor], values: Values) -> None:
        heavier = values["mass"] / self.nominal["body_mass"][:, self.bodies].sum(-1)
        fields["body_inertia"][:, self.bodies] *= heavier[:, None, None]
        fields["body_mass"][:, self.bodies] *= heavier[:, None]
        fields["geom_friction"][:, self.geoms, 0] = values["friction"][:, None]
        if "contact_stiffness" in values:  # which goes with the inverse square of MuJoCo's time constant
            fields["geom_solref"][:, self.geoms, 0] *= values["contact_stiffness"].rsqrt()[:, None]
        if "scale" in values:
            scale = values["scale"][:, None]
            level = (scale - self.levels).abs().argmin(-1)
            for field, shapes in self.shapes.items():
                fields[field][:, self.geoms] = shapes[level].view_as(fields[field][:, self.geoms])
            fields["body_inertia"][:, self.body] *= scale**2
            fields["body_ipos"][:, self.body] *= scale
        if (shift := centre_shift(values)) is not None:
            fields["body_ipos"][:, self.body] += shift

    def _joints(self, fields: dict[str, Tensor], values: Values) -> None:
        for name, dofs in self.dofs.items():
            fields[FIELDS_OF[name][0]][:, dofs] += values[name][:, None]
        if "drive_stiffness" in values:
            fields["actuator_gainprm"][:, self.position, 0] *= values["drive_stiffness"][:, None]
            fields["actuator_biasprm"][:, self.position, 1] *= values["drive_stiffness"][:, None]
        if "drive_damping" in values:
            fields["actuator_gainprm"][:, self.velocity, 0] *= values["drive_damping"][:, None]
            for servos in (self.position, self.velocity):
                fields["actuator_biasprm"][:, servos, 2] *= values["drive_damping"][:, None]

    def _colour(self, rgba: Tensor, values: Values) -> None:
        """A change of hue is a turn about the grey diagonal."""
        colour = rgba[:, self.geoms, :3]
        if "hue" in values:
            half = values["hue"][:, None, None] / 2
            colour = rotate(torch.cat([half.cos(), half.sin() * self.grey], -1), colour)
        if "brightness" in values:
            colour = colour * values["brightness"][:, None, None]
        rgba[:, self.geoms, :3] = colour
