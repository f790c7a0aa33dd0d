"""How the catalogue's terms change when left and right are swapped, for a robot whose record has a `mirror`."""

from collections.abc import Sequence

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.terms import Symmetry, Term
from envassay.terms.locomotion import scan_points
from envassay.terms.observations import matching

VECTOR = Symmetry(signs=(1, -1, 1))
AXIAL = Symmetry(signs=(-1, 1, -1))
SCALAR = Symmetry(signs=(1,))
FIXED = {
    "base_lin_vel": VECTOR,
    "base_ang_vel": AXIAL,
    "projected_gravity": VECTOR,
    **dict.fromkeys(("base_height", "object_mass", "object_friction"), SCALAR),
}
WALKING_COMMAND = Symmetry(signs=(1, -1, -1))


def joint_symmetry(scene: Scene, columns: Sequence[int]) -> Symmetry | None:
    """Give the symmetry of some joints, if their mirror images are among them."""
    mirror = scene.embodiment.mirror
    if mirror is None or {mirror.sources[column] for column in columns} != set(columns):
        return None
    order = [list(columns).index(mirror.sources[column]) for column in columns]
    return Symmetry(signs=[mirror.signs[column] for column in columns], order=order)


def catalogue_symmetry(scene: Scene, term: Term, of_actions: Symmetry | None) -> Symmetry | None:
    embodiment = scene.embodiment
    if embodiment.mirror is None or not embodiment.floating:
        return None
    if term.term in ("joint_position", "joint_offset", "joint_velocity", "joint_effort"):
        names = [joint.name for joint in embodiment.joints]
        return joint_symmetry(scene, matching(names, term.params.get("joints")))  # type: ignore[arg-type]
    if term.term in ("foot_contact", "foot_height"):
        firsts = [embodiment.columns_of(group)[0] for group in embodiment.feet]
        legs = joint_symmetry(scene, firsts)
        return legs and Symmetry(signs=[1] * len(firsts), order=legs.order)
    if term.term == "height_scan":
        points = scan_points(**term.params)  # type: ignore[arg-type]
        return Symmetry(signs=[1] * len(points), order=[points.index((x, 0.0 - y)) for x, y in points])
    if term.term == "command" and scene.design.task == "walk":
        return WALKING_COMMAND
    return of_actions if term.term == "previous_action" else FIXED.get(term.term)
