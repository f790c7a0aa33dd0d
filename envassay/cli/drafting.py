"""Commands that create and attest a project."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from envassay.cli.options import AsJson, Backends, Folder, backend_names
from envassay.cli.output import finish, say

if TYPE_CHECKING:
    from envassay.manifests.inputs.request import Request

BEHAVIOURS = "pick, place, push, open, close, inspect or navigate"


def init(
    folder: Folder,
    example: Annotated[str | None, Option(metavar="NAME", help=f"A ready project: {BEHAVIOURS}.")] = None,
    asset: Annotated[Path | None, Option(help="A mesh, USD, MJCF or URDF file, or an upstream project.")] = None,
    robot: Annotated[str | None, Option(metavar="PATH", help="An MJCF or URDF file, or a Menagerie name.")] = None,
    task: Annotated[str, Option(metavar="NAME", help="The behaviour.")] = "pick",
    joint: Annotated[str | None, Option(metavar="NAME", help="The asset's joint to open or close.")] = None,
    asset_unit: Annotated[str | None, Option(metavar="UNIT", help="The asset file's unit: m, cm, mm or in.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a project: an example, or a draft from your own asset and robot."""
    from envassay.manifests.errors import InputError

    if bool(example) == bool(asset or robot) or bool(asset) != bool(robot):
        raise InputError("init", None, "give either --example NAME, or both --asset PATH and --robot PATH")
    from envassay.drafting.example import create_example
    from envassay.drafting.project import draft_project
    from envassay.drafting.robot_source import robot_file

    if asset and robot:
        drafted = draft_project(folder, asset, robot_file(robot), task, asset_unit, joint)
        following = f"Next: fill in {folder / 'measurements.yaml'}, then run `envassay attest {folder} --by NAME`."
    else:
        drafted = create_example(folder, example or "")
        following = f"Next: `envassay check {folder}`."
    if as_json:
        result = {"status": "incomplete", "project": str(folder), "summary": drafted.summary, "notes": drafted.warnings}
        print(json.dumps(result))
        return
    for line in drafted.summary:
        say(line)
    for line in drafted.warnings:
        say(f"Note: {line}", "yellow")
    say(following, "bold")


def attest(
    folder: Folder,
    by: Annotated[str, Option(metavar="NAME", help="Who vouches for the measurements and the accepted drafts.")],
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Turn measurements.yaml into validated records, and run the load check."""
    from envassay.commands.quick_checks import load_check
    from envassay.drafting.attestation import attest_project
    from envassay.manifests.inputs import folders
    from envassay.pipeline.locks import exclusive
    from envassay.pipeline.project import open_project

    backends = backend_names(backend)
    _editable_request(folder)  # first, so that no out/ is made in any other folder
    with exclusive(folder / folders.OUT):
        attest_project(folder, by)
        project = open_project(folder, backends)
    finish(load_check(project), as_json)


def refine(folder: Folder, as_json: AsJson = False) -> None:
    """Propose finer colliders wherever collision-fidelity fails, for the asset or the robot's jaws."""
    from envassay.commands.refine import refine as refine_project
    from envassay.manifests.inputs import folders
    from envassay.manifests.store.replacing import recover
    from envassay.pipeline.locks import exclusive
    from envassay.pipeline.project import open_project

    request = _editable_request(folder)
    with exclusive(folder / folders.OUT):
        recover(folder / request.asset)
    finish(refine_project(open_project(folder)), as_json)


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to put the example.")] = Path("envassay-demo"),
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Create the pick example, run it, approve it with a throwaway key, and verify the release."""
    from envassay.commands.demo import run_demo

    finish(run_demo(folder, backend_names(backend)), as_json)


def _editable_request(folder: Path) -> "Request":
    """Read the request of a project that may be written to."""
    from envassay.manifests.errors import InputError
    from envassay.manifests.evidence.release import is_in_release
    from envassay.manifests.inputs.folders import read_request

    if is_in_release(folder):
        raise InputError(folder, None, "is part of a release, which is never written to; copy it elsewhere first")
    return read_request(folder)
