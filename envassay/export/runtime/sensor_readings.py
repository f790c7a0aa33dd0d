"""The released scene's sensors of joints, actuators and frames, worked out for a model that has none."""

from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.export.runtime.places import Places
from envassay.terms.rotations import inverse, multiply, rotate

_KINDS = mujoco.mjtObj
_SENSORS = mujoco.mjtSensor
Data = Callable[[str], Tensor]
"""From the name of a data field to the engine's array."""

COPIED = {
    _SENSORS.mjSENS_JOINTPOS: ("qpos", "qpos"),
    _SENSORS.mjSENS_JOINTVEL: ("qvel", "dof"),
    _SENSORS.mjSENS_JOINTACTFRC: ("qfrc_actuator", "dof"),
    _SENSORS.mjSENS_ACTUATORPOS: ("actuator_length", "actuator"),
    _SENSORS.mjSENS_ACTUATORVEL: ("actuator_velocity", "actuator"),
    _SENSORS.mjSENS_ACTUATORFRC: ("actuator_force", "actuator"),
}
"""Each of these sensors reads one number of a data field, whose columns are elements of that kind."""


class Pose(NamedTuple):
    pos: Tensor
    quat: Tensor


class Frames:
    """These are the frames that some sensors are fixed to. Each result is (worlds, sensors, ...), in the world."""

    def __init__(
        self, scene: mujoco.MjModel, sensors: np.ndarray, model: mujoco.MjModel, places: Places, data: Data
    ) -> None:
        self.data = data
        tensor = data("qpos").new_tensor
        bodies, positions, quats = zip(*(_on_its_body(scene, sensor) for sensor in sensors), strict=True)
        own_bodies = places["body"][list(bodies)]
        self.bodies = tensor(own_bodies).long()
        self._roots = tensor(model.body_rootid[own_bodies]).long()
        self._local = Pose(tensor(np.array(positions)), tensor(np.array(quats)))
        # A reset may move a centre of mass, so it is read from the engine.
        self._at_centre = tensor(scene.sensor_objtype[sensors] == _KINDS.mjOBJ_BODY).bool()[:, None]

    def pos(self) -> Tensor:
        on_body = self._of_body("xpos") + rotate(self._of_body("xquat"), self._local.pos)
        return torch.where(self._at_centre, self._of_body("xipos"), on_body)

    def quat(self) -> Tensor:
        return multiply(self._of_body("xquat"), self._local.quat)

    def axis(self, index: int) -> Tensor:
        quat = self.quat()
        return rotate(quat, torch.eye(3, dtype=quat.dtype, device=quat.device)[index])

    def angular_velocity(self) -> Tensor:
        return self._of_body("cvel")[..., :3]

    def velocity(self) -> Tensor:
        return self._carried("cvel")

    def acceleration(self) -> Tensor:
        return self._carried("cacc") + torch.linalg.cross(self.angular_velocity(), self.velocity())

    def in_own_axes(self, vectors: Tensor) -> Tensor:
        return rotate(inverse(self.quat()), vectors)

    def _carried(self, field: str) -> Tensor:
        """Give the linear part of a motion at each frame. MuJoCo holds it at the centre of mass of the body's tree."""
        angular, linear = self._of_body(field).split(3, -1)
        return linear + torch.linalg.cross(angular, self.pos() - self.data("subtree_com")[:, self._roots])

    def _of_body(self, field: str) -> Tensor:
        return self.data(field)[:, self.bodies]


OF_FRAMES: dict[mujoco.mjtSensor, Callable[[Frames], Tensor]] = {
    _SENSORS.mjSENS_FRAMEPOS: Frames.pos,
    _SENSORS.mjSENS_FRAMEQUAT: Frames.quat,
    _SENSORS.mjSENS_FRAMEXAXIS: lambda frames: frames.axis(0),
    _SENSORS.mjSENS_FRAMEYAXIS: lambda frames: frames.axis(1),
    _SENSORS.mjSENS_FRAMEZAXIS: lambda frames: frames.axis(2),
    _SENSORS.mjSENS_FRAMELINVEL: Frames.velocity,
    _SENSORS.mjSENS_FRAMEANGVEL: Frames.angular_velocity,
    _SENSORS.mjSENS_VELOCIMETER: lambda frames: frames.in_own_axes(frames.velocity()),
    _SENSORS.mjSENS_GYRO: lambda frames: frames.in_own_axes(frames.angular_velocity()),
    _SENSORS.mjSENS_ACCELEROMETER: lambda frames: frames.in_own_axes(frames.acceleration()),
}
CARRIERS = (_KINDS.mjOBJ_BODY, _KINDS.mjOBJ_XBODY, _KINDS.mjOBJ_SITE, _KINDS.mjOBJ_GEOM)
Distance = Callable[[Tensor, Tensor, int], Tensor]
"""From rays' origins and directions, and a body that they pass through, to how far they go."""


