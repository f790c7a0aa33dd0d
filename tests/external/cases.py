"""The public environments of the table in docs/audit.md."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.external.environments import python_of

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    peer: str
    target: str
    options: tuple[str, ...] = ()

    def audit(self, out: Path) -> dict:
        """As a user runs it."""
        command = [sys.executable, "-m", "envassay", "audit", self.target, "--python", python_of(self.peer)]
        done = subprocess.run([*command, *self.options, "--out", out, "--json"], capture_output=True, text=True)
        return json.loads(done.stdout)


def meta_world(task: str) -> Case:
    return Case("metaworld", "Meta-World/MT1", ("--kwargs", json.dumps({"env_name": task})))


GYMNASIUM = (
    *("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "Reacher-v5", "Reacher-v4"),
    *("Pusher-v5", "Hopper-v5", "HalfCheetah-v5", "Ant-v5"),
)
MJLAB = ("Mjlab-Cartpole-Balance", "Mjlab-Lift-Cube-Yam", "Mjlab-Velocity-Flat-Unitree-Go1")
CASES = {
    **{name: Case("gymnasium", name) for name in GYMNASIUM},
    "CartPole-v1, 8 worlds": Case("gymnasium", "CartPole-v1", ("--worlds", "8")),
    "EnvPool CartPole-v1": Case("envpool", "envpool:CartPole-v1"),
    "EnvPool Hopper-v4": Case("envpool", "envpool:Hopper-v4"),
    "SuperDex swing": Case("superdex", f"{HERE / 'superdex_swing.py'}:Swing"),
    "PointMaze_UMaze-v3": Case("robotics-1.4.2", "PointMaze_UMaze-v3"),
    "FetchPickAndPlace-v2": Case("robotics-1.2.4", "FetchPickAndPlace-v2"),
    "FetchPickAndPlace-v3": Case("robotics-1.3.1", "FetchPickAndPlace-v3"),
    "FetchPickAndPlace-v4": Case("robotics-1.4.2", "FetchPickAndPlace-v4"),
    "Meta-World reach-v3": meta_world("reach-v3"),
    "PandaReach-v3": Case("pybullet", "panda_gym:PandaReach-v3"),
    **{name: Case("mjlab", f"mjlab:{name}") for name in MJLAB},
    "Isaac-Cartpole": Case("isaaclab", f"isaaclab:{HERE / 'isaac_cartpole.py'}:Isaac-Cartpole-Local"),
}
