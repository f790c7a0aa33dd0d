"""Turns the bodies and joints of any source format into an asset: one tree, fixed bodies merged, joints at zero."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from trimesh import Trimesh

from envassay.assets.geometry.convex import hull
from envassay.assets.geometry.inertia import (
    combined,
    impossible_centre,
    impossible_moments,
    impossible_spread,
    transformed_inertial,
    usable_inertial,
)
from envassay.assets.geometry.surfaces import transformed
from envassay.assets.model import AssetModel, Inertial, Joint, Link
from envassay.manifests.errors import InputError

WORLD = ""
"""The key of the body that holds whatever the source leaves static."""


@dataclass
class SourceBody:
    """A source body is in SI units and the asset's frame, where the source places it."""

    name: str
    visuals: list[Trimesh] = field(default_factory=list)
    colliders: list[Trimesh] = field(default_factory=list)
    collision_sources: list[Trimesh] = field(default_factory=list)
    """The colliders before they were made convex."""
    inertial: Inertial | None = None

    @property
    def has_geometry(self) -> bool:
        return bool(self.visuals or self.colliders)


@dataclass(frozen=True)
class SourceJoint:
    key: str
    first: str
    second: str
    joint: Joint | None = None
    """How the second body moves on the first, or None if it is fixed to it."""
    to_zero: np.ndarray = field(default_factory=lambda: np.eye(4))
    """Moves the second body from where the source places it to the joint's zero."""


class _LinkTree(NamedTuple):
    groups: dict[str, list[SourceBody]]
    """The bodies of each link, by the key of its first."""
    joints: list[Joint]
    """The joints between those keys, in the source's order."""


def identifier(name: str) -> str:
    """Return the name in a form that both USD and MuJoCo accept."""
    return re.sub(r"^(?=\d|$)|[^A-Za-z0-9_]", "_", name)


def listed(names: Iterable[str], most: int = 4) -> str:
    unique = list(dict.fromkeys(names))
    shown = ", ".join(unique[:most])
    if len(unique) > most:
        return f"{shown} and {len(unique) - most} more"
    return shown


def assemble(
    path: Path,
    name: str,
    bodies: dict[str, SourceBody],
    connections: Sequence[SourceJoint],
    root: str,
    losses: list[str],
    proposes: bool = True,
) -> AssetModel:
    """Join the bodies into one asset.

    The keys of `bodies` are what errors cite. The root is used unless a connection to the world sets another.
    An impossible inertia is replaced with a note if the import `proposes`, and is refused otherwise.
    """
    bodies = dict(bodies)
    grounded = [each for each in connections if WORLD in (each.first, each.second)]
    if grounded or root == WORLD:
        root = WORLD
    elif bodies.pop(WORLD).has_geometry:
        losses.append("Static geometry that no joint attaches to the asset, such as a floor, is left out.")
    if not any(body.has_geometry for body in bodies.values()):
        raise InputError(path, None, "holds no geometry that can be imported")

    bodies = {key: _with_usable_inertia(path, key, body, proposes, losses) for key, body in bodies.items()}
    groups, joints = _walk(path, bodies, connections, root)
    if root == WORLD and not bodies[WORLD].has_geometry and len(groups[WORLD]) > 1:
        groups[WORLD].pop(0)  # so that the link is named after a body of the source
    link_names = _unique(group[0].name for group in groups.values())
    names = dict(zip(groups, link_names, strict=True))
    collides = any(body.colliders for body in bodies.values())
    if not collides:
        losses.append("The source has no collider, so the convex hull of each visual is used.")
    links = tuple(_merge(path, key, names[key], group, collides, losses) for key, group in groups.items())
    joint_names = _unique(joint.name for joint in joints)
    joints = [
        replace(joint, name=joint_name, parent=names[joint.parent], child=names[joint.child])
        for joint, joint_name in zip(joints, joint_names, strict=True)
    ]
    return AssetModel(identifier(name), links, tuple(joints), tuple(dict.fromkeys(losses)))


def _with_usable_inertia(path: Path, key: str, body: SourceBody, proposes: bool, losses: list[str]) -> SourceBody:
    meshes = body.visuals or body.colliders
    if not (body.inertial and meshes):  # exporters mark a frame with a point mass, which has no inertia of its own
        return body
    if not proposes:
        if reason := impossible_moments(np.linalg.eigvalsh(body.inertial.inertia)):
            raise InputError(path, key or body.name, reason)
        return body
    inertial, note = usable_inertial(body.inertial, body.name, meshes)
    if note:
        losses.append(note)
    return replace(body, inertial=inertial)


