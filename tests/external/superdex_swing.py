"""A pendulum on SuperDex's own engine. Its shipped tasks need assets that are not on PyPI, and this one needs none."""

import numpy as np
from superdex import physics
from superdex.lab.gym.envs import ActionSpace, MochiEnv, MochiEnvCfg, ObservationSpace
from superdex.lab.gym.utils import mochi_helpers


class Swing(MochiEnv):
    def __init__(self) -> None:
        super().__init__(
            MochiEnvCfg(control_frequency=20, simulation_frequency=100, steps_per_episode=100, reset_noise_scale=0.3)
        )
        self._load_scene("swing", _scene)
        self._initial_pose = mochi_helpers.get_articulated_pose(self._agent)
        self._initial_velocity = mochi_helpers.get_articulated_joint_velocities(self._agent)
        self._setup_action_space(torque=ActionSpace(-1.0, 1.0, (1,), dtype=np.float32))
        one = ObservationSpace(-np.inf, np.inf, (1,), dtype=np.float32)
        self._setup_observation_space(angle=one, speed=one)

    def _apply_action(self, action):
        self._agent.set_external_forces_on_dofs([0], [action["torque"].item()])

    def _make_observation(self):
        angle = mochi_helpers.get_articulated_pose(self._agent)
        return {"angle": angle, "speed": mochi_helpers.get_articulated_joint_velocities(self._agent)}, {}

    def _compute_reward_terms(self, action, observation, info):
        return {"height": -float(np.cos(observation["angle"][0]))}


def _scene():
    scene = physics.create_scene("swing")
    link = physics.ArticulatedLinkParams()
    joint = physics.ArticulatedJointParams()
    link.shape = physics.create_tet_mesh_shape(
        [0, 0, 0, 0.1, -0.5, 0, -0.05, -0.5, -0.1, -0.05, -0.5, 0.1], [0, 1, 3, 2]
    )
    link.name = "bob"
    link.parent_link = -1
    joint.name = "pivot"
    joint.type = physics.ArticulatedJointType.REVOLUTE
    joint.axis = [0, 0, 1]
    actor = physics.ArticulatedActorParams()
    actor.name = "swing"
    actor.links = [link]
    actor.joints = [joint]
    return scene, scene.create_articulated_actor(actor)
