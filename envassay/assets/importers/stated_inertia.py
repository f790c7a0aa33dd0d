"""Writes the inertia that a body states, and reads it before MuJoCo's compiler can refuse it."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from envassay.assets.geometry.inertia import impossible_moments

NO_FULL_INERTIA = (np.nan, 0, 0, 0, 0, 0)


def state_inertia(body: mujoco.MjsBody, mass: float, centre: ArrayLike, moments: ArrayLike, axes: ArrayLike) -> None:
    """Replace whatever a body states with principal moments, whose `axes` are a quaternion in the body's frame."""
    body.fullinertia = NO_FULL_INERTIA
    body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    body.mass = mass
    body.ipos = centre
    body.inertia = moments
    body.iquat = axes
    body.explicitinertial = True


def set_aside_impossible(spec: mujoco.MjSpec) -> dict[int, np.ndarray]:
    """Let the model compile whatever masses it states, and return the impossible inertias by their body's index.

    Each is a matrix in the frame that the body's `iquat` then gives.
    """
    spec.compiler.balanceinertia = False
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-12)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 2 * mujoco.mjMINVAL)
    impossible = {}
    for index, body in enumerate(spec.bodies):
        if not (index and body.explicitinertial):
            continue
        xx, yy, zz, xy, xz, yz = body.fullinertia
        inertia = np.diag(body.inertia) if np.isnan(xx) else np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        if not np.isfinite(inertia).all() or impossible_moments(np.linalg.eigvalsh(inertia), slack=0):
            impossible[index] = inertia
            body.fullinertia = NO_FULL_INERTIA
            body.inertia = (0, 0, 0)
    return impossible
