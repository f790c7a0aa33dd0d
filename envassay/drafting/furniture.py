"""Puts an articulated asset where the arm can follow its handle from closed to open."""

from dataclasses import dataclass
from itertools import product

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.compose import HALF_TURN, attach, quaternion, rotation, tool_offset
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.table import lowest_point, table_and_asset
from envassay.assets.scene.travel import joint_of, moved_by, travel_of
from envassay.drafting.chain import rounded
from envassay.drafting.placement import Arrangement, arm_range, comfort, home_record
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.design import Travel
from envassay.manifests.inputs.request import Action, Placement, Runtime, Success
from envassay.manifests.inputs.robot import Box, Embodiment, Safety

TRAVELS = {"slide": 0.15, "hinge": np.pi / 3}
"""What counts as open, unless that is more than most of the joint's range."""
STOPS = np.array([0, 0.2, 0.4, 0.6, 0.8, 1, 1.08])


@dataclass(frozen=True)
class Option:
    score: float
    home: np.ndarray
    position: np.ndarray
    turn: Rotation
    path: np.ndarray


class Bench:
    """The arm and the asset in one model, so that a pose in which they collide is seen."""

    def __init__(self, robot: mujoco.MjSpec, embodiment: Embodiment, asset: AssetModel, travel: Travel) -> None:
        spec = table_and_asset(asset, 1.0, 1.0, 0.005)
        attach(spec, robot, embodiment)
        self.arm = ArmKinematics(spec.compile(), embodiment, names.TOOL_SITE, names.ROBOT)
        self.travel = travel

    def put(self, position: np.ndarray, turn: Rotation, opened: float) -> None:
        data = self.arm.data
        data.mocap_pos[0] = position
        data.mocap_quat[0] = quaternion(turn)
        data.joint(self.travel.joint).qpos = self.travel.closed + self.travel.direction * opened


def draft_furniture(
    robot: mujoco.MjSpec, embodiment: Embodiment, poses: np.ndarray, asset: AssetModel, grasp: Grasp, starts_open: bool
) -> Arrangement:
    assert embodiment.gripper
    joint = joint_of(asset, grasp)
    distance = rounded(min(TRAVELS[joint.kind], 0.85 * np.ptp(joint.range or (0, 10))), 4)
    travel = travel_of(asset, grasp, distance, starts_open)
    bench = Bench(robot, embodiment, asset, travel)
    reach, starts = arm_range(bench.arm, poses)
    spread = rounded(0.02 * reach, 3)
    standoff = embodiment.gripper.pad + 0.07 * reach
    floor = -lowest_point(asset, np.eye(4)[0])
    stops = distance * (STOPS[-2::-1] if starts_open else STOPS)
    motions = [moved_by(travel, opened) for opened in stops]

    options: list[Option] = []
    for bearing in (0, np.pi / 2, -np.pi / 2, np.pi):
        for share, angle, held in product(
            np.arange(0.4, 0.85, 0.1),
            np.radians(np.arange(-90, 91, 30)),
            (rotation(grasp.quat), rotation(grasp.quat) * HALF_TURN),
        ):
            centre = grasp.pos + held.apply((0, tool_offset(embodiment.gripper, grasp.width), 0))
            approach = held.apply((0, 0, 1))
            turn = Rotation.from_euler("z", bearing + angle - np.arctan2(approach[1], approach[0]))
            position = np.array(
                [*(share * reach * np.array([np.cos(bearing), np.sin(bearing)]) - turn.apply(centre)[:2]), floor]
            )
            tools = [
                (position + turn.apply(shift + swing.apply(centre)), turn * swing * held) for shift, swing in motions
            ]
            best = max((option.score for option in options), default=-np.inf)
            score, home = _rate(
                bench, starts, position, turn, list(zip(stops, tools, strict=True)), standoff, spread, best
            )
            options.append(Option(score, home, position, turn, np.array([point for point, _ in tools])))
        if max(option.score for option in options) > 0:
            break
    chosen = max(options, key=lambda option: option.score)

    link = next(link for link in asset.links if link.name == joint.child)
    corners = np.concatenate([piece.vertices for piece in link.colliders])
    swept = [chosen.position + chosen.turn.apply(shift + swing.apply(np.array(corners))) for shift, swing in motions]
    points = np.concatenate([chosen.path, *swept, [bench.arm.pose(chosen.home)[0]]])
    step = rounded(0.025 * reach, 3)
    length = float(np.linalg.norm(np.diff(chosen.path, axis=0), axis=1).sum())
    upright = abs(travel.axis[2]) > 0.999
    return Arrangement(
        placement=Placement(
            object_xy=[rounded(value, 4) for value in chosen.position[:2]],
            object_quat=[rounded(value) for value in quaternion(chosen.turn)],
            spread=spread,
            yaw_spread=0.02,
            home=home_record(bench.arm, chosen.home),
            grasp=grasp.id,
        ),
        success=Success(travel=distance),
        action=Action(step=step, rotation="none" if not travel.hinged else "yaw" if upright else "full"),
        runtime=Runtime(episode_seconds=rounded(2.5 + 0.25 * length / step, 0)),
        safety=Safety(
            status="proposal",
            workspace=Box(
                low=[rounded(value, 2) for value in (*(points.min(axis=0)[:2] - 0.1 * reach), -0.02)],
                high=[rounded(value, 2) for value in points.max(axis=0) + 0.1 * reach],
            ),
            max_tool_speed=1.0,
        ),
        reachable=chosen.score > 0,
    )


def _rate(
    bench: Bench,
    starts: list[np.ndarray],
    position: np.ndarray,
    turn: Rotation,
    stops: list[tuple[float, tuple[np.ndarray, Rotation]]],
    standoff: float,
    spread: float,
    to_beat: float,
) -> tuple[float, np.ndarray]:
    """The least comfort along the path from each corner of the start square, and the home pose that earns it."""
    arm = bench.arm
    (first, (point, tool)) = stops[0]
    best = -np.inf, starts[0]
    for start in starts:
        bench.put(position, turn, first)
        home = arm.solve(point - tool.apply((0, 0, standoff)), tool, start, iterations=40)
        worst = comfort(arm, home)
        for x, y in product((-spread, spread), repeat=2):
            joints = home.joints
            offset = np.array([x, y, 0])
            for opened, (target, turned) in stops:
                if worst <= max(0, to_beat, best[0]):
                    break
                bench.put(position + offset, turn, opened)
                solution = arm.solve(target + offset, turned, joints, iterations=20)
                joints = solution.joints
                worst = min(worst, comfort(arm, solution))
        best = max(best, (worst, home.joints), key=lambda pair: pair[0])
    return best
