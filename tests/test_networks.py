"""Declared networks, the constrained PPO and checkpoints, on tasks whose answers are known."""

from itertools import islice

import pytest
import torch

from envassay.commands.check import check
from envassay.learning.checkpoints import Checkpoints
from envassay.learning.scaling import Moments, pooled
from envassay.learning.strategies import start_learner
from envassay.learning.training import Setup, train
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.mutations import point_variant
from envassay.manifests.inputs.network import NetworkGraph, Part, Wiring
from envassay.manifests.inputs.reading import validate
from envassay.manifests.inputs.strategies import Curriculum, Phase, Training
from envassay.pipeline.project import open_project
from envassay.policies.graph import Trunk, measure
from envassay.policies.policy import Policy
from envassay.probes.built.variants import check_variants, drawn_points
from tests.support.toy_tasks import Look, Recall, Temptation
from tests.test_learning import GAMMA, Corridor

SEEN = {"kind": "observations"}
CLONING = {"strategy": "imitation:behavior_cloning", "parameters": {"gradient_steps": 150, "rollout": 8}}
SIGHT = {
    "nodes": {
        "eye": SEEN | {"terms": ["picture"]},
        "body": SEEN | {"terms": ["noise"]},
        "sight": {"kind": "cnn", "input": "eye", "size": 16},
        "both": {"kind": "concat", "inputs": ["sight", "body"]},
        "deep": {"kind": "residual_mlp", "input": "both", "size": 16, "blocks": 1},
        "sum": {"kind": "add", "inputs": ["deep", "sight"]},
        "even": {"kind": "layer_norm", "input": "sum"},
        "last": {"kind": "activation", "input": "even", "activation": "tanh"},
    },
    "actor": "last",
}


def remembering(kind, **heads):
    return {"nodes": {"seen": SEEN, "memory": {"kind": kind, "input": "seen", "size": 16}}, "actor": "memory", **heads}


def learnt(task, **training):
    learner = start_learner(task, Training(**training), 0, lambda: task.teach, parts=getattr(task, "parts", None))
    for _ in learner.updates():
        pass
    return learner


@pytest.mark.long
@pytest.mark.parametrize(
    "training",
    [
        {"network": remembering("gru"), "steps": 12_000},
        {"network": remembering("lstm", critic="memory"), "steps": 20_000},
        {"network": remembering("rnn"), "steps": 512, **CLONING},
    ],
    ids=["gru", "shared lstm", "cloned rnn"],
)
def test_a_recurrent_policy_recalls_a_cue(training):
    task = Recall()
    assert task.success(learnt(task, **training).policy()) == 1


def test_a_perceptron_cannot_recall_it():
    task = Recall(256)
    assert task.success(learnt(task, steps=40_000).policy()) < 0.62


def test_recurrent_ppo_updates_from_the_memory_that_it_acted_with():
    task = Recall(8)
    learner = learnt(task, network=remembering("lstm"), steps=128, parameters={"learning_rate": 1e-12, "epochs": 1})
    for scaler in ("observation_preprocessor", "state_preprocessor"):
        learner.agent.checkpoint_modules[scaler].current_count += 1e15
    learner.steps = 256
    list(learner.updates())
    agent = learner.agent
    names = ["observations", "states", "actions", "terminated", "log_prob", "rnn_policy_0"]
    ((seen, state, actions, ended, stored, memory),) = agent.memory.sample_all(names=names, sequence_length=16)
    inputs = {
        "observations": agent._observation_preprocessor(seen),
        "states": agent._state_preprocessor(state),
        "taken_actions": actions,
        "terminated": ended,
        "rnn": [memory.transpose(0, 1)],
    }
    assert torch.allclose(agent.policy.act(inputs, role="policy")[1]["log_prob"], stored, atol=1e-5)


