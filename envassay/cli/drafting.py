"""Commands that create and attest a project."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from envassay.cli.options import (
    AsJson,
    Backends,
    Folder,
    ObjectiveTerm,
    PassMark,
    backend_names,
    keywords_of,
    objective_of,
)
from envassay.cli.output import finish, say
from envassay.cli.parsing import refuse_unused

if TYPE_CHECKING:
    from envassay.drafting.external import DraftedExternal
    from envassay.drafting.project_files import Drafted
    from envassay.manifests.inputs.request import Request

BEHAVIOURS = "pick, place, push, open, close, inspect, navigate, stack, walk or spin"


def init(
    folder: Folder,
    example: Annotated[
        str | None,
        Option(metavar="NAME", help=f"Copy a ready-made project: see (a pick by camera), {BEHAVIOURS}."),
    ] = None,
    asset: Annotated[
        list[Path] | None,
        Option(
            help="The object: a mesh, USD, MJCF or URDF file, or an Asset Factory Blueprint project. "
            "Repeat it for further objects."
        ),
    ] = None,
    robot: Annotated[
        str | None, Option(metavar="PATH", help="The robot: an MJCF or URDF file, or a MuJoCo Menagerie name.")
    ] = None,
    gripper: Annotated[
        str | None, Option(metavar="PATH", help="A gripper's own file or Menagerie name, to mount on a bare arm.")
    ] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="Your own whole MJCF scene, kept as it is.")] = None,
    objects: Annotated[
        list[str] | None,
        Option(
            "--object", metavar="BODY", help="The scene's body that the robot handles. Repeat it to name the target."
        ),
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="One of the tasks under --example, or custom. By default pick.")
    ] = None,
    joint: Annotated[str | None, Option(metavar="NAME", help="The asset's joint to open or close.")] = None,
    asset_unit: Annotated[str | None, Option(metavar="UNIT", help="The asset file's unit: m, cm, mm or in.")] = None,
    asset_scale: Annotated[float | None, Option(metavar="FACTOR", help="Multiply the asset's lengths by this.")] = None,
    environment: Annotated[
        str | None, Option(metavar="TARGET", help="An environment that you already have, as `audit` takes it.")
    ] = None,
    python: Annotated[str | None, Option(metavar="EXE", help="The interpreter that has the environment.")] = None,
    objective: ObjectiveTerm = None,
    pass_mark: PassMark = None,
    policy: Annotated[
        str | None, Option(metavar="POLICY", help="A policy that does the task: MODULE:CALLABLE, or its file.")
    ] = None,
    kwargs: Annotated[str | None, Option(metavar="JSON", help="Arguments for building the environment.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a project from your environment, your robot and object, your scene, or an example."""
    from envassay.manifests.errors import InputError

    if (
        sum(map(bool, (example, asset or robot, scene, environment))) != 1
        or (asset and not robot)
        or (robot and not (asset or task))
    ):
        problem = "give either --example NAME, or both --asset PATH and --robot PATH, or --robot PATH --task walk, "
        raise InputError("init", None, f"{problem}or --scene FILE, or --environment TARGET")
    if objects and not scene:
        raise InputError("--object", None, "names a body of --scene; give an object in a file of its own with --asset")
    if not asset:
        refuse_unused({"--joint": joint, "--asset-unit": asset_unit, "--asset-scale": asset_scale}, "without --asset")
    if not robot:
        refuse_unused({"--gripper": gripper}, "without --robot")
    if example or environment:
        refuse_unused({"--task": task}, f"with {'--example' if example else '--environment'}")
    if not environment and any((python, objective, pass_mark, policy, kwargs)):
        raise InputError("init", None, "--python, --objective, --pass-mark, --policy and --kwargs need --environment")

    drafted: Drafted | DraftedExternal
    following = f"Next: `envassay check {folder}`."
    if environment:
        from envassay.drafting.external import draft_external
        from envassay.manifests.inputs.external import EnvironmentSource, SubjectDesign
        from envassay.manifests.inputs.reading import validate

        given = {"target": environment, "python": python, "kwargs": keywords_of(kwargs or "{}")}
        source = validate("the command line", given, EnvironmentSource)
        design = SubjectDesign(environment=source, objective=objective_of(objective, pass_mark), policy=policy or None)
        drafted = draft_external(folder, design)
    elif robot or scene:
        from envassay.commands.redraft import prove_draft
        from envassay.drafting.project import draft_project, draft_scene_project
        from envassay.drafting.robot_source import robot_file
        from envassay.pipeline.progress import Progress

        if scene:
            drafted = draft_scene_project(folder, scene, task, objects or (), prove_draft)
        else:
            drafted = draft_project(
                folder,
                asset[0] if asset else None,
                robot_file(robot or ""),
                task or "pick",
                asset_unit,
                joint,
                prove_draft,
                further=asset[1:] if asset else (),
                gripper=robot_file(gripper) if gripper else None,
                scale=asset_scale,
                report=Progress("init").say,
            )
        following = f"Next: fill in {folder / 'measurements.yaml'}, then run `envassay attest {folder} --by NAME`."
    else:
        from envassay.drafting.example import create_example

        drafted = create_example(folder, example or "")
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
    """Vouch for the values in measurements.yaml, and check that the simulator loads them."""
    from envassay.commands.attest import attest as attest_and_load

    backends = backend_names(backend)
    _editable_request(folder)  # first, so that no out/ is made in any other folder
    finish(attest_and_load(folder, by, backends), as_json)


def refine(folder: Folder, as_json: AsJson = False) -> None:
    """Cut finer collision shapes where those of the object or the jaws do not follow the visible surface."""
    from envassay.commands.refine import refine as refine_project
    from envassay.manifests.inputs import folders
    from envassay.manifests.store.replacing import recover
    from envassay.pipeline.locks import exclusive
    from envassay.pipeline.project import open_project

    request = _editable_request(folder)
    with exclusive(folder / folders.OUT):
        recover(folder / (request.asset or folders.ASSET))
    finish(refine_project(open_project(folder)), as_json)


def redraft(
    folder: Folder,
    grasp: Annotated[str | None, Option(metavar="ID", help="Use this grasp. By default each is tried.")] = None,
    keep_object: Annotated[bool, Option("--keep-object", help="Leave the object where request.yaml has it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find a home pose, a grasp and an object position that work, and write them into request.yaml."""
    from envassay.commands.redraft import redraft as redraft_project

    _editable_request(folder)
    finish(redraft_project(folder, grasp, keep_object), as_json)


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to put the example.")] = Path("envassay-demo"),
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Take an example from its files to a verified release. It takes a few minutes."""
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
