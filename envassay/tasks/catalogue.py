"""Every built-in behaviour, and a project's own."""

import difflib
from dataclasses import replace
from typing import Any

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Setting, TaskDesign
from envassay.manifests.inputs.request import CUSTOM
from envassay.manifests.inputs.robot import Embodiment
from envassay.mdp.user_code import UserCode
from envassay.tasks.behaviour import Behaviour
from envassay.tasks.close import CLOSE
from envassay.tasks.custom import custom_behaviour, with_objective
from envassay.tasks.inspect import INSPECT
from envassay.tasks.navigate import NAVIGATE
from envassay.tasks.open import OPEN
from envassay.tasks.pick import PICK
from envassay.tasks.place import PLACE, STACK
from envassay.tasks.push import PUSH
from envassay.tasks.spin import SPIN
from envassay.tasks.walk import WALK

BEHAVIOURS = {
    "pick": PICK,
    "place": PLACE,
    "push": PUSH,
    "open": OPEN,
    "close": CLOSE,
    "inspect": INSPECT,
    "navigate": NAVIGATE,
    "stack": STACK,
    "walk": WALK,
    "spin": SPIN,
}


def built_in(name: str, file: str, field: str | None = None) -> Behaviour:
    if name not in BEHAVIOURS:
        close = difflib.get_close_matches(name.lower(), BEHAVIOURS, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join([*BEHAVIOURS, CUSTOM])}"
        raise InputError(file, field, f"{name!r} is not a behaviour; {hint}")
    return BEHAVIOURS[name]


def behaviour_of(design: TaskDesign, embodiment: Embodiment, setting: Setting, code: UserCode) -> Behaviour:
    """Give the request's behaviour, with the request's objective if it has one. `setting` is for a custom task."""
    is_custom = design.task == CUSTOM
    behaviour = custom_behaviour(design, embodiment, setting) if is_custom else find_behaviour(design.task, code)
    return with_objective(behaviour, design.objective, code) if design.objective else behaviour


def find_behaviour(task: str, code: UserCode) -> Behaviour:
    if ":" not in task:
        return built_in(task, "request.yaml", "task")
    found = code.find(task, "task")
    if not isinstance(found, Behaviour):
        raise InputError(
            "request.yaml", "task", f"{task} should be an envassay.Behaviour, not a {type(found).__name__}"
        )
    guarded: dict[str, Any] = {name: code.guard(part, "task") for name, part in vars(found).items() if callable(part)}
    return replace(found, **guarded)
