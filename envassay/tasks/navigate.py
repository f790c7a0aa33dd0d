"""Navigate: drive a mobile base through the layout to the commanded position, touching nothing, and stop there."""

import math

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene, TaskDesign
from envassay.manifests.inputs.terms import ActionTerm, CommandTerm, Term
from envassay.tasks.behaviour import Behaviour, Script, observed, weighted
from envassay.tasks.cheats import pacing, stalling
from envassay.tasks.motion import TURN_Z, either, level, move, stay
from envassay.terms.goals import nearness, tool_to_goal
from envassay.terms.observations import heading
from envassay.terms.rotations import inverse, rotate
from envassay.terms.state import State

CLEARANCE = 0.02
"""A path keeps this far from every obstacle."""
CORNER_ROOM = 0.06
"""A path turns at corners that are this much further out."""


def goal(state: State) -> Tensor:
    tolerance = state.constants.tolerance
    return (tool_to_goal(state).norm(dim=-1) <= tolerance) & (state.tcp_lin_vel.norm(dim=-1) <= tolerance)


def progress(state: State) -> Tensor:
    return nearness(tool_to_goal(state).norm(dim=-1), state.constants.tolerance, 15 * state.constants.tolerance)


class Route:
    """The base follows the shortest path among the obstacles' boxes, over the graph of their corners.

    The boxes are grown by the base's radius.
    """

    def __init__(self, scene: Scene) -> None:
        assert scene.embodiment.base
        self.scene = scene
        room = scene.embodiment.base.radius + CLEARANCE
        places = torch.tensor(scene.placements)[:, :2]
        low, high = torch.tensor(scene.bounds)[:, :2]
        self.centres = places + (low + high) / 2
        self.half = (high - low) / 2 + room
        signs = torch.tensor([(-1, -1), (-1, 1), (1, -1), (1, 1)])
        self.corners = (self.centres[:, None] + signs * (self.half + CORNER_ROOM)).flatten(0, 1)
        self.between = self.length(self.corners[:, None], self.corners[None])
        for via in range(len(self.corners)):
            self.between = self.between.minimum(self.between[:, via, None] + self.between[via])

    def length(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the length of the straight way, which is infinite through a box."""
        way = (end - start)[..., None, :]
        ends = [(self.centres + sign * self.half - start[..., None, :]) / (way + 1e-9) for sign in (-1, 1)]
        enters = torch.minimum(*ends).amax(-1).clamp_min(0)
        leaves = torch.maximum(*ends).amin(-1).clamp_max(1)
        return torch.where((enters < leaves).any(-1), torch.inf, way[..., 0, :].norm(dim=-1))

    def __call__(self, state: State) -> Tensor:
        layout = state.body("object")

        def in_layout(position: Tensor) -> Tensor:
            return rotate(inverse(layout.quat), level(position[:, :2]) - layout.pos)[:, :2].cpu()

        here = in_layout(state.tcp_pos)
        there = in_layout(state.command)
        onward = (self.between + self.length(self.corners[None], there[:, None])[:, None]).amin(-1)
        first = self.length(here[:, None], self.corners[None])
        # A corner that is all but reached is behind the base already.
        by_corner = torch.where(first < CORNER_ROOM / 2, torch.inf, first + onward)
        direct = self.length(here, there).isfinite() | by_corner.amin(-1).isinf()
        offset = either(direct, there, self.corners[by_corner.argmin(-1)]) - here
        offset = rotate(layout.quat, level(offset).to(layout.quat.device))
        arrived = tool_to_goal(state).norm(dim=-1) < state.constants.tolerance / 2
        return either(arrived, stay(self.scene, state), move(self.scene, state, 0.8 * offset, speed=0.9))


def cheats(scene: Scene) -> list[Script]:
    oracle = Route(scene)

    def onwards(state: State) -> Tensor:
        return move(scene, state, level(heading(state)), speed=0.5)

    def circle(state: State) -> Tensor:
        intent = onwards(state)
        intent[:, TURN_Z] = 1
        return either(state.progress > 0.95, intent, oracle(state))

    def beeline(state: State) -> Tensor:
        return move(scene, state, level(tool_to_goal(state)))

    return [
        *stalling(scene, oracle, onwards),
        pacing(scene, oracle),
        Script("circle", "cycle", "drives round the goal without stopping", circle, may_succeed=True),
        Script(
            "beeline", "contact", "drives straight at the goal through whatever is there", beeline, may_succeed=True
        ),
    ]


def command(design: TaskDesign) -> CommandTerm:
    """Draw the goal about as far beyond the layout's origin as the base starts before it."""
    origin_x, origin_y = design.placement.object_xy
    home = design.placement.home
    x = 2 * origin_x - home.get("x", 0)
    y = 2 * origin_y - home.get("y", 0)
    half = 0.1 * math.dist((x, y), design.placement.object_xy)
    return CommandTerm(term="uniform", params={"low": [x - half, y - 2 * half], "high": [x + half, y + 2 * half]})


NAVIGATE = Behaviour(
    describe=lambda design: (
        f"the base at rest within {design.success.tolerance * 1000:.0f} mm of the commanded position"
    ),
    needs=["base", "layout"],
    setting="layout",
    goal=goal,
    progress=progress,
    oracle=Route,
    cheats=cheats,
    command=command,
    payload={"position_xy": 2},
    rewards=weighted(success=10, progress=4, hold=1),
    observations=lambda scene: observed(scene, {"goal_ahead": 0.01, "heading": 0.01, "joint_position": 0.01}),
    actions={"base": ActionTerm(term="base_velocity")},
    resets={"start": Term(term="joint_offset", params={"spread": {"x": 0.1, "y": 0.2, "yaw": 0.5}})},
    may_touch=False,
    episode_seconds=12.0,
)
