"""Which bodies of an unknown model should keep still under zero actions, told by what the environment does to them."""

from dataclasses import dataclass

import numpy as np

from envassay.subjects.episode import Episode
from envassay.subjects.external.bridge.readings import FREE, SLIDE
from envassay.subjects.subject import Subject

CONNECT = 0
WELD = 1
JOINT = 0
SITE = 6
AFFINE = 1
INTEGRATOR = 1
AT_TARGET = 2e-3
"""Metres or radians between a servo's target and its joint, within which it is told to stay."""
PUSH_STEPS = 3
RELEASE_STEPS = 20


@dataclass(frozen=True)
class Response:
    """This is how the environment responds to a push that is then let go."""

    pushed_dofs: np.ndarray
    pushed_bodies: np.ndarray
    accumulates: np.ndarray
    """By control, whether it stays where the push took it, so that a zero action means "stay"."""
    commanded: np.ndarray
    """By control, whether the push changed it at all."""


@dataclass(frozen=True)
class Roles:
    driven: np.ndarray
    """By body, whether the environment moves it or anything jointed to it."""
    objects: dict[int, np.ndarray]
    """Loose bodies that start at rest, with their sliding degrees of freedom."""
    held: list[int]
    """Bodies that servos or a mocap weld are told to keep where they are."""


def respond(subject: Subject) -> Response:
    seed = subject.effort.seed
    actions = subject.idle(PUSH_STEPS + RELEASE_STEPS)
    still = subject.play(actions, seed, read=["state"])[0].physics["ctrl"]
    actions[:PUSH_STEPS] = 0.6 if subject.about.discrete else 0.3
    pushed = subject.play(actions, seed, read=["state", "forces"])[0].physics
    accumulates = np.zeros(still.shape[1], bool)
    commanded = np.ones(still.shape[1], bool)
    last = min(len(still), len(pushed["ctrl"])) - 1
    if pushed["ctrl"].shape[1] == still.shape[1] and last > 2 * PUSH_STEPS:
        moved, earlier, kept = (np.abs(pushed["ctrl"][step] - still[step]) for step in (PUSH_STEPS, last - 1, last))
        commanded = moved > 0
        # A filtered absolute target is on its way back.
        accumulates = commanded & (kept > moved / 2) & (kept > 0.99 * earlier)
    # Step 0 is left out, since it may show the forces of the episode before.
    dofs, bodies = (pushed[name][1:].sum(0) > 0 for name in ("pushed_dofs", "pushed_bodies"))
    return Response(dofs, bodies, accumulates, commanded)


def roles(episode: Episode, response: Response, resting_speed: float) -> Roles:
    model = episode.structure
    tree = _trees(model["body_parentid"], model["body_dofnum"])
    moved = [*model["dof_bodyid"][response.pushed_dofs], *np.flatnonzero(response.pushed_bodies)]
    moved += list(model["jnt_bodyid"][model["actuator_trnid"][model["actuator_trntype"] == JOINT, 0]])
    mocap = _below(model["body_parentid"], model["body_mocapid"] >= 0)
    welded = [body for pair in _tied(model) for body, other in (pair, pair[::-1]) if mocap[other] and tree[body]]
    driven = (np.isin(tree, tree[moved + welded]) & (tree > 0)) | mocap

    objects = {}
    for root in (int(root) for root in np.unique(tree) if root and not driven[root]):
        kinds = model["jnt_type"][model["jnt_bodyid"] == root]
        dofs = np.flatnonzero(model["dof_bodyid"] == root)
        sliding = dofs[:3] if kinds[0] == FREE else dofs[model["jnt_type"][model["dof_jntid"][dofs]] == SLIDE]
        # One slide is a button or a drawer, and what starts in motion was thrown on purpose.
        if len(sliding) > 1 and np.linalg.norm(episode.physics["qvel"][0, sliding]) <= resting_speed:
            objects[root] = sliding

    loose_joint = np.ones(len(model["jnt_type"]), bool)
    loose_joint[_staying(episode, response)] = False
    limp = _below(model["body_parentid"], np.isin(np.arange(len(tree)), model["jnt_bodyid"][loose_joint]))
    return Roles(driven, objects, sorted({*map(int, welded), *np.flatnonzero(~limp & (tree > 0)).tolist()}))


def _trees(parents: np.ndarray, dofs: np.ndarray) -> np.ndarray:
    """Give each body's highest ancestor that has a joint, and zero for what is fixed."""
    tree = np.zeros(len(parents), int)
    for body in range(1, len(parents)):
        tree[body] = tree[parents[body]] or (body if dofs[body] else 0)
    return tree


def _below(parents: np.ndarray, marked: np.ndarray) -> np.ndarray:
    marked = marked.copy()
    for body in range(1, len(parents)):
        marked[body] |= marked[parents[body]]
    return marked


def _tied(model: dict[str, np.ndarray]) -> list[tuple[int, int]]:
    pairs = []
    for index in np.flatnonzero(np.isin(model["eq_type"], (CONNECT, WELD)) & (model["eq_active0"] != 0)):
        ends = [model["eq_obj1id"][index], model["eq_obj2id"][index]]
        first, second = model["site_bodyid"][ends] if model["eq_objtype"][index] == SITE else ends
        pairs.append((int(first), int(second)))
    return pairs


def _staying(episode: Episode, response: Response) -> list[int]:
    """List the joints that a zero action tells to stay. A motor goes limp, and an absolute target may lie elsewhere."""
    model = episode.structure
    physics = episode.physics
    parameters = episode.parameters
    joints = []
    servos = (model["actuator_trntype"] == JOINT) & (model["actuator_biastype"] == AFFINE)
    for servo in np.flatnonzero(servos) if len(physics["ctrl"]) > 1 else ():
        joint = model["actuator_trnid"][servo, 0]
        control = model["actuator_ctrladr"][servo]
        offset, stiffness, damping = parameters["actuator_biasprm"][servo, :3]
        gear = parameters["actuator_gear"][model["actuator_outadr"][servo], 0]
        pull = parameters["actuator_gainprm"][servo, 0] * physics["ctrl"][1, control] + offset
        at_target = (
            abs(pull + stiffness * gear * physics["qpos"][0, model["jnt_qposadr"][joint]]) <= -stiffness * AT_TARGET
        )
        relative = response.accumulates[control] or model["actuator_dyntype"][servo] == INTEGRATOR
        # A velocity servo that no action reaches is a damper beside a motor, as Isaac Lab's effort actions have.
        holds = stiffness < 0 or (damping < 0 and response.commanded[control])
        if holds and (at_target or relative):
            joints.append(int(joint))
    return joints