def _walk(path: Path, bodies: dict[str, SourceBody], connections: Sequence[SourceJoint], root: str) -> _LinkTree:
    """Walk out from the root, and group the bodies that are fixed to each other into links."""
    rank = {key: index for index, key in enumerate(bodies)}
    poses = {root: np.eye(4)}
    link_of = {root: root}
    groups = {root: [bodies[root]]}
    joints = {}
    waiting = dict(enumerate(connections))

    def rank_of_child(index: int) -> int:
        connection = waiting[index]
        return rank[connection.second if connection.first in poses else connection.first]

    while True:
        reachable = [index for index, each in waiting.items() if each.first in poses or each.second in poses]
        if not reachable:
            break
        index = min(reachable, key=rank_of_child)
        connection = waiting.pop(index)
        backwards = connection.first not in poses
        if backwards:
            parent, child = connection.second, connection.first
        else:
            parent, child = connection.first, connection.second
        if child in poses:
            if connection.joint is None and link_of[child] == link_of[parent]:
                continue
            raise InputError(path, connection.key, "closes a loop of joints; only a tree can be imported")
        to_zero = np.linalg.inv(connection.to_zero) if backwards else connection.to_zero
        poses[child] = poses[parent] @ to_zero
        link_of[child] = child if connection.joint else link_of[parent]
        groups.setdefault(link_of[child], []).append(_placed(bodies[child], poses[child]))
        if joint := connection.joint:
            frame = poses[connection.first]
            joints[index] = replace(
                joint,
                parent=link_of[parent],
                child=child,
                anchor=frame[:3, :3] @ joint.anchor + frame[:3, 3],
                # Turning the axis round keeps the source's limits, target and sign.
                axis=frame[:3, :3] @ joint.axis * (-1 if backwards else 1),
            )
    loose = [key for key in bodies if key not in poses]
    if loose:
        message = f"no joint connects it to {root or 'the fixed part'}; an asset is one object, so join or remove it"
        raise InputError(path, loose[0], message)
    return _LinkTree(groups, [joints[index] for index in sorted(joints)])


def _placed(body: SourceBody, pose: np.ndarray) -> SourceBody:
    return SourceBody(
        name=body.name,
        visuals=[transformed(mesh, pose) for mesh in body.visuals],
        colliders=[transformed(mesh, pose) for mesh in body.colliders],
        collision_sources=[transformed(mesh, pose) for mesh in body.collision_sources],
        inertial=transformed_inertial(body.inertial, pose) if body.inertial else None,
    )


def _merge(path: Path, key: str, name: str, group: list[SourceBody], collides: bool, losses: list[str]) -> Link:
    visuals = tuple(mesh for body in group for mesh in body.visuals)
    if collides:
        colliders = tuple(mesh for body in group for mesh in body.colliders)
    else:
        colliders = tuple(hull(visual) for visual in visuals)
    if colliders and not visuals:
        visuals = tuple(mesh for body in group for mesh in body.collision_sources)
        losses.append(f"{name} has no visual geometry, so its collision geometry stands in for its true surface.")
    if visuals and not colliders:
        losses.append(f"{name} has no collider in the source, so it touches nothing.")

    stated = [body.inertial for body in group if body.inertial]
    solid = [body for body in group if (body.colliders if collides else body.visuals)]
    without_mass = [body.name for body in solid if not body.inertial]
    if stated and without_mass:
        parts = listed(without_mass)
        losses.append(f"The mass of {name} is left out, because none is stated for {parts}, a part of it.")
    inertial = combined(stated) if stated and not without_mass else None
    if inertial and visuals:
        reason = impossible_centre(inertial, visuals + colliders) or impossible_spread(inertial, visuals + colliders)
        if reason:
            raise InputError(path, key or name, reason)
    return Link(name, visuals, colliders, inertial)


def _unique(names: Iterable[str]) -> list[str]:
    taken: list[str] = []
    for name in map(identifier, names):
        candidate = name
        copy = 1
        while candidate in taken:
            copy += 1
            candidate = f"{name}_{copy}"
        taken.append(candidate)
    return taken
