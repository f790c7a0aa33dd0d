"""What a probe says when a subject lacks a capability."""

from envassay.subjects.subject import Subject

NEEDS_SUCCESS = (
    'No success signal was found. Return info["is_success"] from step, name your key with --success, '
    "or give an --objective."
)
OTHER_ENGINES = {"pybullet": "PyBullet", "superdex-lab": "SuperDex's own engine", "envpool": "EnvPool's compiled tasks"}


def needs_physics(subject: Subject) -> str:
    """Say why the simulator cannot be read. Only someone who uses MuJoCo is told how to expose it."""
    versions = subject.about.versions
    if "mujoco" in versions:
        return (
            "No MuJoCo state could be reached. It needs a mujoco.MjData that the environment steps, held as an "
            "attribute in this process: a SyncVectorEnv will do, and an AsyncVectorEnv will not."
        )
    for package, engine in OTHER_ENGINES.items():
        if package in versions:
            return f"It runs on {engine}, and only MuJoCo's state can be read."
    return "It has no simulator that can be read: only MuJoCo's MjData can, and it does not use MuJoCo."
