"""Masses, forces and material properties in SI units."""

import functools
import re
from typing import Any, Literal

SiUnit = Literal["kg", "N", "dimensionless", "W/(m K)", "S/m"]
NONVISUAL_UNITS: dict[str, SiUnit] = {
    "thermal_conductivity": "W/(m K)",
    "acoustic_absorption": "dimensionless",
    "electrical_conductivity": "S/m",
}

# Importing pint takes about a second, which the usual spellings should not cost.
_SI_SPELLINGS = {
    "kg": {"kg", "kilogram", "kilograms"},
    "N": {"n", "newton", "newtons"},
    "dimensionless": {"", "1", "-", "coefficient", "dimensionless", "unitless", "none"},
    "W/(m K)": {"w/(m k)", "w/(m*k)", "w/(m·k)", "w/(mk)", "w/mk", "w/m/k"},
    "S/m": {"s/m"},
}
_EXPECTED = {
    "kg": "a unit of mass, such as kg, g or lb",
    "N": "a unit of force, such as N, kgf or lbf",
    "dimensionless": "known here: a coefficient has no unit",
    "W/(m K)": "W/(m K)",
    "S/m": "S/m",
}


def to_si(value: float, unit: str | None, si: SiUnit) -> float:
    """Convert a value to the SI unit. Raise ValueError for a unit that is unknown or measures something else."""
    factor = _factor((unit or "").strip(), si)
    return value if factor == 1 else rounded(value * factor)


def rounded(value: float) -> float:
    """Drop the last bits that arithmetic adds, so that 28 g reads as 0.028 kg."""
    return float(f"{value:.12g}")


@functools.cache
def _factor(unit: str, si: SiUnit) -> float:
    if unit.lower() in _SI_SPELLINGS[si]:
        return 1.0
    if not unit:
        raise ValueError(f"a unit is required: give {_EXPECTED[si]}")
    if unit.lower() in ("gr", "grs"):
        raise ValueError(f"'{unit}' may mean grams or grains; write g or grain")
    # Pint evaluates arithmetic in a unit, so only plain names reach it.
    if si != "dimensionless" and re.fullmatch(r"[^\W\d]{1,32}", unit):
        import pint

        for spelling in (unit, unit.lower()):
            try:
                return float(_registry().Quantity(1.0, spelling).to(si).magnitude)
            except (pint.PintError, ValueError):
                continue
    raise ValueError(f"'{unit}' is not {_EXPECTED[si]}")


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
