import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from envassay.manifests.evidence.variants import AXES, held_out_variants
from envassay.manifests.inputs.axes import Axis
from envassay.mdp import streams
from envassay.mdp.contexts import cells_of, variant_contexts
from envassay.probes.built.episodes import record
from envassay.probes.built.scoring import score
from envassay.terms import rotations

ANGLES = st.tuples(*[st.floats(-3, 3)] * 3)


def quat(rotation):
    return torch.tensor(rotation.as_quat(scalar_first=True))


@given(ANGLES, ANGLES)
def test_rotations_agree_with_scipy(first, second):
    a = Rotation.from_rotvec(first)
    b = Rotation.from_rotvec(second)
    assert np.allclose(rotations.rotate(quat(a), torch.tensor([1.0, 2, 3]).double()), a.apply([1, 2, 3]))
    assert np.allclose(rotations.multiply(quat(a), quat(b)), quat(a * b))
    turn = Rotation.from_rotvec(rotations.turn_between(quat(a), quat(b)).numpy())
    assert (turn * a * b.inv()).magnitude() < 1e-6


def test_streams_are_uniform_and_uncorrelated():
    numbers = streams.uniform(streams.derive(torch.tensor(0), torch.arange(20_000)), 3).numpy()
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef([*numbers[1:].T, numbers[:-1, 0]]) - np.eye(4)).max() < 0.03


def test_a_worlds_episodes_do_not_depend_on_the_batch(blueprint):
    small = blueprint.environment(2)
    large = blueprint.environment(5)
    small.reset(3)
    large.reset(3)
    large.reset_worlds(torch.tensor([False, False, True, False, True]))
    for env in (small, large):
        env.reset_worlds(torch.arange(env.worlds) == 1)
    assert torch.equal(small.frame["qpos"], large.frame["qpos"][:2])


def test_training_never_draws_a_held_out_variant(blueprint):
    env = blueprint.environment(2, grasp_starts=0.4)
    variants = held_out_variants(blueprint.scene.axes)
    contexts, _ = env.resets.draw(streams.derive(torch.tensor(1), torch.arange(20_000)))
    drawn = set(map(tuple, cells_of(contexts).tolist()))
    held_out = {variant.cell for variant in variants}
    assert len(drawn) == 192 and len(held_out) == 16 and not drawn & held_out
    assert set(map(tuple, cells_of(variant_contexts(variants, 50, 0)).tolist())) == held_out


def test_an_exactly_known_axis_does_not_fake_a_held_out_cell():
    axes = [
        Axis(name=n, unit="", range=(1, 1 if n == "mass" else 2), provenance=["evidence"] * 2, source="s") for n in AXES
    ]
    cells = np.array([variant.cell for variant in held_out_variants(axes)])
    assert not cells[:, 0].any() and not np.bitwise_xor.reduce(cells, axis=1).any()


def test_success_is_held_and_pays_once(blueprint):
    env = blueprint.environment(4)
    env.reset(0)
    episodes = record(env, blueprint.oracle(env), env.episode_steps)
    assert episodes.succeeded.all()
    for back in range(10):
        frame = episodes.at(episodes.lengths - back)
        assert (frame["grasped"] & (frame["object_lift"] >= blueprint.scene.design.success.lift)).all()
        assert (frame["success"] == (back == 0)).all()
    returns = score(episodes, blueprint.rewards()).returns
    assert torch.allclose(returns[:, 0], 10 * 0.97 ** (episodes.lengths - 1).double())
    start = (episodes.frames["grasp_pos"][0] - episodes.frames["tcp_pos"][0]).norm(dim=-1)
    assert torch.allclose(returns[:, 1].float(), -2 * (1 - torch.tanh(start / 0.1)), atol=1e-4)


def test_recorded_episodes_score_as_they_paid(blueprint):
    env = blueprint.environment(3, blueprint.rewards())
    paid = []
    step = env.step
    env.step = lambda *arguments: paid.append(step(*arguments)) or paid[-1]
    env.reset(1)
    episodes = record(env, blueprint.oracle(env), 12)
    rescored = score(episodes, blueprint.rewards()).steps[:12]
    assert torch.equal(rescored, torch.stack([transition.reward_terms for transition in paid]))


def test_state_has_the_documented_fields(blueprint):
    env = blueprint.environment(2)
    env.reset(0)
    state = env.state
    sizes = {"tcp_pos": 3, "tcp_quat": 4, "object_pos": 3, "object_quat": 4, "object_lin_vel": 3, "joint_pos": 9}
    sizes |= {"joint_vel": 9, "asset_joint_pos": 0, "command": 1, "action": 4}
    assert {name: getattr(state, name).shape for name in sizes} == {name: (2, size) for name, size in sizes.items()}
    assert [getattr(state, name).dtype for name in ("grasped", "success", "failed")] == [torch.bool] * 3
    assert (state.dt, state.gamma) == (pytest.approx(0.05), 0.97)
    assert torch.equal(state.previous.object_pos, state.object_pos)
    assert torch.equal(state.body("object").quat, state.object_quat)
    assert state.contact("table", "object").all() and not state.contact("gripper", "object").any()
    with pytest.raises(AttributeError, match="one step deep"):
        state.previous.previous  # noqa: B018
    with pytest.raises(KeyError, match="left_finger"):
        state.body("thumb")


def test_a_term_cannot_change_the_state(blueprint):
    env = blueprint.environment(2)
    env.reset(0)
    env.state.object_pos.zero_()
    assert env.state.object_pos.any()


def test_velocities_are_the_rate_of_positions(blueprint):
    env = blueprint.environment(1)
    env.reset(0)
    for _ in range(5):
        env.step(torch.tensor([[0.3, -0.2, 0.1, 0]]))
    before = env.state.tcp_pos
    env.sim.step(1)
    env.recompute()
    assert torch.allclose((env.state.tcp_pos - before) / 0.005, env.state.tcp_lin_vel, atol=2e-3)


def test_a_diverged_world_fails_and_is_counted(blueprint):
    env = blueprint.environment(2)
    env.reset(0)
    env.sim.write("qvel", torch.full((2, env.sim.model.nv), torch.nan), torch.tensor([True, False]))
    assert env.step(torch.zeros(2, 4)).terminated.tolist() == [True, False]
    assert env.health().flags == {"badqvel": 1}
