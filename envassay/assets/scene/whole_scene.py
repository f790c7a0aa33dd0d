"""The entities of a user's whole scene, and the little that is changed in it."""

from collections.abc import Collection, Iterator

import mujoco
import numpy as np

from envassay.assets.scene.parts import collides, subtree
from envassay.assets.scene.robot import robot_tops
from envassay.assets.scene.table import give_surface
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Entity
from envassay.manifests.inputs.robot import Embodiment

MOST_WORLD_FIXTURES = 6
"""With more geoms than this, such as the steps of a stair, the world is one fixture."""
WORLD = "world"
FIRM_IMPRATIO = 10
LONGEST_STEP = 0.005
"""Seconds. MuJoCo softens a contact whose time constant is less than two steps."""
LONGEST_IMPLICIT_STEP = 0.004
"""Seconds. Only the discrete integrator solves contacts with the servos' damping, so the others need a shorter step."""


def prepare_fixtures(spec: mujoco.MjSpec) -> None:
    """Name the world's geoms, since a sensor needs a name, and fix mocap bodies, since nothing moves them."""
    for index, geom in enumerate(spec.worldbody.geoms):
        geom.name = geom.name or f"fixture:{index}"
    for body in spec.bodies:
        body.mocap = False


def find_entities(model: mujoco.MjModel, embodiment: Embodiment) -> list[Entity]:
    tops = robot_tops(model, embodiment)
    others = list(_others(model, tops))
    taken = {model.body(body).name for body in range(model.nbody)} | {entity.name for entity in others}
    robots = []
    for top in tops:
        body = model.body(top).name
        # An attached model's prefix names it better than its base link does.
        prefix = body.rpartition("/")[0]
        name = prefix if prefix and prefix not in taken else body
        taken.add(name)
        robots.append(Entity(name=name, kind="robot", body=body))
    return [*robots, *others]


def is_free(model: mujoco.MjModel, body: int) -> bool:
    return bool(model.body_jntnum[body]) and model.jnt_type[model.body_jntadr[body]] == mujoco.mjtJoint.mjJNT_FREE


def _others(model: mujoco.MjModel, robots: Collection[int]) -> Iterator[Entity]:
    solid = [geom for geom in range(model.ngeom) if collides(model, geom)]
    of_the_world = [geom for geom in solid if model.geom_bodyid[geom] == 0]
    if len(of_the_world) > MOST_WORLD_FIXTURES:
        yield Entity(name=WORLD, kind="fixture", body=WORLD)
    else:
        for geom in of_the_world:
            name = model.geom(geom).name
            is_taken = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) >= 0
            yield Entity(name=f"{WORLD}/{name}" if is_taken else name, kind="fixture", geom=name)
    solid_bodies = set(model.geom_bodyid[solid].tolist())
    claimed = {body for top in robots for body in subtree(model, top)}
    for top in range(1, model.nbody):
        if top in claimed:
            continue
        tree = subtree(model, top)
        if not claimed.isdisjoint(tree):  # it carries a robot
            tree = [top]
        claimed |= set(tree)
        if solid_bodies.isdisjoint(tree):
            continue
        name = model.body(top).name
        if is_free(model, top):
            yield Entity(name=name, kind="object", body=name)
        else:
            yield Entity(name=name, kind="articulated" if model.body_jntnum[tree].any() else "fixture", body=name)


def adopt_object(spec: mujoco.MjSpec, name: str, mass: float, friction: float, field: str, is_first: bool) -> None:
    """Give one of the scene's free bodies the mass and the friction of its records."""
    model = spec.compile()
    top = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)
    tree = subtree(model, max(top, 0))
    if top < 0 or not is_free(model, top) or model.body_jntnum[tree].sum() > 1:
        raise InputError("request.yaml", field, f"{name!r} is not a free rigid body of the scene")
    factor = mass / model.body_subtreemass[top]
    for body in (spec.body(model.body(index).name) for index in tree):
        body.mass *= factor
        body.inertia = factor * np.array(body.inertia)
        for geom in body.geoms:
            give_surface(geom, friction, is_first)


def doubtful_options(option: mujoco.MjOption) -> list[str]:
    """Describe the solver options that can spoil a grip. They stay as the user has them."""
    found = []
    if option.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL or option.impratio < FIRM_IMPRATIO:
        cone = mujoco.mjtCone(option.cone).name.removeprefix("mjCONE_").lower()
        found.append(
            f'With cone="{cone}" and impratio="{option.impratio:g}" a held object creeps out; '
            f'try cone="elliptic" and impratio="{FIRM_IMPRATIO}".'
        )
    if option.integrator in (mujoco.mjtIntegrator.mjINT_EULER, mujoco.mjtIntegrator.mjINT_RK4):
        found.append('Its integrator treats the servos\' damping explicitly, so they may chatter; try "implicitfast".')
    if option.timestep > LONGEST_STEP:
        found.append(f"Contacts are soft at a time step of {option.timestep:g} s; try a runtime.dt of 0.005.")
    if option.timestep > LONGEST_IMPLICIT_STEP and option.integrator != mujoco.mjtIntegrator.mjINT_DISCRETE:
        found.append(
            f"With its integrator, jaws can chatter and sink into an object at a time step of {option.timestep:g} s; "
            'try integrator="discrete", or a runtime.dt of 0.002.'
        )
    return found
