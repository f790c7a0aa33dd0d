"""Mass and friction with their ranges, out of the several places where a package may state them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import RELATIVE_TOLERANCE, Disagreement, Quantity, Seal, agree
from envassay.manifests.inputs.axes import distribution_named
from envassay.manifests.inputs.si_units import SiUnit, rounded, to_si
from envassay.upstream.formats import (
    MATERIAL,
    PHYSICS,
    MassProperties,
    MaterialManifest,
    PhysicsManifest,
    PropertyRecord,
    SealedMass,
    manifest_path,
)

# MuJoCo has one coefficient. The dynamic one is the lower, so a grasp that holds with it holds with either.
FRICTION_NAMES = ("dynamic_friction", "friction", "static_friction")

_SI_POLICIES = (None, "si_m_kg_s", "meters_per_unit_1", "si")
_SI_POLICY_VALUES = {"si", "m", "kg", "s", "meter", "metre", "kilogram", "second", "1", "1.0", "kgm2", "kg/m3"}


@dataclass(frozen=True)
class Sealed:
    record: SealedMass
    seal: Seal


class ListedMass(NamedTuple):
    position: int
    """Its index in the manifest's `mass_properties`."""
    entry: MassProperties


class PropertyReading(NamedTuple):
    quantity: Quantity | None
    disagreements: list[Disagreement]


def root_mass_entry(physics: PhysicsManifest) -> ListedMass | None:
    """Find the stated mass whose prim is nearest the root."""
    stated = [ListedMass(index, entry) for index, entry in enumerate(physics.mass_properties) if entry.mass is not None]
    return min(stated, key=lambda listed: listed.entry.prim_path.count("/"), default=None)


def read_mass(
    root: Path, physics: PhysicsManifest, material: MaterialManifest, sealed: Sealed | None
) -> PropertyReading:
    for index, listed in enumerate(physics.mass_properties):
        _check_mass_entry(listed, root / manifest_path(PHYSICS), f"mass_properties.{index}")
    if sealed:
        _check_mass_entry(sealed.record, root / sealed.seal.path, "attested_evidence")
    found = root_mass_entry(physics)
    entry: MassProperties | None = None
    if found:
        entry = found.entry
    elif sealed:
        entry = sealed.record
    records = []
    for index, proposal in enumerate(material.physical_property_proposals):
        is_of_root = entry is None or proposal.prim_path in (None, entry.prim_path)
        if proposal.property_name == "mass" and is_of_root:
            quantity = _property(root, index, proposal, "kg", entry.mass if entry else None)
            if quantity:
                records.append(quantity)
    if entry is None:
        return PropertyReading(max(records, key=_strength, default=None), [])

    source = f"{PHYSICS}:mass_properties[{found.position}]" if found else "physics-evidence-binding:attested_evidence"
    mass = _entry_mass(entry, source)
    validated = [record for record in records if record.validated]
    disagreements = [_differs("mass", mass, record) for record in validated if not agree(record.value, mass.value)]
    if sealed:
        disagreements += _against_seal(entry, sealed.record)
        mass = _with_range(mass, _entry_mass(sealed.record, "").range or mass.range)
        if mass.validated and (sealed.seal.state != "valid" or not sealed.record.accepted):
            status = (
                sealed.record.stated_status if sealed.seal.state == "valid" else f"under an {sealed.seal.state} seal"
            )
            mass = mass.model_copy(update={"validated": False, "status": status})
    if mass.range is None:
        # A range that nobody validated must not ride on a validated value.
        usable = validated if mass.validated else records
        mass = _with_range(mass, next((record.range for record in usable if record.range), None))
    same_range = [record for record in validated if record.range == mass.range]
    if same_range:
        mass = mass.model_copy(update={"distribution": same_range[-1].distribution})
    return PropertyReading(mass, disagreements)


def read_friction(root: Path, physics: PhysicsManifest, material: MaterialManifest) -> PropertyReading:
    candidates: list[Quantity] = []
    disagreements: list[Disagreement] = []
    for name in FRICTION_NAMES:
        bound = list(_bound_friction(physics, name))
        fallback = next((quantity.value for quantity in bound if quantity.validated), None)
        records = []
        for index, proposal in enumerate(material.physical_property_proposals):
            if proposal.property_name == name:
                record = _property(root, index, proposal, "dimensionless", fallback)
                if record:
                    records.append(record)
        validated = [record for record in records if record.validated]
        for quantity in bound:
            confirmed = any(agree(quantity.value, record.value) for record in validated)
            if quantity.validated and validated and not confirmed:
                disagreements.append(_differs("friction", quantity, validated[0]))
        candidates += sorted(records, key=lambda record: record.value) + bound
    return PropertyReading(max(candidates, key=_strength, default=None), disagreements)


def _with_range(quantity: Quantity, ends: tuple[float, float] | None) -> Quantity:
    """Give the quantity this range.

    A range recorded for another value is dropped; one that misses only by rounding is widened.
    """
    value = quantity.value
    if ends:
        low, high = ends
        if not low <= value <= high:
            only_rounding = agree(value, low) or agree(value, high)
            ends = (min(low, value), max(high, value)) if only_rounding else None
    return quantity.model_copy(update={"range": ends})


def _strength(quantity: Quantity) -> tuple[bool, bool]:
    return quantity.validated, quantity.range is not None


