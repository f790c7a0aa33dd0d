import json

import jsonschema
import pytest
import torch

from envassay.api.projects import built
from envassay.learning.ppo import PpoLearner
from envassay.learning.sac import SacLearner
from envassay.learning.training import Setup, train
from envassay.manifests.inputs.design import ObservationDesign, Scene
from envassay.manifests.inputs.strategies import Ppo, Sac, Training, training_options
from envassay.mdp.environment import Transition
from envassay.policies.policy import Policy
from envassay.tasks.blueprint import Blueprint
from tests.faults.distribution_faults import OWN_BODY
from tests.policies import successes

GAMMA = 0.9


class Corridor:
    """One step from a start room leads into a room that pays 1 a step for ever. Time runs out after four steps.

    The start pays nothing, so V(room) = 1/(1 − γ) = 10 only if a time-out bootstraps from the final state.
    """

    worlds = 16
    device = torch.device("cpu")
    action_size = 1

    def __init__(self, ending):
        self.ending = ending

    def observe(self):
        return dict.fromkeys(("policy", "critic"), (self.elapsed > 0).float()[:, None])

    def reset(self, seed):
        self.elapsed = torch.arange(self.worlds) % 4
        return self.observe()

    def step(self, action):
        reward = (self.elapsed > 0).float()
        self.elapsed = self.elapsed + 1
        final = self.observe()
        over = self.elapsed == 4
        never = torch.zeros(self.worlds, dtype=torch.bool)
        self.elapsed = self.elapsed * ~over
        final = self.observe() if self.ending == "lost final observation" else final
        flags = (over, never) if self.ending == "termination" else (never, over)
        return Transition(self.observe(), reward, *flags, final, never, reward[:, None], None, None)


def learnt_values(ending):
    learner = PpoLearner(Corridor(ending), Training(gamma=GAMMA, steps=20_000), Ppo(hidden=[16], learning_rate=5e-3), 0)
    for _ in learner.updates():
        pass
    return learner.value(torch.tensor([[0.0], [1.0]])).tolist()


@pytest.mark.long
def test_a_time_out_bootstraps_from_the_final_state():
    assert learnt_values("time-out") == pytest.approx([GAMMA / (1 - GAMMA), 1 / (1 - GAMMA)], rel=0.02)


@pytest.mark.long
@pytest.mark.parametrize("ending", ["termination", "lost final observation"])
def test_the_known_answer_tells_the_faults_apart(ending):
    assert learnt_values(ending)[1] < 8.5


@pytest.mark.slow
def test_ppo_learns_to_pick_and_the_exported_policy_repeats_it(blueprint, edited):
    trained = train(Setup(blueprint, Training(stop_at=0.7)), 0)
    assert trained.stopped_early and trained.curve[0].success < 0.1
    assert successes(blueprint, trained.policy, 64, seed=123) > 0.7 * 64

    # The same file can stand in for the oracle.
    folder = edited({"oracle": "policy.safetensors", "observations": {}})
    (folder / "policy.safetensors").write_bytes(trained.policy)
    project = built(folder)
    own = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
    oracle = own.oracle(env := own.environment(64))
    env.reset(123)
    fresh = blueprint.environment(64, observations=blueprint.observations())
    assert torch.equal(
        oracle(env.state), Policy(trained.policy, env.device)(fresh.reset(123)["policy"], env.state.elapsed == 0)
    )


class Target(Corridor):
    """Pays for an action near 0.5 in the start room and near −0.8 in the other."""

    def step(self, action):
        wanted = torch.where(self.elapsed > 0, -0.8, 0.5)
        return super().step(action)._replace(reward=-(action[:, 0] - wanted).square())


@pytest.mark.long
def test_sac_finds_the_best_action_and_exports_it_squashed():
    own = Sac(hidden=[16], batch_size=64, gradient_steps=2, learning_rate=1e-2)
    learner = SacLearner(Target("time-out"), Training(gamma=0.5, steps=4000), own, 0)
    for _ in learner.updates():
        pass
    actions = Policy(learner.policy(), torch.device("cpu"))(torch.tensor([[0.0], [1.0]]), torch.ones(2, dtype=bool))
    assert actions[:, 0].tolist() == pytest.approx([0.5, -0.8], abs=0.1)


def test_the_training_options_have_the_declared_form():
    accepted = {"type", "properties", "additionalProperties", "required", "items", "enum", "title", "description"}
    accepted |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"}
    options = training_options()
    assert options["schema_version"] == 1 and len(json.dumps(options)) < 32 * 1024
    assert set(options["strategies"]) == {"rl:ppo", "rl:constrained_ppo", "rl:sac", "imitation:behavior_cloning"}
    for strategy in options["strategies"].values():
        schema = strategy["parameters"]
        jsonschema.validate(strategy["defaults"], schema)
        assert set(schema) <= accepted and schema["additionalProperties"] is False
        for entry in schema["properties"].values():
            number = entry.get("items", entry)
            assert {*entry, *number} <= accepted
            if number["type"] != "boolean":
                assert "maximum" in number and {"minimum", "exclusiveMinimum"} & {*number}


@pytest.mark.slow
def test_sac_learns_to_pick(blueprint):
    assert train(Setup(blueprint, Training(strategy="rl:sac", steps=150_000, stop_at=0.8)), 0).stopped_early


@pytest.mark.slow
def test_a_depth_camera_policy_learns_to_pick(edited):
    seen = OWN_BODY | {
        "depth": {"term": "depth_camera", "params": {"width": 12, "height": 12, "far": 0.3}, "noise": 0.001}
    }
    critic = {name: {"term": name} for name in ("grasp_offset", "object_lift", "held")}
    project = built(edited({"observations": {"policy": seen, "critic": critic}}))
    blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
    settings = Training(stop_at=0.8, parameters={"learning_rate": 1e-3})
    trained = train(Setup(blueprint, settings, observations=project.ledger.require(ObservationDesign)), 0)
    assert trained.stopped_early and trained.curve[0].success < 0.1
