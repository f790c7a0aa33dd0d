"""Generates schemas/ from the records: `python -m envassay.commands.write_schemas`."""

import json
import re
from pathlib import Path

from pydantic import BaseModel

from envassay import manifests
from envassay.manifests.evidence.export import EXPORT_RECORDS
from envassay.manifests.evidence.release import Manifest
from envassay.manifests.inputs.strategies import training_options
from envassay.manifests.store.catalogue import STORED
from envassay.upstream.fitness_formats import FitnessEvidence, FitnessProtocol
from envassay.upstream.formats import UPSTREAM_RECORDS

FOLDER = Path(manifests.__file__).parent / "schemas"
WRITTEN: dict[str, type[BaseModel]] = {
    **STORED,
    **EXPORT_RECORDS,
    "Manifest": Manifest,
    "FitnessProtocol": FitnessProtocol,
    "FitnessEvidence": FitnessEvidence,
}


def schemas() -> dict[str, str]:
    ours = {re.sub(r"(?<!^)(?=[A-Z])", "-", name).lower(): kind for name, kind in WRITTEN.items()}
    theirs = {f"upstream-{name}": kind for name, kind in UPSTREAM_RECORDS.items()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {"training_options.json": json.dumps(training_options(), indent=1) + "\n"} | {
        f"{name}.schema.json": json.dumps(dialect | kind.model_json_schema(), indent=1, ensure_ascii=False) + "\n"
        for name, kind in (ours | theirs).items()
    }


if __name__ == "__main__":
    for old in FOLDER.glob("*.json"):
        old.unlink()
    for name, text in schemas().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
