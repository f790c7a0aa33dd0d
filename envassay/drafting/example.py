"""The bundled examples, which take the same path as a user's own files."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import Drafted, draft_project
from envassay.manifests import folders
from envassay.tasks.catalogue import built_in

PARTS = {"table": ("arm", "block"), "articulated": ("arm", "cabinet"), "layout": ("rover", "crate")}


def create_example(destination: Path, name: str) -> Drafted:
    behaviour = built_in(name, "--example")
    robot, asset = PARTS[behaviour.setting]
    with as_file(files("envassay.examples")) as source:
        joint, values = "DoorHinge" if behaviour.starts_open else None, "slider" if behaviour.fist else asset
        drafted = draft_project(destination, source / f"{asset}.usda", source / f"{robot}.xml", name, joint=joint)
        shutil.copyfile(source / f"{values}.yaml", destination / folders.MEASUREMENTS)
    use = f"An example of envassay's gates, on an invented {robot} and {asset}."
    update_yaml(destination / folders.REQUEST, {"name": f"{name}-example", "intended_use": use})
    attest_project(destination, "envassay (example values)")
    return Drafted([line.replace("(proposal)", "(accepted)") for line in drafted.summary], drafted.warnings)
