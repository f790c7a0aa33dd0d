"""Makes the variants of the proxy audit, each by a mutation plan that the oracle then validates."""

import math
from itertools import product

from envassay.assets.scene.compose import rotation
from envassay.manifests.evidence.mutations import (
    HANDLE_SHIFT,
    Mutation,
    PointVariant,
    Proxy,
    ProxyList,
    mutated,
    plan_mutation,
    point_variant,
)
from envassay.manifests.evidence.variants import QUARTERS, held_out_variants
from envassay.manifests.inputs.design import Scene
from envassay.probes.built.handle import find_handle
from envassay.probes.built.variants import check_variants
from envassay.tasks.blueprint import Blueprint

BEYOND_THE_SQUARE = 1.1
"""No further than it takes to be unusual: how far a policy extrapolates is the feasibility gate's question."""
CLEAR_MISS = 1.3
LEAST_HANDLE_SHIFT = 0.02
MOST_HANDLE_SHIFT = 0.1
Changes = dict[str, dict[str, float]]
"""By the variant's id."""


def list_proxies(blueprint: Blueprint, images: bool, seed: int) -> ProxyList:
    scene = blueprint.scene
    parent = _parent(blueprint.scene)
    wanted: dict[Proxy, Changes | str] = {
        "position": _positions(scene),
        "distractor": _distractors() if images else "the policy sees no images, and a pose estimator is not simulated",
        "handle": _handles(blueprint, parent),
    }
    variants = {}
    untested = {proxy: why for proxy, why in wanted.items() if isinstance(why, str)}
    for proxy, changes in wanted.items():
        if not isinstance(changes, str):
            plans = [plan_mutation(name, parent, change) for name, change in changes.items()]
            checks = check_variants(blueprint, [mutated(parent, plan, scene.mjcf) for plan in plans], images, seed)
            variants[proxy] = [Mutation(plan=plan, check=check) for plan, check in zip(plans, checks, strict=True)]
    return ProxyList(parent=parent, variants=variants, untested=untested)


def _parent(scene: Scene) -> PointVariant:
    """The middle of the most central held-out cell, so that what a mutation leaves alone is held out already."""
    cell = min((v.cell for v in held_out_variants(scene.axes)), key=lambda c: sum(abs(q - 1.5) for q in c))
    shares = [(quarter + 0.5) / QUARTERS for quarter in cell] + [0.5] * (len(scene.axes) - len(cell))
    values = {axis.name: axis.value(share) for axis, share in zip(scene.axes, shares, strict=True)}
    return point_variant("centre", values, scene.mjcf)


def _positions(scene: Scene) -> Changes:
    """Far enough from the middle that going to the usual place must miss, however small the start square is."""
    room = (scene.gripper.max_width - scene.grasp.width) / 2 if scene.grasp else scene.design.success.tolerance
    distance = max(BEYOND_THE_SQUARE * scene.design.placement.spread, CLEAR_MISS * room)
    return {
        f"position-{along}-{across}": {"x": x * distance, "y": y * distance}
        for (along, x), (across, y) in product((("near", -1), ("far", 1)), (("right", -1), ("left", 1)))
    }


def _distractors() -> Changes:
    sides = {"behind": 0.0, "left": math.pi / 2, "before": math.pi, "right": -math.pi / 2}
    return {f"distractor-{side}": {"distractor": bearing} for side, bearing in sides.items()}


def _handles(blueprint: Blueprint, parent: PointVariant) -> Changes | str:
    """The furniture moves the other way, so the handle is where handles were in training and only the rest is not."""
    if not blueprint.scene.travel:
        return "the task has no handle"
    if blueprint.scene.travel.hinged:
        return "on a door, a handle on the other side makes it another task"
    handle = find_handle(blueprint)
    shifts = [math.copysign(min(abs(room), MOST_HANDLE_SHIFT), room) for room in handle.room] if handle else []
    if not handle or max(map(abs, shifts)) < LEAST_HANDLE_SHIFT:
        return "the handle is not a piece of its own with room to move"
    x, y, _ = rotation(blueprint.scene.object_quat).apply(handle.sideways).tolist()
    return {
        f"handle-{side}": {
            HANDLE_SHIFT: shift,
            "x": parent.values["x"] - shift * x,
            "y": parent.values["y"] - shift * y,
        }
        for side, shift in zip(("right", "left"), shifts, strict=True)
        if abs(shift) >= LEAST_HANDLE_SHIFT
    }
