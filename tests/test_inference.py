"""A stored export of the walk example drives a simulated robot, and stops when it must."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from envassay.deploy.controller import Clamp
from envassay.deploy.mqtt import broker_at
from envassay.deploy.opening import open_export
from envassay.deploy.supervisor import Supervisor
from envassay.manifests.errors import InputError, RefusedError
from tests.support import broker

TIMEOUT = 0.1
FORWARDS = {"forward_speed": 0.5, "sideways_speed": 0, "yaw_rate": 0}
needs_mosquitto = pytest.mark.skipif(not broker.MOSQUITTO, reason="mosquitto is not installed")


@pytest.fixture
def export(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored") / "walk-onnx.tar.xz", tmp_path / "export", filter="data")
    return tmp_path / "export"


class Bench:
    """A supervisor with a standing robot, on a clock of the test's own."""

    def __init__(self, export):
        self.supervisor = Supervisor(open_export(export), TIMEOUT)
        self.period = self.supervisor.contract.period
        self.standing = broker.sensor_message(broker.robot_of(export))
        self.now = 0.0

    def send(self, after=None, **changes):
        self.now += self.period if after is None else after
        self.supervisor.on_sensors(json.dumps(self.standing | {"time": self.now} | changes).encode(), self.now)
        return self.supervisor.targets(self.now)

    def assert_stopped(self, reason):
        assert self.supervisor.status.state == "stopped"
        assert reason in self.supervisor.status.reason
        assert self.send() is None


@pytest.fixture
def bench(export):
    running = Bench(export)
    assert running.send()["step"] == 0
    return running


@pytest.mark.long
@needs_mosquitto
def test_it_walks_through_the_broker_changes_speed_and_stops_with_its_sensors(export, tmp_path):
    with broker.mosquitto(tmp_path) as port, broker.RemoteRobot(export, port) as remote:
        remote.publish("command", FORWARDS | {"forward_speed": -0.5}, retain=True)
        with broker.inference(export, port, "--timeout", "3") as process:
            remote.await_state("waiting")
            assert abs(remote.walk(1)) < 0.1
            remote.publish("command", FORWARDS)
            assert remote.walk(3) == pytest.approx(0.5, abs=0.15)
            remote.publish("command", FORWARDS | {"forward_speed": -0.3})
            assert remote.walk(3) == pytest.approx(-0.3, abs=0.15)

            assert "no sensor message has come" in remote.await_state("stopped")
            remote.publish("sensors", broker.sensor_message(remote.robot))
            remote.publish("reset", {})
            remote.await_state("waiting")
            assert remote.heard["targets"].empty()
            assert abs(remote.walk(1)) < 0.15

            process.terminate()
            assert remote.await_state("stopped") == "inference has ended"
            assert process.wait(broker.PATIENCE) == 0
            assert "stopped: stale" in process.stdout.read()


@needs_mosquitto
def test_the_broker_tells_the_robot_when_inference_is_killed(export, tmp_path):
    with broker.mosquitto(tmp_path) as port, broker.RemoteRobot(export, port) as remote:
        with broker.inference(export, port) as process:
            remote.await_state("waiting")
            process.kill()
        assert "lost its connection" in remote.await_state("stopped")


@pytest.mark.long
@needs_mosquitto
def test_a_broker_that_refuses_or_has_gone_is_named(export, tmp_path, envassay):
    with broker.mosquitto(tmp_path, allows_anonymous=False) as port:
        refused = envassay("infer", export, "--broker", f"mqtt://me:secret@127.0.0.1:{port}", expect=2)
    assert "refuses the connection" in refused.stderr
    assert "secret" not in refused.stderr
    assert "cannot be reached" in envassay("infer", export, "--broker", f"127.0.0.1:{port}", expect=2).stderr


@pytest.mark.parametrize("url", ["http://localhost", "mqtt://", "mqtt://localhost:port", "mqtt://localhost/a/topic"])
def test_a_url_that_names_no_broker_is_refused(url):
    with pytest.raises(InputError, match="mqtt://HOST:PORT"):
        broker_at(url)


