"""Axes, their records and their variants."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from envassay.api.projects import built, make_environment
from envassay.drafting.documents import update_yaml
from envassay.gates.feasibility import tolerated
from envassay.gates.variant_rule import rejection
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.mutations import point_variant
from envassay.manifests.evidence.policy_audits import Sweep
from envassay.manifests.evidence.simulation import RandomisationEvidence
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import ContextPrior, TrainingDistribution, named
from envassay.mdp.contexts import cells_of, outside_held_out
from envassay.probes.built.variants import check_variants
from envassay.tasks.blueprint import Blueprint
from tests.faults.controls import CYLINDER
from tests.faults.distribution_faults import EVERY_PHYSICAL_AXIS, WITH_CAMERA, camera_looks_away, randomised
from tests.faults.harness import other_asset, replace_text

REFERENCES = {
    "uniform": stats.uniform(1, 4),
    "log_uniform": stats.loguniform(1, 5),
    "normal": stats.truncnorm(-1, 3, loc=2),
    "triangular": stats.triang(0.25, 1, 4),
}


@given(st.sampled_from(list(REFERENCES)), st.floats(0, 1))
def test_quantiles_are_scipys_and_share_inverts_them(name, share):
    axis = Axis(
        name="mass", unit="", range=(1, 5), provenance=["evidence"] * 2, source="s", distribution=name, centre=2
    )
    assert axis.quantile(share) == pytest.approx(REFERENCES[name].ppf(share))
    assert axis.share(axis.quantile(share)) == pytest.approx(share, abs=1e-6)


def test_no_context_stays_in_a_held_out_cell_or_moves_from_the_middle():
    contexts = torch.rand(5000, 6, generator=torch.Generator().manual_seed(0))
    moved = outside_held_out(contexts)
    assert np.bitwise_xor.reduce(cells_of(moved).numpy(), axis=1).all()
    assert torch.allclose((moved - 0.5).abs(), (contexts - 0.5).abs(), atol=1e-3)


def test_a_recorded_distribution_is_trained_on_and_each_bound_names_its_source(edited):
    folder = edited(randomised(mass=[0.08, 0.1], latency=[0, 0.01]))
    replace_text("measurements.yaml", "unit: kg", "unit: kg, distribution: Gaussian")(folder)
    ledger = built(folder).ledger
    known = ledger.require(ContextPrior).axes
    chosen = ledger.require(TrainingDistribution).axes
    assert named(known, "mass").range == (0.08, 0.16)
    assert named(chosen, "mass").range == (0.08, 0.1)
    assert named(chosen, "mass").distribution == "normal"
    assert named(chosen, "mass").provenance == ("evidence", "policy_default")
    assert named(chosen, "latency").provenance == ("policy_default",) * 2


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("pick", EVERY_PHYSICAL_AXIS | {"hue": [-3, 3], "brightness": [0.5, 1]}),
        ("open", {"asset_joint_damping": [0, 5], "asset_joint_friction": [0, 2], "contact_stiffness": [0.1, 1]}),
        ("navigate", {"drive_damping": [0.7, 1.3], "latency": [0, 0.1]}),
    ],
)
def test_each_axis_shows_in_the_physics(advanced, name, axes):
    opened, result = advanced("randomisation-realised", randomised(**axes), name)
    assert result.verdict == "pass", result.findings
    shown = {effect.axis for effect in opened.ledger.require(RandomisationEvidence, "mujoco").effects}
    assert shown >= set(axes) - {"correlations"}


@pytest.mark.long
def test_a_mesh_rests_on_the_table_at_every_size(project):
    other_asset(CYLINDER)(project)
    update_yaml(project / "request.yaml", randomised(scale=[0.6, 1.4], centre_of_mass_z=[-0.01, 0.01]))
    env = make_environment(project, 32)
    env.reset(0)
    for _ in range(5):
        env.step(torch.zeros(32, 4))
    assert env.state.object_pos[:, 2].tolist() == pytest.approx((0.035 * env.resets.values["scale"]).tolist(), abs=2e-4)
    assert env.state.contact("object", "table").all()
    assert env.state.object_lift.abs().max() < 2e-4


def test_a_distractor_is_seen_and_never_felt(edited):
    plain = make_environment(edited(WITH_CAMERA | randomised()), 8)
    distracted = make_environment(edited(WITH_CAMERA | randomised(distractor=[-3, 3])), 8)
    assert not torch.equal(plain.reset(0)["policy"], distracted.reset(0)["policy"])
    for env in (plain, distracted):
        env.step(-torch.ones(8, 4))
    assert torch.equal(plain.frame["qpos"], distracted.frame["qpos"])


def test_a_variant_is_rejected_for_what_the_oracle_met(project, blueprint):
    middle = {axis.name: axis.value(0.5) for axis in blueprint.scene.axes}
    changes = {"sound": {}, "large": {"scale": 2.6}, "far": {"x": 0.5}}
    variants = [point_variant(name, middle | change, blueprint.scene.mjcf) for name, change in changes.items()]
    sound, large, far = map(rejection, check_variants(blueprint, variants, images=True, seed=0))
    assert sound is None
    assert "wider than the gripper" in large
    assert "out of reach" in far
    assert len({variant.checksum for variant in variants}) == 3

    camera_looks_away(project)
    opened = built(project)
    turned = Blueprint(opened.store, opened.ledger.require(Scene), "mujoco", 0.97)
    assert "camera" in rejection(check_variants(turned, variants[:1], images=True, seed=0)[0])
    assert rejection(check_variants(turned, variants[:1], images=False, seed=0)[0]) is None


@pytest.mark.parametrize(
    ("successes", "expected"),
    [
        ((0, 8, 8, 6, 8, 8, 0), (1, 5)),  # one unlucky value
        ((8, 8, 0, 0, 0, 0, 0), (0, 1)),
        ((8, 8, 0, 0, 8, 0, 0), (4, 4)),
        ((8, 8, 6, 6, 6, 8, 8), (5, 6)),  # tolerated on both sides of the prior, and nowhere in it
        ((0,) * 7, None),
    ],
)
def test_the_tolerated_interval(successes, expected):
    assert tolerated(Sweep(axis="mass", values=range(7), successes=successes, episodes=8), (2, 4), 0.8) == expected


def correlated(*pairs):
    return [{"axes": axes.split(), "rho": rho} for axes, rho in pairs]


@pytest.mark.parametrize(
    ("request_keys", "message"),
    [
        (randomised(latency=0.02), r"should be \[low, high\]"),
        (randomised(latency=[0, 30]), "within .* in s"),
        (randomised(latency=[0.001, 0.004]), "whole number of steps"),
        (randomised(latency={"distribution": "normal"}), "needs a range"),
        (randomised(latency={"range": [0, 0.1], "distribution": "log_uniform"}), "above 0"),
        (randomised(center_of_mass_x=[0, 1]), "did you mean 'centre_of_mass_x'"),
        (randomised(asset_joint_damping=[0, 1]), "no effect"),
        (randomised(correlations=correlated(("mass x", 0.5))), "two different axes"),
        (
            randomised(
                scale=[1, 2],
                correlations=correlated(("mass scale", 0.9), ("mass friction", 0.9), ("scale friction", -0.9)),
            ),
            "contradict",
        ),
        ({"training": {"parameters": {"epochs": 0}}}, "parameters.epochs should be greater"),
        ({"training": {"strategy": "rl:sac", "parameters": {"epochs": 3}}}, "not one of rl:sac's"),
        ({"training": {"strategy": "imitation:behavior_cloning"}, "curriculum": {"tier": "replay"}}, "only the oracle"),
        ({"training": {"steps": 100}, "curriculum": {"tier": "static"}}, "never reached"),
    ],
)
def test_a_mistake_names_its_cause(edited, request_keys, message):
    with pytest.raises(InputError, match=message):
        built(edited(request_keys))
