"""An ONNX export is the released policy, and its check says so only when that is true."""

import json
import shutil

import numpy as np
import pytest
import torch

from envassay.api.projects import built
from envassay.commands.export_onnx import export_onnx
from envassay.deploy.opening import open_export
from envassay.deploy.sessions import open_session
from envassay.export.deployable.checking import check_export
from envassay.export.deployable.files import exported_files
from envassay.export.released import Released
from envassay.gates.onnx_agreement import export_success
from envassay.learning.networks import export
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.deployment import CONTRACT, GRAPH, LoopRun, PolicyContract
from envassay.manifests.evidence.learning import EpisodeList, PolicyEpisodes
from envassay.manifests.evidence.variants import held_out_variants
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign, Scene
from envassay.manifests.inputs.network import NetworkGraph, Wiring
from envassay.manifests.store.ledger import Ledger
from envassay.policies.graph import Trunk, actor_tensors
from envassay.tasks.blueprint import Blueprint

pytestmark = pytest.mark.xdist_group("onnx")
PERCEPTRON = {"nodes": {"seen": {"kind": "observations"}, "mlp": {"kind": "mlp", "input": "seen"}}, "actor": "mlp"}
SEEING = {
    "nodes": {
        "eye": {"kind": "observations", "terms": ["image"]},
        "sight": {"kind": "cnn", "input": "eye", "size": 8},
        "all": {"kind": "observations"},
        "both": {"kind": "concat", "inputs": ["sight", "all"]},
        "long": {"kind": "lstm", "input": "both", "size": 8},
        "short": {"kind": "gru", "input": "long", "size": 8},
    },
    "actor": "short",
}


def played(outcomes, policy="0" * 64):
    return PolicyEpisodes(
        backend="mujoco",
        health={"steps": 0, "flags": {}},
        seed=0,
        policy=policy,
        outcomes=outcomes,
        penetration=0,
        peaks={},
        tape=None,
        proxies={},
    )


def untrained(folder, network=PERCEPTRON):
    """Stand in for a release, with a policy of random weights and four episodes."""
    project = built(folder)
    ledger = project.ledger
    scene = ledger.require(Scene)
    design = ledger.require(ObservationDesign)
    blueprint = Blueprint(project.store, scene, "mujoco", 0.97)
    terms = blueprint.observations(design)
    env = blueprint.environment(1, observations=terms)
    first = env.reset(0)["policy"][0]
    torch.manual_seed(0)
    graph = NetworkGraph(**network)
    trunk = Trunk(Wiring(graph=graph, parts=terms.parts), [graph.actor])
    head = torch.nn.Linear(trunk.sizes[graph.actor], env.action_size)
    with torch.no_grad():
        head.bias[-1] = 0.5  # so that a gripper both closes and opens
    policy = project.store.put(export(actor_tensors(trunk, head), first, torch.full_like(first, 0.2)))
    listed = EpisodeList(
        variants=held_out_variants(scene.axes)[:4], episodes_per_variant=1, seed=7, seeds=[0], resamples=1000
    )
    records = (ledger.request, scene, ledger.require(RewardDesign), design, listed)
    return Released(
        "test", "0" * 64, "0", project.store, *records, {0: played(["timeout"] * 4, policy)}, adaptive=False
    )


def verdicts(released, files):
    check, _ = check_export(released, 0, files, print)
    return check, {result.id: result.verdict for result in check.gates}


@pytest.fixture(scope="module")
def walking(example, tmp_path_factory):
    from tests.faults.harness import Case, plant

    request = {"runtime.episode_seconds": 1, "randomisation.latency": [0, 0.015]}
    released = untrained(
        plant(Case("short", request=request), example("walk"), tmp_path_factory.mktemp("onnx") / "walk")
    )
    return released, check_export(released, 0, exported_files(released, 0), print).files


def edited_contract(files, edit):
    contract = json.loads(files[CONTRACT])
    edit(contract)
    return files | {CONTRACT: json.dumps(contract).encode()}


def test_a_legged_robot_with_pushes_and_latency_passes(walking):
    released, files = walking
    check, found = verdicts(released, files)
    assert set(found.values()) == {"pass"}
    assert check.run.gap < 1e-5
    contract = PolicyContract.model_validate_json(files[CONTRACT])
    session = open_session(files[GRAPH])
    inputs = [*contract.sensors, contract.command, *contract.state]
    assert [(each.name, list(each.shape)) for each in inputs] == [
        (each.name, each.shape) for each in session.get_inputs()
    ]
    assert contract.output("joint_targets").shape == (1, 12)
    assert contract.command.high[0] == pytest.approx(released.scene.plan.command.params["forward"], rel=0.05)
    assert b"envassay/" not in files[GRAPH]


def swap_first_two(names):
    names[:2] = names[1::-1]


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (lambda contract: swap_first_two(contract["sensors"][0]["channels"]), "action"),
        (lambda contract: swap_first_two(contract["outputs"][0]["channels"]), "target"),
        (
            lambda contract: contract["actions"][0].update(scale=[0.5 * s for s in contract["actions"][0]["scale"]]),
            "scale",
        ),
    ],
    ids=["two encoders swapped", "two targets swapped", "a scale halved"],
)
def test_a_wrong_contract_fails_by_comparison_and_in_the_loop(walking, edit, check):
    released, files = walking
    result, found = verdicts(released, edited_contract(files, edit))
    assert (found["export-contract"], found["export-graph"]) == ("fail", "fail")
    assert check in {finding.check for finding in result.gates[1].findings}


