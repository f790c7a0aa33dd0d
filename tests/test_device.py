"""The choice of a device on machines that are only described here, and `doctor` on this one."""

import ctypes
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
import warp as wp

from envassay.commands.doctor import diagnose
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import Runner
from envassay.pipeline.work import prepare
from envassay.probes.built import trial_drop
from envassay.sim import device
from envassay.sim.device import choose_device
from envassay.sim.identity import default_backend
from envassay.sim.mujoco_batch import BatchSim

NO_DEVICE = 100
"""CUDA's status for it."""


class Driver:
    def __init__(self, gpus):
        self.gpus = gpus

    def cuInit(self, flags):
        return 0 if self.gpus else NO_DEVICE

    def cuDeviceGetCount(self, count):
        count._obj.value = self.gpus
        return 0


@pytest.fixture
def machine(monkeypatch):
    """Makes the driver and both libraries answer as they would on a machine with these GPUs."""

    def describe(architectures=(86,), cuda=(13, 0), torch_build="2.13.0", torch_works=True, warp_works=True):
        load = ctypes.CDLL
        driver = Driver(len(architectures))
        gpus = [SimpleNamespace(ordinal=i, name=f"GPU {i}", arch=arch) for i, arch in enumerate(architectures)]
        monkeypatch.setattr(ctypes, "CDLL", lambda name, **more: driver if "libcuda" in name else load(name, **more))
        monkeypatch.setattr(device, "version", lambda package: torch_build)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: torch_works)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_80", "sm_90a", "compute_100"])
        monkeypatch.setattr(torch.cuda, "init", lambda: None)
        monkeypatch.setattr(wp, "get_cuda_driver_version", lambda: cuda)
        monkeypatch.setattr(wp, "is_cuda_available", lambda: warp_works)
        monkeypatch.setattr(wp, "get_cuda_devices", lambda: gpus if warp_works else [])
        choose_device.cache_clear()

    wp.init()
    yield describe
    choose_device.cache_clear()


UNUSABLE = {
    "neither takes the driver": ({"cuda": (12, 4), "torch_works": False, "warp_works": False}, "for CUDA 12.4"),
    "torch refuses the driver": ({"cuda": (12, 4), "torch_works": False}, "torch, built for CUDA 13.0"),
    "Warp refuses the driver": ({"cuda": (12, 4), "warp_works": False}, "Warp, built for CUDA"),
    "torch has no CUDA": ({"torch_build": "2.13.0+cpu"}, "built without CUDA"),
    "too old for torch": ({"architectures": [75]}, "GPU 0 (sm_75)"),
    "too old for both": ({"architectures": [35]}, "GPU 0 (sm_35)"),
    "no GPU": ({"architectures": []}, "offers no GPU"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_a_gpu_that_either_library_cannot_use_is_not_chosen(case, machine):
    description, reason = UNUSABLE[case]
    machine(**description)
    choice = choose_device()
    assert choice.device == "cpu"
    assert reason in choice.reason
    assert choice.fix
    assert default_backend() == "mujoco"


@pytest.mark.parametrize(
    ("architectures", "usable"), [([86], [0]), ([90, 90], [0, 1]), ([75, 89], [1]), ([120], [0])], ids=str
)
def test_the_gpus_that_both_libraries_can_use_are_chosen(architectures, usable, machine):
    machine(architectures)
    choice = choose_device()
    assert [gpu.index for gpu in choice.gpus] == usable
    assert choice.device == f"cuda:{usable[0]}"
    assert default_backend() == "mujoco-warp"


def test_warp_on_its_cpu_device_is_never_stored_under_a_gpus_key(machine, project):
    def smoke_work(**description):
        machine(**description)
        opened = open_project(project, ["mujoco-warp"])
        Runner(opened, None).advance(graph.BUILD)
        return prepare(opened, graph.BY_NAME["smoke"], "mujoco-warp")

    for_gpu = smoke_work()
    for_cpu = smoke_work(cuda=(12, 4), torch_works=False)
    assert for_gpu.gpu
    assert not for_cpu.gpu
    assert for_gpu.key != for_cpu.key
    with pytest.raises(RuntimeError, match="declares a GPU but cannot use one"):
        for_gpu.run()


def test_without_a_driver_the_choice_imports_neither_library(base):
    code = f"""
import ctypes, pathlib, sys
from unittest import mock
from envassay.commands import status
from envassay.pipeline import project
mock.patch.object(ctypes, "CDLL", side_effect=OSError).start()
mock.patch("envassay.sim.device.version", return_value="2.13.0").start()
status.status(project.open_project(pathlib.Path({str(base)!r})))
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "envassay.sim.device" in loaded
    assert not {"torch", "warp", "mujoco"} & set(loaded)


@pytest.mark.long
def test_doctor_says_what_was_chosen_and_steps_it(envassay):
    result = envassay("doctor", "--json").json
    assert result["status"] == "passed"
    assert result["backend"] == default_backend()
    assert result["device"] == choose_device().device
    assert [(gate["backend"], gate["verdict"]) for gate in result["gates"]] == [(default_backend(), "pass")]
    assert result["reason"] in envassay("doctor").stdout


@pytest.mark.slow
@pytest.mark.xdist_group("warp")
def test_doctor_steps_warp_when_asked(envassay):
    result = envassay("doctor", "--backend", "mujoco-warp", "--json").json
    assert [(gate["backend"], gate["verdict"]) for gate in result["gates"]] == [("mujoco-warp", "pass")]


def test_doctor_explains_a_driver_that_is_too_old(machine):
    machine(cuda=(12, 4), torch_works=False, warp_works=False)
    diagnosis = diagnose()
    assert diagnosis.status == "passed"
    assert diagnosis.backend == "mujoco"
    assert "12.4" in diagnosis.reason
    assert "Update the driver" in diagnosis.fix


def test_doctor_fails_a_backend_whose_worlds_share_a_size(monkeypatch):
    monkeypatch.setattr(BatchSim, "set_parameter", lambda *arguments: None)
    diagnosis = diagnose(["mujoco"])
    assert diagnosis.status == "blocked"
    assert [finding.check for finding in diagnosis.gates[0].findings] == ["rest"]


def test_doctor_reports_a_backend_that_crashes(monkeypatch):
    monkeypatch.setattr(trial_drop, "MJCF", "<broken")
    diagnosis = diagnose(["mujoco"])
    assert diagnosis.status == "blocked"
    assert "mujoco could not be stepped" in diagnosis.gates[0].reason
