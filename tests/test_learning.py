import pytest
import torch

from envassay.api.projects import built
from envassay.learning.ppo import Learner
from envassay.learning.training import train
from envassay.manifests.design import ObservationDesign, Scene
from envassay.manifests.request import Training
from envassay.mdp.environment import Transition
from envassay.mdp.policy import Policy
from envassay.probes.episodes import record
from envassay.tasks.blueprint import Blueprint

GAMMA = 0.9


class Corridor:
    """One step from a start room leads into a room that pays 1 a step for ever. Time runs out after four steps.

    The start pays nothing, so V(room) = 1/(1 − γ) = 10 only if a time-out bootstraps from the final state.
    """

    worlds, device, action_size = 16, torch.device("cpu"), 1

    def __init__(self, ending):
        self.ending = ending

    def observe(self):
        return dict.fromkeys(("policy", "critic"), (self.elapsed > 0).float()[:, None])

    def reset(self, seed):
        self.elapsed = torch.arange(self.worlds) % 4
        return self.observe()

    def step(self, action):
        reward, self.elapsed = (self.elapsed > 0).float(), self.elapsed + 1
        final, over, never = self.observe(), self.elapsed == 4, torch.zeros(self.worlds, dtype=torch.bool)
        self.elapsed = self.elapsed * ~over
        final = self.observe() if self.ending == "lost final observation" else final
        flags = (over, never) if self.ending == "termination" else (never, over)
        return Transition(self.observe(), reward, *flags, final, never, reward[:, None], None, None)


def learnt_values(ending):
    torch.set_num_threads(1)
    learner = Learner(Corridor(ending), Training(gamma=GAMMA, steps=20_000, hidden=(16,), learning_rate=5e-3), seed=0)
    for _ in learner.updates():
        pass
    return learner.value(torch.tensor([[0.0], [1.0]])).tolist()


def test_a_time_out_bootstraps_from_the_final_state():
    assert learnt_values("time-out") == pytest.approx([GAMMA / (1 - GAMMA), 1 / (1 - GAMMA)], rel=0.02)


@pytest.mark.parametrize("ending", ["termination", "lost final observation"])
def test_the_known_answer_tells_the_faults_apart(ending):
    assert learnt_values(ending)[1] < 8.5


def test_ppo_learns_to_pick_and_the_exported_policy_repeats_it(blueprint, edited):
    settings = Training(stop_at=0.7)
    env = blueprint.environment(128, blueprint.rewards(), blueprint.observations(), settings.grasp_starts)
    trained = train(
        env, blueprint.environment(32, observations=blueprint.observations()), settings, 0, lambda point: None
    )
    assert trained.stopped_early and trained.curve[0].success < 0.1
    fresh = blueprint.environment(64, observations=blueprint.observations())
    fresh.reset(123)
    policy = Policy(trained.policy, fresh.device)
    assert record(fresh, lambda _: policy(fresh.observe()["policy"]), 80).succeeded.float().mean() > 0.7

    # The same file can stand in for the oracle.
    folder = edited({"oracle": "policy.safetensors"})
    (folder / "policy.safetensors").write_bytes(trained.policy)
    project = built(folder)
    own = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
    oracle = own.oracle(env := own.environment(64))
    env.reset(123)
    assert torch.equal(oracle(env.state), policy(fresh.reset(123)["policy"]))


@pytest.mark.slow
def test_a_depth_camera_policy_learns_to_pick(edited):
    seen = {name: {"term": name} for name in ("tcp_pos", "tcp_lin_vel", "gripper_width", "gripper_closing", "grasped")}
    seen["depth"] = {"term": "depth_camera", "params": {"width": 12, "height": 12, "far": 0.3}, "noise": 0.001}
    critic = {name: {"term": name} for name in ("grasp_offset", "object_lift", "held")}
    folder = edited({"observations": {"policy": seen, "critic": critic}})
    project = built(folder)
    blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
    design, settings = project.ledger.require(ObservationDesign), Training(stop_at=0.8, learning_rate=1e-3)
    env = blueprint.environment(128, blueprint.rewards(), blueprint.observations(design), settings.grasp_starts)
    trained = train(env, blueprint.environment(96, None, blueprint.observations(design)), settings, 0, print)
    assert trained.stopped_early and trained.curve[0].success < 0.1
