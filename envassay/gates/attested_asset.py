"""The part of `lineage` that ties the asset which is simulated to the project's attestation."""

from collections.abc import Iterator

from envassay.gates.findings import equal, expect
from envassay.manifests.evidence.asset import CHECKSUMS_PATH, AssetEvidence, Quantity, Vouched, agree
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import AssetFiles
from envassay.manifests.inputs.measurements import Measured, Measurements, Ranged
from envassay.manifests.inputs.robot import Attestation
from envassay.manifests.inputs.si_units import NONVISUAL_UNITS

ATTEST_AGAIN = "Check the change, and run `envassay attest DIR --by NAME` again."
RESTORE = "Restore the asset that was attested, or attest this one with `envassay attest DIR --by NAME`."


def attested_asset(
    attestation: Attestation, measurements: Measurements, asset: AssetEvidence, package: AssetFiles
) -> Iterator[Finding]:
    """Compare each attested value with the asset's, and then its files, where the attestation has their digest."""
    if asset.vouched is None:
        problem = f"The asset {asset.asset_id} was never attested, so it is not the one that {attestation.by} attested."
        yield equal("attested-asset", "The asset's attestation", "absent", "present", problem=problem, fix=RESTORE)
        return
    values = [
        *_quantities(measurements, asset, asset.vouched),
        *_acceptances(measurements, asset, asset.vouched),
        _same("the layout", _positions(asset.vouched.layout), _stated_layout(measurements)),
        _same("the posterior", asset.vouched.posterior or "none", measurements.posterior or "none"),
        _same("the name of who attests", asset.vouched.by, attestation.by),
    ]
    yield from values
    if attestation.asset_checksums and all(finding.verdict == "pass" for finding in values):
        found = package.files.get(CHECKSUMS_PATH, "absent")
        yield expect(
            found == attestation.asset_checksums,
            "attested-asset",
            "The digest of the asset's files",
            found[:12],
            attestation.asset_checksums[:12],
            problem=f"The asset {asset.asset_id} has other files than the one that {attestation.by} attested.",
            fix=RESTORE,
        )


def _quantities(measurements: Measurements, asset: AssetEvidence, vouched: Vouched) -> Iterator[Finding]:
    # A posterior replaces the simulated mass and friction, and its id covers what it puts in their place.
    simulated = {} if measurements.posterior else {"mass": asset.mass, "friction": asset.friction}
    for name in ("mass", "friction", *NONVISUAL_UNITS):
        measured: Measured | None = getattr(measurements, name)
        recorded = vouched.quantities.get(name)
        if measured and recorded:
            yield _quantity(name, measured, [recorded, simulated.get(name, recorded)])
        elif measured or recorded:
            yield _same(name, _held(recorded), _stated(measured))


def _quantity(name: str, measured: Measured, records: list[Quantity | None]) -> Finding:
    wrong = [record for record in records if not (record and _matches(record, measured))]
    record = (wrong or records)[0]
    if record is None or (wrong and agree(record.value, measured.si_value)):
        return _same(name, _held(record), _stated(measured))
    return expect(
        not wrong,
        "attested-value",
        f"The asset's {name}",
        record.value,
        measured.si_value,
        unit=_unit(measured.si_unit).strip(),
        problem=_problem(name, _held(record), _stated(measured)),
        fix=RESTORE,
    )


def _matches(record: Quantity, measured: Measured) -> bool:
    if record.range is None or (record.method, record.distribution) != (measured.method, _distribution(measured)):
        return False
    return all(map(agree, (record.value, *record.range), (measured.si_value, *measured.si_range)))


def _acceptances(measurements: Measurements, asset: AssetEvidence, vouched: Vouched) -> Iterator[Finding]:
    # A grasp that was validated upstream needs no acceptance, and so is in no attestation.
    drafted = [grasp.id for grasp in asset.grasps if not grasp.validated or grasp.id in vouched.accepted]
    names = ("geometry", "viewpoints", *drafted)
    found = [name for name in names if name in vouched.accepted]
    wanted = [name for name in names if measurements.accepts(name)]
    yield _same("accept_proposals", ", ".join(found) or "none", ", ".join(wanted) or "none")


def _same(what: str, found: str, wanted: str) -> Finding:
    problem = _problem(what, found, wanted)
    return equal("attested-value", f"In the asset, {what}", found, wanted, problem=problem, fix=RESTORE)


def _problem(what: str, found: str, wanted: str) -> str:
    return f"The project is attested with {wanted} for {what}, but the asset that is simulated has {found}."


def _stated(measured: Measured | None) -> str:
    if measured is None:
        return "nothing"
    return _amount(measured.si_value, measured.si_unit, measured.si_range, _distribution(measured), measured.method)


def _held(record: Quantity | None) -> str:
    if record is None:
        return "nothing"
    return _amount(record.value, record.unit, record.range, record.distribution, record.method)


def _amount(value: float, unit: str, ends: tuple[float, float] | None, distribution: str, method: str) -> str:
    spread = f"{distribution} from {ends[0]:g} to {ends[1]:g}" if ends else "no range"
    return f"{value:g}{_unit(unit)} ({spread}, {method})"


def _unit(unit: str) -> str:
    return "" if unit == "dimensionless" else f" {unit}"


def _distribution(measured: Measured) -> str:
    return measured.distribution if isinstance(measured, Ranged) else "uniform"


def _stated_layout(measurements: Measurements) -> str:
    return _positions(measurements.layout.positions if measurements.layout else ())


def _positions(positions: tuple[tuple[float, float], ...]) -> str:
    return str([list(position) for position in positions]) if positions else "none"