@pytest.mark.parametrize("name", ["policy.onnx", "contract.json", "vectors.npz"])
def test_an_edited_export_does_not_run(export, name):
    with (export / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(RefusedError, match=f"{name} is missing, or is not the file that was checked"):
        open_export(export)


def test_an_export_that_failed_its_check_does_not_run(export):
    check = json.loads((export / "check.json").read_text())
    check["gates"][1]["verdict"] = "fail"
    (export / "check.json").write_text(json.dumps(check))
    with pytest.raises(RefusedError, match="did not pass its check"):
        open_export(export)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"joint_pos": [0.0] * 11}, "malformed joint_pos: it should be 12 numbers"),
        ({"joint_vel": ["0"] * 12}, "malformed joint_vel"),
        ({"joint_vel": [[0] * 11, 0]}, "malformed joint_vel"),
        ({"base_ang_vel": [0, float("nan"), 0]}, "not finite"),
        ({"base_ang_vel": [0, 1e39, 0]}, "not finite"),
        ({"base_ang_vel": {"x": 0, "y": 0}}, "it lacks z"),
        ({"time": None}, "malformed time"),
        ({"joint_pos": [45.0] * 12}, "out of range: joint_pos["),
        ({"joint_vel": [500.0] * 12}, "out of range: joint_vel["),
        ({"projected_gravity": [0, 0, -9.81]}, "should have a length of 1"),
        ({"time": 0.0}, "no later than the one before"),
        ({"time": 20.0}, "s apart"),
    ],
)
def test_a_bad_sensor_message_stops_it(bench, changes, reason):
    assert bench.send(**changes) is None
    bench.assert_stopped(reason)


@pytest.mark.parametrize("payload", [b"", b"[1]", b"\xff", b"[" * 60_000, b"{}", b" " * 10**6], ids=range(6))
def test_a_message_that_is_no_reading_stops_it(bench, payload):
    bench.supervisor.on_sensors(payload, bench.now)
    bench.assert_stopped("malformed sensor message")


@pytest.mark.parametrize(
    ("command", "reason"),
    [(FORWARDS | {"forward_speed": 3}, "out of range: command[forward_speed]"), ({"speed": 1}, "malformed command")],
)
def test_a_bad_command_stops_it(bench, command, reason):
    bench.supervisor.on_command(json.dumps(command).encode())
    bench.assert_stopped(reason)


def test_silence_stops_it_and_only_a_reset_starts_it_again(bench):
    assert bench.supervisor.targets(bench.now + 2 * TIMEOUT) is None
    bench.assert_stopped("stale")
    bench.supervisor.reset()
    assert bench.send()["step"] == 0


@pytest.mark.parametrize("factor", [1, 1.5, 4, 20])
def test_quick_sensors_are_answered_at_the_trained_rate(bench, factor):
    answers = [bench.send(bench.period / factor) for _ in range(round(100 * factor))]
    assert sum(answer is not None for answer in answers) == pytest.approx(100, abs=1)


def test_sensors_that_are_too_slow_stop_it(bench):
    for _ in range(12):
        bench.send(2 * bench.period)
    bench.assert_stopped("was trained at 50 Hz")


def test_readings_by_name_may_come_in_any_order(export):
    listed, named = Bench(export), Bench(export)
    joints = listed.supervisor.contract.sensors[0].channels
    by_name = dict(reversed(list(zip(joints, listed.standing["joint_pos"], strict=True))))
    assert named.send(joint_pos=by_name) == listed.send()


def test_targets_are_clamped_to_the_range_and_to_a_lowered_effort(bench):
    contract = bench.supervisor.contract
    first, *others = contract.joints
    weak = first.model_copy(update={"effort_limit": first.kp * 0.01})
    clamp = Clamp(contract.model_copy(update={"joints": (weak, *others)}))
    readings = {name: np.array(values) for name, values in bench.standing.items()}
    clamped = clamp(np.full((1, 12), 99.0), readings)[0]
    assert clamped == pytest.approx([first.home + 0.01, *(joint.range[1] for joint in others)], abs=1e-6)
