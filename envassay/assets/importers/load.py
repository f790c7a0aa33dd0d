"""Opens an asset in any supported format, and questions a size that no robot's workpiece has."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from envassay.assets.geometry.convex import FLAT_THICKNESS, depth_in_hull, outline_volume
from envassay.assets.geometry.inertia import uniform_inertial
from envassay.assets.importers.doubts import hinge_doubts
from envassay.assets.importers.limits import check_file
from envassay.assets.model import AssetModel
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.thresholds import Thresholds

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# From a small screw to a tall door. Most objects drawn in centimetres, millimetres or inches land above it.
PLAUSIBLE_EXTENT = (0.005, 2.5)
SCALES = (1e-6, 1e3)

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb", ".dae")
MODEL_SUFFIXES = (".xml", ".mjcf", ".urdf")


def load_asset(path: Path, unit: str | None = None, scale: float | None = None) -> AssetModel:
    """Open an asset file. `unit` replaces the file's length unit, and `scale` then multiplies every length.

    Either vouches for the size that results.
    """
    path = Path(path)
    if unit is not None and unit not in METRES_PER_UNIT:
        raise InputError(path, "--asset-unit", f"must be one of {', '.join(METRES_PER_UNIT)} (got {unit!r})")
    if scale is not None and not SCALES[0] <= scale <= SCALES[1]:
        raise InputError(path, "--asset-scale", f"must lie between {SCALES[0]:g} and {SCALES[1]:g} (got {scale:g})")
    check_file(path)
    metres = METRES_PER_UNIT[unit] if unit else None
    if scale is not None:
        metres = scale * (metres or _stated_metres_per_unit(path))
    model = _read(path, metres)
    corners = np.concatenate([mesh.bounds for link in model.links for mesh in link.visuals])
    extent = float(np.ptp(corners, axis=0).max())
    low, high = PLAUSIBLE_EXTENT
    if metres is None and not low <= extent <= high:
        raise _implausible(path, extent)
    _require_centre_inside(path, model)
    scaled = [f"Every length is scaled by {scale:g}, to {extent:.3g} m across."] if scale else []
    hinges = {joint.name: joint.range for joint in model.joints if joint.kind == "hinge" and joint.range}
    return replace(model, losses=(*model.losses, *scaled, *hinge_doubts(hinges), *_density_doubts(model)))


def _require_centre_inside(path: Path, model: AssetModel) -> None:
    """Refuse a rigid asset whose stated centre of mass no object of its shape can have."""
    link = model.links[0]
    if model.joints or link.inertial is None:
        return
    centre = link.inertial.centre
    if depth_in_hull(centre, (*link.visuals, *link.colliders)) > FLAT_THICKNESS / 10:
        return
    stated, uniform = (point.round(4) + 0.0 for point in (centre, uniform_inertial(link, 1.0).centre))
    message = (
        f"its centre of mass, at {stated.tolist()} m, is not inside the object. State where it is, or remove the "
        f"stated mass. At uniform density it would be at {uniform.tolist()}"
    )
    raise InputError(path, link.name, message)


def _density_doubts(model: AssetModel) -> list[str]:
    if not all(link.inertial for link in model.links):
        return []
    mass = sum(link.inertial.mass for link in model.links if link.inertial)
    density = mass / outline_volume(model)
    limits = Thresholds()
    if limits.min_density <= density <= limits.max_density:
        return []
    return [f"Is the mass really {mass:g} kg? At this size that is {density:.3g} kg/m³; check the file's units."]


def _stated_metres_per_unit(path: Path) -> float:
    if path.suffix.lower() not in USD_SUFFIXES:
        return 1.0
    from envassay.assets.importers.usd.read import stated_metres_per_unit

    return stated_metres_per_unit(path)


def _read(path: Path, metres_per_unit: float | None) -> AssetModel:
    suffix = path.suffix.lower()
    if suffix in USD_SUFFIXES:
        from envassay.assets.importers.usd.read import read_usd

        return read_usd(path, metres_per_unit=metres_per_unit)
    if suffix in MESH_SUFFIXES:
        from envassay.assets.importers.mesh import read_mesh

        return read_mesh(path, metres_per_unit or 1.0)
    if suffix in (*MODEL_SUFFIXES, ".xacro"):
        from envassay.assets.importers.mjcf import read_mjcf

        return read_mjcf(path, metres_per_unit or 1.0)
    supported = ", ".join((*USD_SUFFIXES, *MESH_SUFFIXES, *MODEL_SUFFIXES))
    raise InputError(path, None, f"is not in a format that can be imported; convert it to one of {supported}")


def _implausible(path: Path, extent: float) -> InputError:
    in_file_units = extent / _stated_metres_per_unit(path)
    low, high = PLAUSIBLE_EXTENT
    readings = ", ".join(f"{in_file_units * metres:.4g} m with {unit}" for unit, metres in METRES_PER_UNIT.items())
    message = (
        f"the asset is {extent:.4g} m across, outside the plausible {low:g} to {high:g} m. "
        f"Say which unit the file is drawn in with --asset-unit: it would be {readings}. "
        "--asset-scale takes any other factor"
    )
    return InputError(path, "scale", message)
