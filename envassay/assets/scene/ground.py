"""The ground that a legged robot walks on, and the height of whatever is fixed in a scene."""

import copy
from collections.abc import Sequence

import mujoco
import numpy as np

from envassay.manifests.inputs.request import Terrain
from envassay.manifests.inputs.robot import Box

CELLS_PER_RISE = 6
MOST_CELLS = 512
"""Along each side of a height field, or of a map of heights."""
FINEST_MAP = 0.04
"""Metres between the samples of a map of heights."""
_LOOKED_AT = 1
"""The geom group that rays are cast against."""


def make_rolling(spec: mujoco.MjSpec, floor: mujoco.MjsGeom, terrain: Terrain, workspace: Box) -> None:
    """Turn the floor into a height field of smoothed noise, which reaches a metre beyond the workspace."""
    from scipy.ndimage import gaussian_filter  # it takes a quarter of a second, and few scenes need it

    half = float(np.abs([workspace.low[:2], workspace.high[:2]]).max()) + 1
    cells = min(MOST_CELLS, round(2 * half * CELLS_PER_RISE / terrain.length))
    noise = np.random.default_rng(terrain.seed).normal(size=(cells, cells))
    heights = gaussian_filter(noise, terrain.length / 4 * cells / (2 * half))
    # The few highest rises would otherwise take up the whole range, and leave the rest almost level.
    heights = heights.clip(-2 * heights.std(), 2 * heights.std())
    shares = ((heights - heights.min()) / np.ptp(heights)).round(3)
    size = (half, half, terrain.height, 0.1)
    spec.add_hfield(name=floor.name, nrow=cells, ncol=cells, size=size, userdata=shares.ravel())
    floor.type = mujoco.mjtGeom.mjGEOM_HFIELD
    floor.hfieldname = floor.name
    floor.pos = (0, 0, -terrain.height / 2)


class Plumb:
    """A plumb line finds the top of some geoms, in the model's first pose."""

    def __init__(self, model: mujoco.MjModel, geoms: Sequence[int]) -> None:
        self.model = copy.copy(model)
        self.model.geom_group[:] = 0
        self.model.geom_group[list(geoms)] = _LOOKED_AT
        self.model.geom_rgba[:, 3] = 1  # a ray passes through what is invisible
        self.data = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, self.data)
        self._groups = (np.arange(mujoco.mjNGROUP) == _LOOKED_AT).astype(np.uint8)
        self._down = np.array([0.0, 0.0, -1.0])

    def drop(self, point: Sequence[float]) -> tuple[float, int]:
        """Give the height of the first surface below a point, and its geom. For none they are NaN and −1."""
        geom = np.full(1, -1, np.int32)
        distance = mujoco.mj_ray(self.model, self.data, np.array(point, float), self._down, self._groups, 1, -1, geom)
        return (point[2] - distance if distance >= 0 else np.nan), int(geom[0])


def height_map(model: mujoco.MjModel, geoms: Sequence[int], workspace: Box) -> np.ndarray:
    """Sample the ground's height over the workspace, with rows along y. A hole is as deep as the workspace."""
    plumb = Plumb(model, geoms)
    (left, near, bottom), (right, far, top) = workspace.low, workspace.high
    is_plane = len(geoms) == 1 and model.geom_type[geoms[0]] == mujoco.mjtGeom.mjGEOM_PLANE
    if is_plane:  # a ray meets a plane only as far as it is drawn
        plumb.model.geom_size[geoms[0], :2] = 0
    across, along = (
        np.linspace(low, high, 2 if is_plane else min(MOST_CELLS, round((high - low) / FINEST_MAP) + 2))
        for low, high in ((left, right), (near, far))
    )
    heights = [[plumb.drop((x, y, top))[0] for x in across] for y in along]
    return np.nan_to_num(np.array(heights), nan=bottom)
