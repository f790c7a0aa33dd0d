"""The bundled examples, which take the same path as a user's own files."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import Drafted, draft_project
from envassay.manifests.inputs import folders
from envassay.tasks.catalogue import built_in

PARTS = {"table": ("arm", "block"), "articulated": ("arm", "cabinet"), "layout": ("rover", "crate")}


def create_example(destination: Path, name: str, marker: str | None = None) -> Drafted:
    """Create an attested example, with an empty file called `marker` in it if that is given."""
    behaviour = built_in(name, "--example")
    robot, asset = PARTS[behaviour.setting]
    joint = "DoorHinge" if behaviour.starts_open else None
    values = "slider" if behaviour.fist else asset
    use = f"An example of envassay's gates, on an invented {robot} and {asset}."
    with as_file(files("envassay.examples")) as source:

        def complete(project: Path) -> None:
            shutil.copyfile(source / f"{values}.yaml", project / folders.MEASUREMENTS)
            update_yaml(project / folders.REQUEST, {"name": f"{name}-example", "intended_use": use})
            attest_project(project, "envassay (example values)")
            if marker:
                (project / marker).touch()

        asset_file = source / f"{asset}.usda"
        robot_file = source / f"{robot}.xml"
        drafted = draft_project(destination, asset_file, robot_file, name, joint=joint, complete=complete)
    return Drafted([line.replace("(proposal)", "(accepted)") for line in drafted.summary], drafted.warnings)
