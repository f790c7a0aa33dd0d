"""`measurements.yaml` as people type it."""

import pytest
from test_package_support import attested, block, drafted

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.measurements import PROPOSALS, Measurements, measurements_template
from envassay.manifests.inputs.reading import read_yaml
from envassay.upstream.reading.package import read_package


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "measurements.yaml").write_text(text)
        return read_yaml(tmp_path / "measurements.yaml", Measurements)

    return read


def mass(value="0.028", ends="[0.026, 0.030]", unit="kg", method="measured"):
    return f"mass: {{value: {value}, range: {ends}, unit: {unit}, method: {method}}}"


def test_a_full_file_reads_and_survives_storage(read):
    given = read(
        mass()
        + "\nfriction: {value: 0.9, range: [0.9, 0.9], method: Manufacturer Specification}"
        + "\ngrip_force: {value: 7, unit: kgf, method: ' ASSUMED'}\naccept_proposals: [Tool frame, top]"
    )
    assert (given.mass.si_value, given.mass.si_range) == (0.028, (0.026, 0.030))
    assert (given.friction.si_range, given.friction.method) == ((0.9, 0.9), "manufacturer_specification")
    assert given.grip_force.si_value == pytest.approx(68.64655)
    assert Measurements.model_validate_json(given.to_bytes()) == given


@pytest.mark.parametrize(("unit", "kilograms"), [("g", 0.028), ("Grams", 0.028), ("KG", 28), ("lbs", 12.70058636)])
def test_units_are_converted(read, unit, kilograms):
    assert read(mass(28, "[26, 30]", unit)).mass.si_value == kilograms


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (mass(ends="[0,026, 0,030]"), "mass.range: .*decimal comma"),
        (mass(ends="[0,026; 0,030]"), "mass.range: .*decimal comma"),
        (mass(value="0,028"), "mass: .*decimal comma"),
        ("mass:\n  value: 0,028", "mass.value: .*decimal comma"),
        (mass(ends="[]"), "mass.range: is required"),
        (mass(ends="[0.03, 0.04]"), "does not contain the value"),
        (mass(ends="[0.03, 0.02]"), "0.03 is above 0.02"),
        (mass(ends="[0, 0.03]"), "mass.range.0: should be greater than 0"),
        (mass(value="0"), "mass.value: should be greater than 0"),
        (mass(value=".nan"), "mass.value"),
        (mass(value="true"), "mass.value: should be a number"),
        (mass(value="null"), "mass.value: is required"),
        (mass(unit="null"), "a unit is required"),
        (mass(unit="N"), "not a unit of mass"),
        (mass(unit="gr"), "grams or grains"),
        (mass(unit="9**9**9"), "not a unit of mass"),
        (mass(method="guessed"), "mass.method: should be 'measured'"),
        ("mass: 0.028", "mass: should be a mapping"),
        ("mass: {valeu: 1}", "did you mean 'value'"),
        ("friction: {value: 0.9, method: assumed}", "friction.range: is required"),
        ("friction: {value: 1, range: [1, 1], unit: kg, method: assumed}", "has no unit"),
        ("grip_force: {value: 70, method: assumed}", "a unit is required"),
        ("grip_force: {value: 7, unit: kg, method: assumed}", "not a unit of force"),
        ("accept_proposals: 1", "accept_proposals: should be true, false or a list"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("given", "accepted"),
    [
        ("true", {*PROPOSALS, "top", "side"}),
        ("Yes", {*PROPOSALS, "top", "side"}),
        ("false", set()),
        ("no", set()),
        ("[]", set()),
        ("[grasps]", {"grasps", "geometry", "top", "side"}),
        ("[top, safety]", {"top", "geometry", "safety"}),
        ("limits, geometry", {"limits", "geometry"}),
    ],
)
def test_what_is_accepted(read, given, accepted):
    measurements = read(f"accept_proposals: {given}")
    assert set(filter(measurements.accepts, (*PROPOSALS, "top", "side"))) == accepted


def test_the_template_hints_but_states_nothing(read, tmp_path):
    stated = measurements_template(read_package(drafted(tmp_path / "a", block(mass=0.3))))
    validated = measurements_template(read_package(attested(tmp_path / "b")))
    assert "The source states 0.3 kg" in stated
    assert "Already validated: 0.2 kg, from 0.18 to 0.23" in validated
    assert read(stated) == read(validated) == read("") == Measurements()
