"""What each channel is worth, and which of them a real robot would lack."""

import pytest

from envassay.api.projects import built
from envassay.cards.reliance import needed_devices, unprovided
from envassay.drafting.example import EXAMPLES
from envassay.manifests.evidence.learning import EpisodeList
from envassay.manifests.evidence.variants import held_out_variants
from envassay.manifests.inputs.design import ObservationDesign, PolicyOracle, Scene
from envassay.manifests.inputs.sensors import devices_behind
from envassay.manifests.inputs.terms import ObservationGroups
from envassay.probes.built.reliance import measure_reliance
from envassay.tasks.blueprint import Blueprint

SEEN = {name: {"term": name} for name in ("grasp_offset", "grasped", "joint_effort")}
LEANS_ON_THE_FLAG = """
def act(seen):
    offset, grasped = seen[:, :3], seen[:, 3:4]
    near = offset.norm(dim=-1, keepdim=True) < 0.005
    aligned = offset[:, :2].norm(dim=-1, keepdim=True) < 0.004
    move = torch.cat([offset[:, :2], offset[:, 2:] * aligned], -1) * 20
    lift = torch.tensor([0, 0, 0.2])
    return torch.cat([torch.where(grasped > 0.5, lift, move), torch.where(near | (grasped > 0.5), 1.0, 0.0)], -1)
"""


def policy_terms(blueprint, **groups):
    design = ObservationDesign(groups=ObservationGroups(**groups), code={})
    return {name: term for (group, name), term in blueprint.observations(design).declared.items() if group == "policy"}


def test_a_new_draft_leaves_the_contact_flag_to_the_critic_and_an_older_request_keeps_it(blueprint, base):
    assert "defaults: hardware" in (base / "request.yaml").read_text()
    assert set(policy_terms(blueprint)) - set(policy_terms(blueprint, defaults="hardware")) == {"grasped"}
    assert set(policy_terms(blueprint, defaults="hardware", policy=SEEN)) == set(SEEN)


@pytest.mark.long
def test_a_policy_that_leans_on_the_contact_flag_is_shown_to_the_reviewer(advanced):
    opened, _ = advanced("observations", {"observations": {"policy": SEEN}})
    ledger = opened.ledger
    scene = ledger.require(Scene)
    code = {"leaning.py": opened.store.put(f"import torch\n{LEANS_ON_THE_FLAG}".encode())}
    design = ledger.require(ObservationDesign)
    policy = PolicyOracle(
        policy="0" * 64, observations=design.model_copy(update={"code": code}), function="leaning:act"
    )
    listed = EpisodeList(
        variants=held_out_variants(scene.axes), episodes_per_variant=1, seed=1, seeds=[0], resamples=1000
    )
    measured = measure_reliance(Blueprint(opened.store, scene, "mujoco", 0.97), design, [policy, policy], listed)
    worth = {channel.name: channel for channel in measured.channels}
    assert measured.intact >= 14
    assert worth["grasped"].held == worth["grasp_offset"].held == 0
    assert worth["joint_effort"].fewest == measured.intact

    ledger.add(measured)
    lacking = unprovided(ledger)
    assert list(lacking) == ["grasped", "joint_effort"]
    assert f"contact sensor. With it held, 0 of 16 episodes succeed, against {measured.intact}" in lacking["grasped"]
    assert needed_devices(ledger) == "the pose estimator for grasp_offset"


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name in EXAMPLES if name != "see"])
def test_every_example_observes_only_what_its_robot_declares(edited, name):
    project = built(edited({}, name=name))
    scene = project.ledger.require(Scene)
    blueprint = Blueprint(project.store, scene, "mujoco", 0.97)
    terms = blueprint.observations(project.ledger.require(ObservationDesign))
    blueprint.environment(1, observations=terms).reset(0)
    seen = [term for (group, _), term in terms.terms.items() if group == "policy"]
    needed = {device for term in seen for device in devices_behind(term.declared.term, term.reads)}
    assert needed <= set(scene.embodiment.sensors)