@pytest.mark.slow
def test_recurrent_ppo_bootstraps_a_time_out_from_the_final_state():
    task = Corridor("time-out")
    task.parts = dict.fromkeys(("policy", "critic"), (Part(name="room", shape=(1,)),))
    parameters = {"hidden": [16], "learning_rate": 5e-3}
    learner = learnt(task, network=remembering("gru"), gamma=GAMMA, steps=16_000, parameters=parameters)
    rooms = torch.tensor([[0.0], [1.0]])
    values = learner.value(rooms, rooms, [torch.zeros(1, 2, 16)]).tolist()
    assert values == pytest.approx([GAMMA / (1 - GAMMA), 1 / (1 - GAMMA)], rel=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    "training",
    [
        {"steps": 6000},
        {"steps": 512, **CLONING},
        {
            "strategy": "rl:sac",
            "steps": 3072,
            "parameters": {"batch_size": 64, "gradient_steps": 4, "initial_entropy": 0.3},
        },
    ],
    ids=["ppo", "cloning", "sac"],
)
def test_every_strategy_learns_from_a_picture_through_every_kind_of_block(training):
    task = Look()
    critic = {"critic": "both"} if training.get("strategy") == "rl:sac" else {}
    assert task.success(learnt(task, network=SIGHT | critic, **training).policy()) > 0.95


@pytest.mark.parametrize(("preset", "side"), [("small", 9), ("nature", 36), ("impala", 12)])
def test_each_preset_takes_colour_images_with_a_history(preset, side):
    nodes = {"eye": SEEN, "sight": {"kind": "cnn", "input": "eye", "preset": preset, "size": 7}}
    image = Part(name="image", shape=(side, side + 2, 3), history=2)
    trunk = Trunk(Wiring(graph=NetworkGraph(nodes=nodes, actor="sight"), parts={"policy": [image]}), ["sight"])
    features = trunk({"policy": torch.rand(5, 1, image.size)}, torch.zeros(5, 0), torch.ones(5, 1).bool())
    assert features.by_node["sight"].shape == (5, 1, 7)
    assert trunk.layer("sight").convolutions[0].in_channels == 6


def test_an_image_is_scaled_by_channel():
    parts = [Part(name="flat", shape=(1,)), Part(name="image", shape=(1, 2, 2))]
    moments = pooled(Moments(torch.tensor([9.0, 0, 10, 2, 10]), torch.tensor([4.0, 0, 1, 0, 3])), parts)
    assert moments.mean.tolist() == [9, 1, 10, 1, 10]
    assert moments.variance.tolist() == [4, 1, 2, 1, 2]


def test_a_node_serves_both_heads_if_it_leads_to_both():
    nodes = {
        "seen": SEEN,
        "trunk": {"kind": "mlp", "input": "seen", "hidden": [5]},
        "state": SEEN | {"group": "critic", "terms": ["sign"]},
        "informed": {"kind": "concat", "inputs": ["trunk", "state"]},
    }
    graph = NetworkGraph(nodes=nodes, actor="trunk", critic="informed")
    sized = {node.name: node for node in measure(Wiring(graph=graph, parts=Recall().parts)).nodes}
    assert (sized["trunk"].serves, sized["trunk"].parameters) == ("both", 15)
    assert (sized["informed"].serves, sized["informed"].outputs) == ("critic", 6)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"kind": "mlp", "input": "missing"}, "the node 'odd' names 'missing'"),
        ({"kind": "mlp", "input": "odd"}, "odd → odd form a circle"),
        ({"kind": "mlp", "inputs": ["seen", "seen"]}, "nodes.odd.*inputs.*did you mean 'input'"),
        ({"kind": "transformer", "input": "seen"}, "nodes.odd.*transformer"),
        (SEEN | {"group": "critic"}, "the node 'odd' gives the actor the critic's group"),
        (SEEN | {"terms": ["sign"]}, "nodes.odd.*'sign' is not a term of the policy group"),
        ({"kind": "cnn", "input": "seen"}, "nodes.odd.*takes only images.*noise"),
        ({"kind": "cnn", "input": "eye", "preset": "nature"}, "nodes.odd.*at least 36"),
        ({"kind": "add", "inputs": ["seen", "eye"]}, "nodes.odd.*seen 65, eye 64"),
        ({"kind": "mlp", "input": "seen", "hidden": [4096] * 3}, "nodes.odd.*the limit is 20,000,000"),
    ],
)
def test_a_wrong_graph_is_refused_with_the_nodes_name(node, message):
    nodes = {"seen": SEEN, "eye": SEEN | {"terms": ["picture"]}, "odd": node}
    nodes["all"] = {"kind": "concat", "inputs": list(nodes)}
    with pytest.raises(InputError, match=message):
        training = validate("request.yaml", {"network": {"nodes": nodes, "actor": "all"}}, Training)
        measure(Wiring(graph=training.network, parts=Look().parts))


