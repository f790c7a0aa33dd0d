"""Proposes a mass and an inertia for each link of a robot whose file states none, or one that cannot be."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.geometry.inertia import principal_axes, usable_inertial
from envassay.assets.geometry.surfaces import sphere
from envassay.assets.importers.model_file import UNBOUNDED, compile_spec, geom_mesh
from envassay.assets.importers.stated_inertia import set_aside_impossible
from envassay.assets.model import Inertial
from envassay.assets.scene.compose import quaternion, rotation
from envassay.manifests.inputs.robot import LinkInertial

DEFAULT_DENSITY = 1000.0
"""What MuJoCo gives a geom that states neither a mass nor a density."""
LEAST_MASS = 0.01
LEAST_RADIUS = 0.02
"""A moving link that has no shape and no mass is taken for a ball of this mass and radius."""
NEGLIGIBLE = 1e-9
MARKER_MASS = 1e-3
"""A lighter body only marks a place, and nothing depends on its inertia unless that is large."""
REACH_ALLOWANCE = 5.0
"""How far past its shapes a link's mass may be spread. A link's inertia often includes a motor that is not drawn."""


class ProposedMasses(NamedTuple):
    inertials: dict[str, LinkInertial]
    notes: list[str]


def propose_masses(spec: mujoco.MjSpec, path: Path, prefix: str = "") -> ProposedMasses:
    """Look at every body of a model whose bodies have names. The model is changed so that it compiles."""
    unstated = {body.name for body in spec.bodies[1:] if _states_no_mass(body)}
    impossible = set_aside_impossible(spec)
    model = compile_spec(spec, path)
    inertials = {}
    assumed = []
    notes = []
    for body in map(model.body, range(1, model.nbody)):
        name = prefix + body.name
        axes = rotation(body.iquat).as_matrix()
        inertia = axes @ impossible.get(body.id, np.diag(body.inertia)) @ axes.T
        stated = Inertial(float(body.mass[0]), body.ipos.copy(), inertia)
        geoms = np.flatnonzero(model.geom_bodyid == body.id).tolist()
        shapes = [geom_mesh(model, geom) for geom in geoms if model.geom_type[geom] not in UNBOUNDED]
        moves = bool(body.weldid[0])
        matters = stated.mass >= MARKER_MASS or np.trace(inertia) > MARKER_MASS * LEAST_RADIUS**2
        if body.jntnum[0] and model.body_mass[model.body_weldid == body.id].sum() < NEGLIGIBLE:
            ball = Inertial(LEAST_MASS, np.zeros(3), 0.4 * LEAST_MASS * LEAST_RADIUS**2 * np.eye(3))
            inertials[name] = _record(ball)
            notes.append(f"The link {name} moves, but has no mass; {LEAST_MASS:g} kg is proposed.")
        elif body.name in unstated and moves and stated.mass > NEGLIGIBLE:
            inertials[name] = _record(stated)
            assumed.append(f"{name} {stated.mass:.3g}")
        elif stated.mass > NEGLIGIBLE and (_is_refused(impossible.get(body.id)) or (moves and shapes and matters)):
            proposed, note = usable_inertial(stated, name, shapes or [sphere(_radius_for(stated))], REACH_ALLOWANCE)
            if note:
                inertials[name] = _record(proposed)
                notes.append(note)
    if assumed:
        notes.append(
            f"The model states no mass for {len(assumed)} links. These are proposed, in kg, from their shapes at the "
            f"density of water: {', '.join(assumed)}. Correct them under assembly.inertials."
        )
    return ProposedMasses(inertials, notes)


def _states_no_mass(body: mujoco.MjsBody) -> bool:
    weighed = [geom for geom in body.geoms if np.isnan(geom.mass) and geom.density]
    return not body.explicitinertial and any(geom.density == DEFAULT_DENSITY for geom in weighed)


def _is_refused(impossible: np.ndarray | None) -> bool:
    """MuJoCo takes a point mass, but no other impossible inertia."""
    return impossible is not None and bool(impossible.any())


def _radius_for(stated: Inertial) -> float:
    """Give a link without a shape the radius of the ball that would have its inertia."""
    spread = np.abs(np.nan_to_num(np.trace(stated.inertia), posinf=0, neginf=0)) / (1.2 * stated.mass)
    return float(np.clip(np.sqrt(spread), LEAST_RADIUS, 10 * LEAST_RADIUS))


def _record(inertial: Inertial) -> LinkInertial:
    moments, axes = principal_axes(inertial.inertia)
    low, middle, high = (float(f"{moment:.6g}") for moment in moments)
    return LinkInertial(
        mass=float(f"{inertial.mass:.6g}"),
        centre=(inertial.centre.round(6) + 0.0).tolist(),
        moments=(low, middle, min(high, float(f"{0.9999 * (low + middle):.6g}"))),
        quat=(np.round(quaternion(Rotation.from_matrix(axes)), 6) + 0.0).tolist(),
    )
