"""Monitors that miss, and ceilings that are not there."""

import torch

from envassay.mdp.environment import Environment
from envassay.mdp.monitors import Monitors
from tests.faults.harness import Case
from tests.faults.patches import around, compiled


@around(Monitors, "__call__")
def ends_of_the_step_only(original, monitors, sensors):
    return original(monitors, sensors[:, [0, -1]])


@compiled
def no_effort_ceiling(model):
    model.actuator_forcelimited[:] = model.jnt_actfrclimited[:] = 0


@around(Monitors, "__init__")
def speed_limits_in_degrees(original, monitors, *args):
    original(monitors, *args)
    monitors.speeds = torch.rad2deg(monitors.speeds)


@around(Monitors, "__init__")
def workspace_half_the_size(original, monitors, *args):
    original(monitors, *args)
    monitors.half[4] /= 2


@around(Monitors, "__init__")
def workspace_ignores_the_tool(original, monitors, *args):
    original(monitors, *args)
    monitors.half[:3] = torch.inf


@around(Monitors, "__call__")
def cost_without_termination(original, monitors, sensors):
    loads, failures = original(monitors, sensors)
    return loads, failures & False


@around(Environment, "_costs")
def termination_without_cost(original, env):
    return 0 * original(env)


SAFETY_FAULTS = [
    Case("an impact between control steps is missed", "safety", "trip", patch=ends_of_the_step_only),
    Case("an effort ceiling is not enforced", "safety", "ceiling", patch=no_effort_ceiling),
    Case("speed limits are read as degrees", "safety", "trip", patch=speed_limits_in_degrees),
    Case("a monitor trips inside its limit", "safety", "false-trip", patch=workspace_half_the_size),
    Case("the workspace ignores the tool", "safety", "trip", patch=workspace_ignores_the_tool),
    Case("a limit costs but does not terminate", "safety", "trip", patch=cost_without_termination),
    Case("a limit terminates but costs nothing", "safety", "trip", patch=termination_without_cost),
]