def is_worked_out(scene: mujoco.MjModel, sensor: int) -> bool:
    """Tell whether `SensorReadings` gives a sensor's readings."""
    kind = mujoco.mjtSensor(scene.sensor_type[sensor])
    if scene.sensor_cutoff[sensor] or scene.sensor_history[sensor, 0]:
        return False
    if kind == _SENSORS.mjSENS_RANGEFINDER:
        reads_the_distance = scene.sensor_intprm[sensor, 0] == 1 << int(mujoco.mjtRayDataField.mjRAYDATA_DIST)
        return bool(reads_the_distance and scene.sensor_objtype[sensor] == _KINDS.mjOBJ_SITE)
    if kind in OF_FRAMES:
        return bool(scene.sensor_refid[sensor] < 0 and mujoco.mjtObj(scene.sensor_objtype[sensor]) in CARRIERS)
    return kind in COPIED


class SensorReadings:
    def __init__(
        self, scene: mujoco.MjModel, model: mujoco.MjModel, places: Places, data: Data, distance: Distance
    ) -> None:
        self.data = data
        self.distance = distance

        def of_kind(kind: mujoco.mjtSensor) -> np.ndarray:
            return np.flatnonzero(scene.sensor_type == kind)

        def indices(values: np.ndarray) -> Tensor:
            return data("qpos").new_tensor(values).long()

        def columns(sensors: np.ndarray) -> Tensor:
            return indices((scene.sensor_adr[sensors, None] + np.arange(scene.sensor_dim[sensors[0]])).ravel())

        own_index = {"qpos": scene.jnt_qposadr, "dof": scene.jnt_dofadr, "actuator": np.arange(scene.nu)}
        self._copied = []
        for kind, (field, elements) in COPIED.items():
            if len(sensors := of_kind(kind)):
                sources = places[elements][own_index[elements][scene.sensor_objid[sensors]]]
                self._copied.append((columns(sensors), field, indices(sources)))
        self._of_frames = [
            (columns(sensors), read, Frames(scene, sensors, model, places, data))
            for kind, read in OF_FRAMES.items()
            if len(sensors := of_kind(kind))
        ]
        self._rangefinders = []
        for sensors in of_kind(_SENSORS.mjSENS_RANGEFINDER)[:, None]:
            frames = Frames(scene, sensors, model, places, data)
            self._rangefinders.append((columns(sensors), frames, int(frames.bodies[0])))
        self.needs_accelerations = bool(len(of_kind(_SENSORS.mjSENS_ACCELEROMETER)))
        """Whether the engine has to compute `cacc`, which it does not do for a model without sensors."""

    def fill(self, readings: Tensor) -> None:
        for columns, field, sources in self._copied:
            readings[:, columns] = self.data(field)[:, sources].to(readings.dtype)
        for columns, read, frames in self._of_frames:
            readings[:, columns] = read(frames).flatten(1).to(readings.dtype)
        for columns, frames, body in self._rangefinders:
            readings[:, columns] = self.distance(frames.pos(), frames.axis(2), body).to(readings.dtype)


def _on_its_body(scene: mujoco.MjModel, sensor: int) -> tuple[int, np.ndarray, np.ndarray]:
    """Give the body that carries a sensor's frame, and that frame's position and orientation on it."""
    kind = scene.sensor_objtype[sensor]
    index = scene.sensor_objid[sensor]
    if kind == _KINDS.mjOBJ_SITE:
        return scene.site_bodyid[index], scene.site_pos[index], scene.site_quat[index]
    if kind == _KINDS.mjOBJ_GEOM:
        return scene.geom_bodyid[index], scene.geom_pos[index], scene.geom_quat[index]
    if kind == _KINDS.mjOBJ_BODY:
        return index, scene.body_ipos[index], scene.body_iquat[index]
    return index, np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0])
