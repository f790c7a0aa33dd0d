"""Builds single variants of a scene, inside its ranges or beyond them, and runs the oracle on them."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from envassay.manifests.evidence.mutations import HANDLE_SHIFT, PointVariant, VariantCheck, point_variant
from envassay.manifests.inputs.axes import KINDS, Axis
from envassay.manifests.inputs.design import ObservationDesign, Scene
from envassay.mdp import streams
from envassay.mdp.contexts import Contexts, contexts_at
from envassay.mdp.environment import Environment
from envassay.probes.built.episodes import record
from envassay.probes.built.handle import with_handle_shifted
from envassay.tasks.blueprint import Blueprint
from envassay.terms.rotations import inverse, rotate
from envassay.terms.state import State

Point = Mapping[str, float]
EPISODES = 3


def staged(
    blueprint: Blueprint, points: Sequence[Point], seed: int, observations: ObservationDesign | None = None
) -> Environment:
    """One world at each point, just reset. The points name the same axes, and share any shift of the handle."""
    axes = []
    for name in (name for name in KINDS if name in points[0]):
        values = sorted({point[name] for point in points})
        where = {"range": (values[0], values[-1]), "levels": values if name == "scale" else ()}
        axes.append(Axis(name=name, unit=KINDS[name].unit, provenance=("policy_default",) * 2, source="", **where))
    if shift := points[0].get(HANDLE_SHIFT):
        blueprint = with_handle_shifted(blueprint, shift)
    terms = blueprint.observations(observations) if observations else None
    env = blueprint.over(axes).environment(len(points), None, terms)
    env.reset(seed, context=contexts_at(axes, points))
    return env


def batches(variants: Sequence[PointVariant]) -> list[list[PointVariant]]:
    """Those that can be staged together."""
    groups: dict[object, list[PointVariant]] = {}
    for variant in variants:
        groups.setdefault((frozenset(variant.values), variant.values.get(HANDLE_SHIFT)), []).append(variant)
    return list(groups.values())


def drawn_points(scene: Scene, count: int, seed: int) -> list[dict[str, float]]:
    """From the training distribution."""
    contexts = Contexts(scene, torch.device("cpu")).draw(streams.derive(~torch.arange(count), seed))
    return [{axis.name: axis.value(u) for axis, u in zip(scene.axes, row, strict=True)} for row in contexts.tolist()]


def axis_ends(scene: Scene) -> list[PointVariant]:
    middle = {axis.name: axis.value(0.5) for axis in scene.axes}
    return [
        point_variant(f"{axis.name}-{end}", middle | {axis.name: axis.value(share)}, scene.mjcf)
        for axis in scene.axes
        for share, end in enumerate(("low", "high"))
        if axis.varies
    ]


def sees_images(blueprint: Blueprint, design: ObservationDesign) -> bool:
    terms = blueprint.observations(design)
    blueprint.environment(1, None, terms).reset(0)
    return any("camera" in term.reads for (group, _), term in terms.terms.items() if group == "policy")


def check_variants(
    blueprint: Blueprint, variants: Sequence[PointVariant], images: bool, seed: int
) -> list[VariantCheck]:
    checks = {c.variant.id: c for batch in batches(variants) for c in _check(blueprint, batch, images, seed)}
    return [checks[variant.id] for variant in variants]


def _check(blueprint: Blueprint, variants: Sequence[PointVariant], images: bool, seed: int) -> list[VariantCheck]:
    env = staged(blueprint, [variant.values for variant in variants for _ in range(EPISODES)], seed)
    scene = env.layout.scene
    oracle = blueprint.oracle(env)
    looks = images and scene.plan.setting != "layout"
    seen = torch.zeros_like(env.frame["success"])

    def watching(state: State) -> Tensor:
        if looks:
            seen.logical_or_(_in_view(env) & ~state.grasped)
        return oracle(state)

    episodes = record(env, watching, env.episode_steps)
    closest = torch.zeros(len(episodes))
    frames = episodes.frames
    if scene.grasp:
        closest = torch.where(episodes.within, (frames["grasp_pos"] - frames["tcp_pos"]).norm(dim=-1), torch.inf).amin(
            0
        )
    checks = []
    for index, variant in enumerate(variants):
        own = slice(index * EPISODES, (index + 1) * EPISODES)
        endings = episodes.last("failures")[own].any(0).tolist()
        checks.append(
            VariantCheck(
                variant=variant,
                episodes=EPISODES,
                successes=int(episodes.succeeded[own].sum()),
                steps=float(episodes.lengths[own].float().mean()),
                closest=float(closest[own].median()),
                clearance=scene.grasp and scene.gripper.max_width - scene.grasp.width * variant.values.get("scale", 1),
                seen=bool(2 * seen[own].sum() > EPISODES) if looks else None,
                ended_by=[name for name, ended in zip(env.failures, endings, strict=True) if ended],
            )
        )
    return checks


def _in_view(env: Environment) -> Tensor:
    """Inside the picture, with nothing before it but the part of the asset that it belongs to."""
    assert env.camera
    frame = env.frame
    model = env.layout.model
    offset = frame.get("grasp_pos", frame["object_pos"]) - frame["camera_pos"]
    local = rotate(inverse(frame["camera_quat"]), offset)
    distance = offset.norm(dim=-1)
    hits = env.camera.cast((offset / distance[:, None])[:, None])
    own = torch.tensor((model.geom_bodyid == env.layout.object_body).nonzero()[0], device=env.device)
    clear = (hits.geom[:, 0] < 0) | (hits.distance[:, 0] >= distance) | torch.isin(hits.geom[:, 0], own)
    return clear & (local[:, :2].abs().amax(-1) <= env.camera.half_width * local[:, 2])
