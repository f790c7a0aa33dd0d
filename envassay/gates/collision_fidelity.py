"""Where things touch, the simulated colliders lie close to the visible surface, and it to them."""

import math
from collections.abc import Iterator

from envassay.gates.findings import at_least, at_most
from envassay.gates.gate import NotApplicable, gate
from envassay.manifests.evidence.fidelity import CollisionFidelity, Region
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built
from envassay.manifests.store.ledger import Ledger

REFINE = (
    "Run `envassay refine DIR` to cut finer colliders there, `envassay attest DIR --by NAME` to accept them, "
    "and `envassay check DIR` again."
)
NOTHING_THERE = {
    "asset": "Check the grasp's position against the asset: the jaws would close on nothing.",
    "robot": "Check the tool frame, gripper.pad and gripper.jaws in robot/embodiment.yaml.",
    "further object": "Check that its file has shapes.",
}


@gate("collision-fidelity", rank=50, on=built, asks="whether the colliders follow the visible surfaces")
def collision_fidelity(fidelity: CollisionFidelity, limits: Thresholds, ledger: Ledger) -> Iterator[Finding]:
    has_asset = ledger.request.asset is not None
    if not (has_asset or fidelity.regions):
        raise NotApplicable("The robot handles no object and stands on no feet, so no surface bears on the task.")
    is_whole_scene = ledger.request.scene.object is not None
    limit = limits.max_shell_distance
    for region in fidelity.regions:
        where = f"the {region.owner}'s {region.name}"
        if not region.samples:
            problem = f"There is no surface to measure at {where}."
            fix = NOTHING_THERE[region.owner]
            yield at_least("surface", f"Samples at {where}", 0, 1, problem=problem, fix=fix, doubtful=True)
            continue
        for check, one, other, distance in (
            ("visual-to-collision", "visible surface", "colliders", region.visual_to_collision),
            ("collision-to-visual", "colliders' surface", "visible one", region.collision_to_visual),
        ):
            problem = (
                f"At {where}, 5% of the {one} is {distance * 1000:.1f} mm or more from the {other}; "
                f"the limit is {limit * 1000:g} mm."
                if math.isfinite(distance)
                else f"At {where}, the {one} has no counterpart to be measured against."
            )
            what = f"The {check} distance at {where}"
            yield at_most(check, what, distance, limit, unit="m", problem=problem, fix=_fix(region, is_whole_scene))
    if has_asset and not any(region.owner == "asset" for region in fidelity.regions):
        problem = "The asset has no grasp that these jaws fit and no moving part, so none of it was measured."
        fix = "Record a grasp that the gripper fits."
        yield at_least("asset-regions", "The asset's regions", 0, 1, problem=problem, fix=fix, doubtful=True)


def can_be_refined(region: Region, is_whole_scene: bool) -> bool:
    """A whole scene simulates its own shapes for an object, so finer ones in the package would change nothing."""
    if region.owner == "robot":
        return region.name.startswith("jaw")
    return region.owner == "asset" and not is_whole_scene


def _fix(region: Region, is_whole_scene: bool) -> str:
    if can_be_refined(region, is_whole_scene):
        return REFINE
    if region.owner != "robot" and is_whole_scene:
        return "Give it collision shapes that follow its surface in your scene's file in robot/, and attest again."
    if region.owner == "further object":
        return "Give it colliders that follow its surface, or draft and `refine` it as a project's first asset."
    return f"Give {', '.join(region.bodies)} collision shapes that follow the surface there, in the robot's model."


def too_far(region: Region, limit: float) -> bool:
    """Say whether a shell is too far off. A region without any surface is not, as finer colliders cannot mend it."""
    return region.distance > limit
