"""The action terms' formulas and refusals, read from the simulator."""

import pytest
import torch

import envassay as api
from envassay.probes.built.episodes import record
from envassay.probes.built.runtime import read_back
from envassay.tasks.catalogue import BEHAVIOURS
from tests.faults.harness import replace_text

GRIPPER = {"hand": {"term": "gripper"}}
ACTION = torch.tensor([[0.5, -1.0]])


def with_drive(folder, drive):
    replace_text("robot/embodiment.yaml", "drive: position", f"drive: {drive}")(folder)
    return folder


def controls(folder):
    """The first two joints' positions, and their controls at each substep of one action."""
    env = api.make_environment(folder)
    sent = []
    env.reset(0)
    step = env.sim.step
    before = env.state.joint_pos[0, :2]
    env.sim.step = lambda *arguments: sent.append(arguments[2]["ctrl"][0]) or step(*arguments)
    resting = env.sim.read("ctrl")[0, 2:7]
    env.step(ACTION)
    assert torch.equal(sent[0][-1, 2:7], resting)
    return before, sent[0][:, :2]


def two(term, **settings):
    return {"actions": {"arm": {"term": term, "joints": ["waist", "shoulder_p*"], **settings}}}


def test_position_delta_adds_its_baseline(edited):
    before, sent = controls(
        edited(two("position_delta", scale={"waist": 0.04, "shoulder_pitch": 0.02}, baseline_delta=0.01))
    )
    assert torch.allclose(sent, before + torch.tensor([0.03, -0.01]))


def test_the_smoothed_delta_is_ramped_over_the_substeps(edited):
    before, sent = controls(edited(two("smoothed_position_delta", scale=0.04)))
    assert torch.allclose(sent, before + torch.linspace(0.1, 1, 10)[:, None] * torch.tensor([0.02, -0.04]))


@pytest.mark.parametrize("settings", [{}, {"offset": 0.3}, {"offset": 0.3, "use_default_offset": True}])
def test_position_is_anchored_at_home_or_at_the_offset(edited, settings):
    before, sent = controls(edited(two("position", scale=0.2, **settings)))
    assert torch.allclose(sent, (0.3 if len(settings) == 1 else before) + 0.2 * ACTION)


@pytest.mark.parametrize("term", ["velocity", "effort"])
def test_velocity_and_effort_reach_their_own_actuators(edited, term):
    _, sent = controls(with_drive(edited(two(term, scale=2, offset={"waist": 0.25})), term))
    assert torch.allclose(sent, torch.tensor([1.25, -2]))


def test_a_position_servo_follows_a_velocity(edited):
    env = api.make_environment(edited(two("velocity", scale=0.2)))
    env.reset(0)
    for _ in range(5):
        env.step(ACTION)
    assert env.state.joint_vel[0, :2].tolist() == pytest.approx([0.1, -0.2], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arm", "drive"),
    [
        ({"term": "position_delta", "scale": 0.04}, "position"),
        ({"term": "smoothed_position_delta", "scale": 0.08}, "position"),
        ({"term": "position", "scale": 0.55}, "position"),
        ({"term": "velocity", "scale": 0.5}, "velocity"),
        ({"term": "effort", "scale": 20}, "effort"),
        ({"term": "mine:nudge"}, "position"),
    ],
    ids=lambda value: value["term"] if isinstance(value, dict) else "",
)
def test_the_oracle_picks_through_any_action_term(edited, arm, drive):
    source = "def nudge(state, action):\n    return state.joint_pos[:, :7] - 0.04 * action.flip(-1)"
    env = api.make_environment(with_drive(edited({"actions": GRIPPER | {"arm": arm}}, source), drive), 4)
    env.reset(0)
    oracle = BEHAVIOURS["pick"].oracle(env.layout.scene)
    episodes = record(env, lambda state: env.express(oracle(state)), env.episode_steps)
    assert episodes.succeeded.all(), (episodes.outcomes, episodes.peaks)
    assert all(abs(read.measured - read.recorded) <= read.tolerance for read in read_back(env, 0))


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (
            {"a": {"term": "task_space"}, "b": {"term": "position", "joints": ["waist"], "scale": 1}},
            "waist already has the action 'a'",
        ),
        ({"a": {"term": "effort", "scale": 1}}, "effort needs the drive effort, but waist has position"),
        ({"a": {"term": "position", "scale": 3}}, "commands waist a position from"),
        ({"a": {"term": "velocity", "scale": 2, "offset": 1}}, "commands waist a speed from -1 to 3"),
        ({"a": {"term": "position_delta", "scale": 0.2}}, "a move in one step"),
        ({"a": {"term": "position", "scale": {"wrist": 1}}}, "'wrist' is not one of this term's joints"),
        ({"a": {"term": "position"}}, "scale: is required"),
        ({"a": {"term": "position_delta", "scale": 0.01, "offset": 1}}, "offset: means nothing"),
        ({"a": {"term": "task_space", "scale": 2}}, "scale: means nothing"),
        ({"a": {"term": "position", "scale": 1, "joints": ["left_slide"]}}, "Jaws take the term `gripper`"),
        ({"a": {"term": "base_velocity"}}, "the robot has no base"),
        ({"a": {"term": "velocty"}}, "did you mean 'velocity'"),
    ],
)
def test_an_action_that_cannot_be_followed_is_refused(edited, actions, message):
    with pytest.raises(api.InputError, match=message):
        api.make_environment(edited({"actions": actions}))


def test_a_base_drives_the_way_it_faces(edited):
    env = api.make_environment(edited({"resets": {}, "scene.home.yaw": 1.0}, name="navigate"))
    env.reset(0)
    for _ in range(4):
        env.step(torch.tensor([[0.5, 0]]))
    assert env.state.tcp_lin_vel[0].tolist() == pytest.approx([0.35 * 0.5403, 0.35 * 0.8415, 0], abs=0.005)
