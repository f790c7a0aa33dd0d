"""The Python API leaves the settings of its caller's process as they were."""

import os

import pytest
import torch

import envassay as api
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

RESEEDING = """
def counted(state):
    assert torch.get_num_threads() == 1
    torch.manual_seed(1)
    return state.tcp_pos
"""


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def settings():
    return torch.get_num_threads(), torch.get_rng_state().tolist(), dict(os.environ), torch.is_grad_enabled()


def test_making_and_stepping_an_environment_changes_no_setting(edited, three_threads):
    unbuilt = edited({"scene.spread": 0.03})
    before = settings()
    env = api.make_environment(unbuilt, worlds=2)
    env.reset(0)
    env.step(torch.zeros(env.worlds, env.action_size))
    assert settings() == before


def test_a_stage_runs_on_one_thread_and_restores_the_settings(edited, three_threads):
    project = open_project(edited({"observations": {"policy": {"tool": {"term": "mine:counted"}}}}, RESEEDING))
    before = settings()
    runner = Runner(project, InProcess())
    runner.advance(graph.SMOKE)
    assert not runner.runs["smoke:mujoco"].reused
    assert settings() == before
