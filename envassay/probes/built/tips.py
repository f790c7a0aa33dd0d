"""Measures the shell distance at each sole and each fingertip. It needs no scene."""

from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from envassay.assets.geometry.shell_distance import CollisionShell, Shell
from envassay.assets.geometry.surfaces import transformed
from envassay.assets.scene.jaws import colliders_of
from envassay.assets.scene.parts import subtree
from envassay.assets.scene.robot import load_hulls, load_robot, make_simulated
from envassay.assets.scene.shells import visual_meshes
from envassay.manifests.inputs.robot import Embodiment
from envassay.probes.built.shells import AlignedBox, RegionSample, ShellPair, zone_of

DEPTH = 0.01
"""How far back from the tip the region reaches, in metres."""
FAR = 0.2
NEAR = 2
"""Colliders that end this many depths behind the tip are not looked at."""


def survey_tips(folder: Path, embodiment: Embodiment) -> Iterator[RegionSample]:
    """Sample the end of each leg and finger, in a frame whose z axis points out of it."""
    spec, drawn = load_robot(folder, embodiment)
    model = make_simulated(spec, drawn, embodiment, load_hulls(folder, embodiment)).compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for name, group in embodiment.groups.items():
        tip = group.foot or group.tool
        if tip is None:
            continue
        top = model.body(tip.body).id
        visuals: list[Trimesh] = []
        colliders: list[Trimesh] = []
        bodies = [
            model.body(body).name for body in subtree(model, top) if model.body_weldid[body] == model.body_weldid[top]
        ]
        for body in bodies:
            pose = np.linalg.inv(_pose(data, tip.body)) @ _pose(data, body)
            visuals += [transformed(mesh, pose) for mesh in visual_meshes(drawn, drawn.body(body).id)]
            colliders += [transformed(mesh, pose) for mesh in colliders_of(model, body)]
        frame = np.eye(4)
        frame[:3, :3] = Rotation.from_quat(tip.quat, scalar_first=True).as_matrix()
        frame[:3, 3] = tip.pos
        box = AlignedBox(np.array([-FAR, -FAR, -DEPTH]), np.full(3, FAR))
        # A piece that is left out could only have been nearer, so no distance comes out too small.
        near = [piece for piece in colliders if _depth(piece, frame) < NEAR * DEPTH] or colliders
        pair = ShellPair(Shell(visuals), CollisionShell(near))
        zones = [
            zone_of(body, np.linalg.inv(_pose(data, body)) @ _pose(data, tip.body) @ frame, box) for body in bodies
        ]
        what = f"{'sole' if group.foot else 'fingertip'} {name}"
        samples = pair.samples(frame, [box])
        yield pair.survey(frame, samples, ("xz", "xy"), name=what, owner="robot", bodies=bodies, zones=zones)


def _depth(piece: Trimesh, frame: np.ndarray) -> float:
    """Give how far behind the tip a piece ends."""
    return -float(((piece.vertices - frame[:3, 3]) @ frame[:3, 2]).max())


def _pose(data: mujoco.MjData, body: str) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = data.body(body).xmat.reshape(3, 3)
    pose[:3, 3] = data.body(body).xpos
    return pose
