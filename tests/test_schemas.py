import json

import jsonschema

from envassay.commands.write_schemas import FOLDER, schemas
from envassay.manifests.inputs.folders import read_request, read_robot
from envassay.manifests.inputs.robot import Safety
from envassay.manifests.store.catalogue import STORED


def test_the_schemas_are_those_of_the_records():
    stored = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.json")}
    assert stored == schemas(), "run `python -m envassay.commands.write_schemas`"


def test_every_stored_record_names_its_format():
    assert all(kind.model_fields["format_version"].default == 1 for kind in STORED.values())


def test_the_examples_records_meet_their_schemas(base):
    for name, record in zip(("request", "embodiment", "safety"), (read_request(base), *read_robot(base)), strict=True):
        jsonschema.validate(json.loads(record.to_bytes()), json.loads((FOLDER / f"{name}.schema.json").read_text()))


def test_a_field_added_later_leaves_an_attestation_valid(base):
    class Later(Safety):
        added: float = 1.0

    stored = read_robot(base)[1]
    assert Later(**dict(stored)).stated_digest() == stored.stated_digest()
    assert Later(**dict(stored), added=2).stated_digest() != stored.stated_digest()
