"""Opens an asset in any supported format, and questions a size that no robot's workpiece has."""

from pathlib import Path

import numpy as np

from envassay.assets.importers.limits import check_file
from envassay.assets.model import AssetModel
from envassay.manifests.errors import InputError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# From a small screw to a tall door. Most objects drawn in centimetres, millimetres or inches land above it.
PLAUSIBLE_EXTENT = (0.005, 2.5)

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb")
MODEL_SUFFIXES = (".xml", ".mjcf", ".urdf")


def load_asset(path: Path, unit: str | None = None) -> AssetModel:
    """Open an asset file. `unit` replaces the file's length unit, and vouches for the size that results."""
    path = Path(path)
    if unit is not None and unit not in METRES_PER_UNIT:
        raise InputError(path, "--asset-unit", f"must be one of {', '.join(METRES_PER_UNIT)} (got {unit!r})")
    check_file(path)
    model = _read(path, METRES_PER_UNIT[unit] if unit else None)
    corners = np.concatenate([mesh.bounds for link in model.links for mesh in link.visuals])
    extent = float(np.ptp(corners, axis=0).max())
    low, high = PLAUSIBLE_EXTENT
    if unit is None and not low <= extent <= high:
        raise _implausible(path, extent)
    return model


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
    in_file_units = extent
    if path.suffix.lower() in USD_SUFFIXES:
        from envassay.assets.importers.usd.read import stated_metres_per_unit

        in_file_units /= stated_metres_per_unit(path)
    low, high = PLAUSIBLE_EXTENT
    readings = ", ".join(f"{in_file_units * metres:.4g} m with {unit}" for unit, metres in METRES_PER_UNIT.items())
    message = (
        f"the asset is {extent:.4g} m across, outside the plausible {low:g} to {high:g} m. "
        f"Say which unit the file is drawn in with --asset-unit: it would be {readings}"
    )
    return InputError(path, "scale", message)
