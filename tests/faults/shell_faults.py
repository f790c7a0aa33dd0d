"""Colliders that are not where the surface is."""

from itertools import product

import trimesh

from envassay.assets.geometry.convex import exact_hull
from tests.faults.harness import Case, box, other_asset, replace_text

# Wider than the example's jaws open, so it can only be taken by a wall.
TRAY = (
    box((0.12, 0.12, 0.008), (0, 0, 0.004)),
    *(box((0.008, 0.12, 0.042), (x, 0, 0.029)) for x in (-0.056, 0.056)),
    *(box((0.104, 0.008, 0.042), (0, y, 0.029)) for y in (-0.056, 0.056)),
)
# A slab as wide, which can only be taken by the post on top.
POST = (box((0.11, 0.11, 0.012), (0, 0, 0.006)), box((0.02, 0.02, 0.05), (0, 0, 0.037)))
BLOCK = box((0.04, 0.04, 0.05), (0, 0, 0.025))

FINGER = '<geom class="finger" pos="0 0.005 0"/>'
FOR_SHOW = 'contype="0" conaffinity="0"'
HOOKED_FINGER = f"""
<geom class="finger" pos="0 0.005 0" {FOR_SHOW}/>
<geom class="finger" size="0.011 0.012 0.003" pos="0 -0.012 -0.029" {FOR_SHOW}/>
<geom type="mesh" mesh="finger_hull" mass="0"/>"""
HOOK_CORNERS = [(0, 0.032), (0.01, 0.032), (0.01, -0.032), (-0.024, -0.032), (-0.024, -0.026)]


def one_hull(pieces):
    return (exact_hull(trimesh.util.concatenate(pieces)),)


def hull_across_the_jaw(project):
    """An L-shaped finger whose hull runs from its knuckle to its tip."""
    vertices = " ".join(f"{x} {y} {z}" for x, (y, z) in product((-0.011, 0.011), HOOK_CORNERS))
    mesh = f'<asset><mesh name="finger_hull" vertex="{vertices}"/></asset>'
    replace_text("robot/arm.xml", "<worldbody>", f"{mesh}<worldbody>", attest=False)(project)
    replace_text("robot/arm.xml", FINGER, HOOKED_FINGER)(project)


SEALED_CAVITY = Case(
    "a hull that seals a cavity",
    "collision-fidelity",
    "collision-to-visual",
    edit=other_asset(*TRAY, colliders=one_hull(TRAY)),
)
SEALED_HANDLE = Case(
    "a hull that buries a handle",
    "collision-fidelity",
    "visual-to-collision",
    edit=other_asset(*POST, colliders=one_hull(POST)),
)
SEALED_JAWS = Case("a hull that seals the jaws", "collision-fidelity", "collision-to-visual", edit=hull_across_the_jaw)
SHELL_FAULTS = [
    SEALED_CAVITY,
    SEALED_HANDLE,
    SEALED_JAWS,
    Case(
        "a collider 4 mm inside the surface",
        "collision-fidelity",
        "visual-to-collision",
        edit=other_asset(BLOCK, colliders=(box((0.032, 0.032, 0.05), (0, 0, 0.025)),)),
    ),
]
