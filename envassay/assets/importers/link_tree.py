"""Turns the bodies and joints of any source format into an asset: one tree, fixed bodies merged, joints at zero."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from trimesh import Trimesh

from envassay.assets.geometry.convex import hull
from envassay.assets.geometry.inertia import combined, impossible_for_shape, moved
from envassay.assets.geometry.surfaces import transformed
from envassay.assets.model import AssetModel, Inertial, Joint, Link
from envassay.manifests.errors import InputError

WORLD = ""
"""The key of the body that holds whatever the source leaves static."""


@dataclass
class SourceBody:
    """In SI units and the asset's frame, where the source places it."""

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


def identifier(name: str) -> str:
    """The name as both USD and MuJoCo accept it."""
    return re.sub(r"^(?=\d|$)|[^A-Za-z0-9_]", "_", name)


def listed(names: Iterable[str], most: int = 4) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")


def assemble(
    path: Path,
    name: str,
    bodies: dict[str, SourceBody],
    connections: Sequence[SourceJoint],
    root: str,
    losses: list[str],
) -> AssetModel:
    """Keys of `bodies` are what errors cite. The root is used unless a connection to the world sets another."""
    bodies = dict(bodies)
    grounded = [each for each in connections if WORLD in (each.first, each.second)]
    if grounded or root == WORLD:
        root = WORLD
    elif bodies.pop(WORLD).has_geometry:
        losses.append("Static geometry that no joint attaches to the asset, such as a floor, is left out.")
    if not any(body.has_geometry for body in bodies.values()):
        raise InputError(path, None, "holds no geometry that can be imported")

    groups, joints = _walk(path, bodies, connections, root)
    if root == WORLD and not bodies[WORLD].has_geometry and len(groups[WORLD]) > 1:
        groups[WORLD].pop(0)  # so that the link is named after a body of the source
    names = dict(zip(groups, _unique(group[0].name for group in groups.values()), strict=True))
    collides = any(body.colliders for body in bodies.values())
    if not collides:
        losses.append("The source has no collider, so the convex hull of each visual is used.")
    links = tuple(_merge(path, key, names[key], group, collides, losses) for key, group in groups.items())
    named = zip(joints, _unique(joint.name for joint in joints), strict=True)
    joints = [replace(joint, name=new, parent=names[joint.parent], child=names[joint.child]) for joint, new in named]
    return AssetModel(identifier(name), links, tuple(joints), tuple(dict.fromkeys(losses)))


def _walk(
    path: Path, bodies: dict[str, SourceBody], connections: Sequence[SourceJoint], root: str
) -> tuple[dict[str, list[SourceBody]], list[Joint]]:
    """The bodies of each link, by the key of its first, and the joints between those keys, in the source's order."""
    rank = {key: index for index, key in enumerate(bodies)}
    poses = {root: np.eye(4)}
    link_of = {root: root}
    groups = {root: [bodies[root]]}
    joints = {}
    waiting = dict(enumerate(connections))
    while reachable := [index for index, each in waiting.items() if each.first in poses or each.second in poses]:
        index = min(reachable, key=lambda i: rank[waiting[i].second if waiting[i].first in poses else waiting[i].first])
        connection = waiting.pop(index)
        backwards = connection.first not in poses
        parent, child = (connection.second, connection.first) if backwards else (connection.first, connection.second)
        if child in poses:
            if connection.joint is None and link_of[child] == link_of[parent]:
                continue
            raise InputError(path, connection.key, "closes a loop of joints; only a tree can be imported")
        pose = poses[parent]
        poses[child] = pose @ (np.linalg.inv(connection.to_zero) if backwards else connection.to_zero)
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
    if loose := [key for key in bodies if key not in poses]:
        message = f"no joint connects it to {root or 'the fixed part'}; an asset is one object, so join or remove it"
        raise InputError(path, loose[0], message)
    return groups, [joints[index] for index in sorted(joints)]


def _placed(body: SourceBody, pose: np.ndarray) -> SourceBody:
    visuals, colliders, sources = (
        [transformed(mesh, pose) for mesh in meshes]
        for meshes in (body.visuals, body.colliders, body.collision_sources)
    )
    return SourceBody(body.name, visuals, colliders, sources, moved(body.inertial, pose) if body.inertial else None)


def _merge(path: Path, key: str, name: str, group: list[SourceBody], collides: bool, losses: list[str]) -> Link:
    visuals = tuple(mesh for body in group for mesh in body.visuals)
    colliders = tuple(mesh for body in group for mesh in body.colliders) if collides else tuple(map(hull, visuals))
    if colliders and not visuals:
        visuals = tuple(mesh for body in group for mesh in body.collision_sources)
        losses.append(f"{name} has no visual geometry, so its collision geometry stands in for its true surface.")
    if visuals and not colliders:
        losses.append(f"{name} has no collider in the source, so it touches nothing.")

    stated = [body.inertial for body in group if body.inertial]
    unweighed = [body.name for body in group if not body.inertial and (body.colliders if collides else body.visuals)]
    if stated and unweighed:
        losses.append(f"The mass of {name} is left out, because none is stated for {listed(unweighed)}, a part of it.")
    inertial = combined(stated) if stated and not unweighed else None
    if inertial and visuals and (reason := impossible_for_shape(inertial, visuals + colliders)):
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
