"""A task that consists of the request's objective and terms."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Scene, Setting, TaskDesign
from envassay.manifests.inputs.objective import GOAL_MET, Objective
from envassay.manifests.inputs.robot import ARM, Embodiment
from envassay.manifests.inputs.terms import ActionTerm, CommandTerm, ObservationTerm, Term
from envassay.mdp.user_code import UserCode
from envassay.tasks.behaviour import Behaviour, Groups, never, observed, weighted
from envassay.tasks.walk import NOISE as LEGGED
from envassay.terms.state import State

FIELD = "objective.term"
NO_COMMAND = CommandTerm(term="constant", params={"value": [0.0]})
JOINT_STEP = 0.5
"""Of the move that a joint's speed limit allows in a step."""


def custom_behaviour(design: TaskDesign, embodiment: Embodiment, setting: Setting) -> Behaviour:
    """Make the behaviour of a custom task, which `with_objective` completes."""
    return Behaviour(
        describe=lambda _: "",
        progress=never,
        setting=setting,
        needs=["base", "layout"] if setting == "layout" else [],
        command=lambda _: NO_COMMAND,
        payload={"command": _command_size(design.command or NO_COMMAND)},
        rewards=weighted(closeness=1),
        observations=_observations,
        actions=_actions(embodiment, design.timing.period),
        terminations={"fall": Term(term="fall")} if embodiment.floating else {},
        may_touch=setting != "layout",
    )


def with_objective(behaviour: Behaviour, objective: Objective, code: UserCode) -> Behaviour:
    assert objective.term
    score = _checked(code.guard(code.load(objective.term, FIELD), FIELD))
    if objective.kind == "tracking":
        return replace(behaviour, describe=lambda _: str(objective.term), progress=score, pass_mark=objective.pass_mark)
    return replace(
        behaviour,
        describe=lambda _: f"{objective.term} above {GOAL_MET:g}",
        progress=score,
        goal=lambda state: score(state) > GOAL_MET,
        pass_mark=None,
    )


def _checked(term: Callable[[State], Tensor]) -> Callable[[State], Tensor]:
    def score(state: State) -> Tensor:
        value = term(state)
        worlds = len(state.elapsed)
        if not isinstance(value, Tensor) or value.shape not in ((worlds,), (worlds, 1)):
            got = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise InputError("request.yaml", FIELD, f"should return a tensor with one number a world, not {got}")
        value = value.detach().float().reshape(worlds)
        beyond = (value < 0) | (value > 1 + 1e-6)
        if value.is_cpu and beyond.any():
            raise InputError("request.yaml", FIELD, f"should give 0 to 1, but gave {float(value[beyond][0]):.3g}")
        # Asking a GPU would stall it, so there the health of the simulator tells.
        return torch.where(beyond, torch.nan, value)

    return score


def _command_size(command: CommandTerm) -> int:
    fixed = {"velocity": 3, "nearby": 2, "viewpoint": 6}
    values = command.params.get({"constant": "value", "uniform": "low"}.get(command.term, ""))
    if command.size or command.term in fixed:
        return command.size or fixed[command.term]
    if values is None:
        raise InputError("request.yaml", "command.size", "is required: say how many numbers the command has")
    return len(values) if isinstance(values, list) else 1


def _actions(embodiment: Embodiment, period: float) -> dict[str, ActionTerm]:
    """Move each arm by its tool, a mobile base by its velocity, and any other group by its joints."""
    if embodiment.base:
        return {"base": ActionTerm(term="base_velocity")}
    actions = {}
    for name, group in embodiment.joint_groups.items():
        if embodiment.arm and group.tool:
            actions[name] = ActionTerm(term="task_space", group=name)
        else:
            steps = {joint.name: min(0.2, JOINT_STEP * joint.max_speed * period) for joint in group.joints}
            actions[name] = ActionTerm(term="position_delta", group=name, scale=steps)
    for name in embodiment.grippers:
        actions["gripper" if name == ARM else f"{name}_gripper"] = ActionTerm(term="gripper", group=name)
    return actions


def _observations(scene: Scene) -> Groups:
    """Show the policy the robot's own state, its tools, and the pose of each of the task's objects."""
    if scene.embodiment.floating:
        return observed(scene, {name: noise for name, noise in LEGGED.items() if name != "command"})
    groups = observed(scene, {"joint_offset": 0.001, "joint_velocity": 0.01})
    for name, group in scene.embodiment.joint_groups.items():
        if group.tool:
            groups["policy"][f"{name}_tool"] = ObservationTerm(
                term="site_position", params={"site": name}, noise=0.0005
            )
    for entity in (scene.object, *scene.design.placement.objects) if scene.object else ():
        params = {"entity": entity}
        groups["policy"][f"{entity}_pose"] = ObservationTerm(term="entity_pose", params=params, noise=0.001)
    return groups
