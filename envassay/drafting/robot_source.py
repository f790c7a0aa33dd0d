"""`--robot` as a file, or as the name of a MuJoCo Menagerie model."""

import difflib
from pathlib import Path

import mujoco_menagerie as menagerie

from envassay.manifests.errors import InputError


def robot_file(given: str) -> Path:
    """Return the robot's model file. A Menagerie model is downloaded into that package's cache on first use."""
    if Path(given).exists():
        return Path(given)
    if given not in menagerie.names():
        close = difflib.get_close_matches(given, menagerie.names(), n=1)
        if not close:
            close = [name for name in menagerie.names() if given in name]
        hint = f"; did you mean '{close[0]}'?" if close else ""
        raise InputError(given, None, f"is neither a file nor a Menagerie name{hint}")
    try:
        robot = menagerie.get(given)
        return Path(robot.xml(robot.default_model))
    except menagerie.MenagerieError as error:
        raise InputError(given, None, f"could not be fetched from Menagerie: {error}") from None