def test_a_contract_that_cannot_be_run_fails(walking):
    released, files = walking
    _, found = verdicts(released, edited_contract(files, lambda contract: contract["sensors"].pop()))
    assert found["export-contract"] == "fail"
    assert found["export-success"] == "not_checked"


def test_other_physics_fails(walking, monkeypatch):
    monkeypatch.setattr("mujoco.mj_setConst", lambda model, _: model.opt.gravity.fill(30))
    assert verdicts(*walking)[1]["export-physics"] == "fail"


@pytest.mark.parametrize(
    ("lost", "stops", "verdict"), [(2, {}, "pass"), (12, {}, "fail"), (0, {"out of range": 1}, "fail")]
)
def test_lost_successes_and_false_stops_fail(walking, lost, stops, verdict):
    outcomes = ["timeout"] * lost + ["success"] * (128 - lost)
    run = LoopRun(
        seed=0, calls=1, outcomes=outcomes, action_error=0, target_errors={}, scale_errors={}, gap=0, stops=stops
    )
    ledger = Ledger()
    for record in (walking[0].request, played(["success"] * 128), run):
        ledger.add(record)
    assert export_success.judge(ledger, None).verdict == verdict


@pytest.mark.slow
def test_images_memory_history_delay_and_own_terms_are_all_exported(edited):
    policy = {
        "image": {"term": "colour_camera", "params": {"width": 6, "height": 5}, "history": 2},
        "offset": {"term": "grasp_offset", "delay": 2, "every": 2, "noise": 0.01},
        "turn": {"term": "grasp_turn"},
        "speed": {"term": "tcp_lin_vel", "history": 3},
        "last": {"term": "previous_action"},
        "peak": {"term": "peak_lift"},
        "pose of it": {"term": "entity_pose"},
        "mine": {"term": "mine:reach"},
    }
    source = (
        "def reach(state):\n    return torch.where(state.gripper_closing, state.grasped, state.tcp_pos[:, 2] > 0.1)"
    )
    request = {"observations": {"policy": policy}, "action.rotation": "yaw", "runtime.episode_seconds": 1}
    released = untrained(edited(request, source), SEEING)
    files = exported_files(released, 0)
    check, found = verdicts(released, files)
    assert set(found.values()) == {"pass"}, check.gates
    assert check.run.supplied == ("image", "pose_of_it")
    contract = PolicyContract.model_validate_json(files[CONTRACT])
    assert {"grasp_pos_delay2_every2", "joint_pos_delay2_every2"} <= {sensor.name for sensor in contract.sensors}
    assert {"memory", "history_0", "history_3", "previous_action"} <= {carried.name for carried in contract.state}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("navigate", {}),
        ("open", {"actions": {"arm": {"term": "smoothed_position_delta", "scale": 0.02}, "hand": {"term": "gripper"}}}),
    ],
)
def test_other_robots_and_actions_are_exported(edited, name, changes):
    released = untrained(edited(changes | {"runtime.episode_seconds": 1}, name=name))
    check, found = verdicts(released, exported_files(released, 0))
    assert set(found.values()) == {"pass"}, check.gates


@pytest.mark.long
def test_a_term_that_branches_on_a_value_is_refused_with_its_line(edited):
    source = "def odd(state):\n    return state.joint_pos if state.joint_pos.sum() > 0 else -state.joint_pos"
    released = untrained(edited({"observations": {"policy": {"odd": {"term": "mine:odd"}}}}, source))
    with pytest.raises(InputError, match=r"mine.py: line 3.*torch.where"):
        exported_files(released, 0)


@pytest.mark.long
def test_a_stored_pick_release_keeps_its_score_and_an_edit_is_caught(data, envassay, tmp_path):
    shutil.unpack_archive(data / "stored/pick-example-5c3e1e3.tar.xz", tmp_path, filter="data")
    (release,) = (tmp_path / "pick-example/out/releases").iterdir()
    out = tmp_path / "deployed"
    assert envassay("export", release, "--to", "onnx", "--out", out, "--json").json["status"] == "passed"
    assert json.loads((out / "check.json").read_text())["run"]["outcomes"].count("success") >= 124
    contract, session = open_export(out)
    vectors = np.load(out / "vectors.npz")
    assert set(vectors) == {each.name for each in (*session.get_inputs(), *session.get_outputs())}

    (out / CONTRACT).write_text((out / CONTRACT).read_text().replace(str(contract.actions[0].scale[0]), "0.01"))
    with pytest.raises(InputError, match="--recheck"):
        export_onnx(release, out, None, None, recheck=False)
    rechecked = export_onnx(release, out, None, None, recheck=True)
    assert rechecked.status == "blocked"
    assert "actions.0.scale.0 is 0.01" in rechecked.gates[0].findings[0].message
    with pytest.raises(RefusedError, match="did not pass its check"):
        open_export(out)