def _differs(field: str, first: Quantity, second: Quantity) -> Disagreement:
    message = f"{first.source} gives a {field} of {first.value:g}, but {second.source} gives {second.value:g}"
    return Disagreement(field=field, message=message, recorded=first.value, found=second.value)


def _entry_mass(entry: MassProperties, source: str) -> Quantity:
    assert entry.mass is not None
    spread = entry.uncertainty.mass if entry.uncertainty else None
    return Quantity(
        source=source,
        status=entry.stated_status,
        validated=entry.accepted,
        method=entry.method or "unstated",
        value=entry.mass,
        range=None if spread is None else (rounded(entry.mass - spread), rounded(entry.mass + spread)),
        unit="kg",
    )


def _bound_friction(physics: PhysicsManifest, name: str) -> Iterator[Quantity]:
    """Yield the coefficient of each physics material that states it.

    A physics material has no range: the gap between its two coefficients is not an uncertainty.
    """
    for index, entry in enumerate(physics.physics_materials):
        value = {"static_friction": entry.static_friction, "dynamic_friction": entry.dynamic_friction}.get(name)
        if value is not None:
            yield Quantity(
                source=f"{PHYSICS}:physics_materials[{index}]",
                status=entry.stated_status,
                validated=entry.accepted,
                method=entry.method or "unstated",
                value=value,
                range=None,
                unit="dimensionless",
            )


def _property(root: Path, index: int, record: PropertyRecord, si: SiUnit, fallback: float | None) -> Quantity | None:
    """Read a material record in SI units. One that gives only a range takes its value, in SI units, from `fallback`."""
    file = root / manifest_path(MATERIAL)
    field = f"physical_property_proposals.{index}"
    low, high = record.range or (record.range_low, record.range_high)
    value = record.value
    if value is None and (fallback is None or low is None or not record.accepted):
        return None
    if value is not None and (type(value) not in (int, float) or not 0 <= value < 1e300):
        raise InputError(file, f"{field}.value", f"should be a number that is not negative (got {value!r:.60})")
    if (low is None) != (high is None):
        raise InputError(file, field, "gives only one end of its range")
    try:
        value = fallback if value is None else to_si(value, record.unit, si)
        ends = None if low is None or high is None else (to_si(low, record.unit, si), to_si(high, record.unit, si))
    except ValueError as error:
        raise InputError(file, f"{field}.unit", str(error)) from None
    assert value is not None
    if ends and not 0 <= ends[0] <= value <= ends[1]:
        raise InputError(file, field, f"the range {list(ends)} should contain the value {value:g} and not go below 0")
    least = ends[0] if ends else value
    if si == "kg" and least == 0:
        raise InputError(file, field, "a mass, and the low end of its range, should be greater than 0")
    return Quantity(
        source=f"{MATERIAL}:physical_property_proposals[{index}]",
        status=record.stated_status,
        validated=record.accepted,
        method=record.method or "unstated",
        value=value,
        range=ends,
        unit=si,
        distribution=distribution_named(record.distribution) or "uniform",
    )


def _check_mass_entry(entry: MassProperties, file: Path, field: str) -> None:
    if entry.mass is None:
        return
    if not _is_si(entry.unit_policy):
        raise InputError(file, f"{field}.unit_policy", f"unknown units {entry.unit_policy!r:.80}; use si_m_kg_s")
    if entry.uncertainty and (entry.uncertainty.mass or 0) >= entry.mass:
        raise InputError(file, f"{field}.uncertainty.mass", "should be smaller than the mass")
    if entry.diagonal_inertia:
        least, middle, greatest = sorted(entry.diagonal_inertia)
        if least <= 0 or greatest > (least + middle) * (1 + RELATIVE_TOLERANCE):
            message = "is impossible: each moment must be positive and at most the sum of the other two"
            raise InputError(file, f"{field}.diagonal_inertia", message)
    if entry.principal_axes and not any(entry.principal_axes):
        raise InputError(file, f"{field}.principal_axes", "is all zeros, which is not a rotation")


def _is_si(policy: str | dict[str, object] | None) -> bool:
    if not isinstance(policy, dict):
        return policy in _SI_POLICIES
    without_punctuation = str.maketrans("", "", " *^_")
    spellings = (str(value).lower().translate(without_punctuation) for value in policy.values())
    return all(word in _SI_POLICY_VALUES or word.removesuffix("s") in _SI_POLICY_VALUES for word in spellings)


def _against_seal(entry: MassProperties, sealed: SealedMass) -> Iterator[Disagreement]:
    if entry.prim_path != sealed.prim_path:
        message = f"{PHYSICS} gives the mass of {entry.prim_path}, but the seal covers {sealed.prim_path}"
        yield Disagreement(field="mass.prim_path", message=message)
    if entry.mass is not None and not agree(entry.mass, sealed.mass):
        message = f"{PHYSICS} gives a mass of {entry.mass:g} kg, but the sealed record gives {sealed.mass:g} kg"
        yield Disagreement(field="mass", message=message, recorded=entry.mass, found=sealed.mass)
    for name in ("center_of_mass", "diagonal_inertia"):
        stated = getattr(entry, name)
        signed = getattr(sealed, name)
        if stated and signed and not all(map(agree, stated, signed)):
            message = f"{PHYSICS} gives {name} {list(stated)}, but the sealed record gives {list(signed)}"
            yield Disagreement(field=f"mass.{name}", message=message)