def test_check_refuses_a_graph_that_does_not_fit_the_observations(edited):
    folder = edited({"training.network": {"nodes": {"mine": SEEN | {"terms": ["tcp_pose"]}}, "actor": "mine"}})
    with pytest.raises(InputError, match=r"training.network.nodes.mine.*tcp_pose.*tcp_pos"):
        check(open_project(folder))


@pytest.mark.long
def test_the_constrained_ppo_keeps_to_a_limit_that_ppo_breaks():
    def mean_action(strategy):
        policy = Policy(learnt(Temptation(), strategy=strategy, steps=30_000).policy(), torch.device("cpu"))
        return float(policy(torch.rand(32, 1), torch.ones(32).bool()).mean())

    assert mean_action("rl:ppo") > 0.8
    assert -0.6 < mean_action("rl:constrained_ppo") < 0.45


class Killed(Exception):
    pass


@pytest.mark.parametrize(
    "training",
    [
        {"strategy": "rl:constrained_ppo", "parameters": {"anneal": True}, "network": remembering("gru")},
        {"strategy": "rl:sac", "parameters": {"gradient_steps": 1, "batch_size": 16}},
        {"strategy": "imitation:behavior_cloning", "parameters": {"gradient_steps": 5, "rollout": 16}},
        {**CLONING, "parameters": {"gradient_steps": 5, "rollout": 16}, "network": remembering("lstm")},
    ],
    ids=["ppo", "sac", "cloning", "cloned graph"],
)
def test_a_learner_is_restored_whole(training, tmp_path):
    task = Recall(4)
    first = start_learner(task, Training(steps=192, **training), 0, lambda: task.teach, parts=task.parts)
    list(islice(first.updates(), 2))
    torch.save(first.save(), tmp_path / "saved")
    second = start_learner(task, Training(steps=192, **training), 1, lambda: task.teach, parts=task.parts)
    second.restore(torch.load(tmp_path / "saved", weights_only=True))
    assert second.policy() == first.policy()
    assert [update.steps for update in second.updates()] == [192]


@pytest.mark.long
@pytest.mark.parametrize("tier", ["static", "editing"])
def test_a_killed_seed_goes_on_from_its_checkpoint(blueprint, tmp_path, tier):
    curriculum = Curriculum(tier=tier, schedule=[Phase(steps=200, width=0.3)])
    setup = Setup(blueprint, Training(steps=640, grasp_starts=0), worlds=8, curriculum=curriculum)
    if tier == "editing":
        scene = blueprint.scene
        drawn = [point_variant(str(n), point, scene.mjcf) for n, point in enumerate(drawn_points(scene, 4, 0))]
        pool = check_variants(blueprint, drawn, False, 0)
        setup = Setup(blueprint, setup.settings, worlds=8, curriculum=curriculum, pool=pool)
    before = []

    def die_in_the_fourth(point):
        before.append(point)
        if len(before) == 4:
            raise Killed

    with pytest.raises(Killed):
        train(setup, 0, die_in_the_fourth, Checkpoints(tmp_path / "kept", every_seconds=0))
    trained = train(setup, 0, checkpoints=Checkpoints(tmp_path / "kept"))
    assert trained.resumed_at == [384]
    assert trained.curve[:3] == before[:3]
    assert [point.steps for point in trained.curve] == [128, 256, 384, 512, 640]
    assert trained.health.steps == 640

    (tmp_path / "kept").write_bytes(b"damaged")
    assert train(setup, 0, checkpoints=Checkpoints(tmp_path / "kept")).resumed_at == []
