"""The command that takes a release to another framework."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from envassay.cli.options import AsJson
from envassay.cli.output import finish
from envassay.cli.parsing import refuse_unused

if TYPE_CHECKING:
    from envassay.manifests.evidence.export import Target


class TargetName(StrEnum):
    mjlab = "mjlab"
    isaaclab = "isaaclab"
    onnx = "onnx"


def export(
    release: Annotated[Path, Argument(help="The release's folder. Its own Python terms are run.")],
    to: Annotated[TargetName, Option(help="A framework to train in, or onnx for a policy that drives a robot.")],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A folder, or a .zip file. By default a folder here, named for the task."),
    ] = None,
    check_with: Annotated[
        str | None, Option(metavar="PYTHON", help="The framework's interpreter: run the package there and compare.")
    ] = None,
    signers: Annotated[Path | None, Option(metavar="FILE", help="The allowed_signers file that you trust.")] = None,
    substeps: Annotated[
        int | None,
        Option(min=1, max=20, metavar="N", help="Cut each physics step into this many in the framework. By default 1."),
    ] = None,
    episodes: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="How many episodes of each held-out variant the check plays with each policy. By default 1.",
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="For onnx, the seed whose policy to export. By default the best.")
    ] = None,
    recheck: Annotated[
        bool, Option("--recheck", help="For onnx, check the files in --out as they are, and export nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a release as a task package for mjlab or Isaac Lab, or write its policy as ONNX for a robot."""
    if to == TargetName.onnx:
        from envassay.commands.export_onnx import export_onnx

        for_frameworks: dict[str, object] = {"--check-with": check_with, "--substeps": substeps, "--episodes": episodes}
        refuse_unused(for_frameworks, "with --to onnx, which is always checked here on every held-out episode")
        refuse_unused({"--seed": seed if recheck else None}, "with --recheck")
        finish(export_onnx(release, out, signers, seed, recheck), as_json)

    from envassay.commands import export as exporting

    refuse_unused({"--seed": seed, "--recheck": recheck}, f"with --to {to.value}")
    if not check_with:
        refuse_unused({"--episodes": episodes}, "without --check-with")
    target = cast("Target", to.value)
    finish(exporting.export(release, target, out, check_with, signers, substeps or 1, episodes or 1), as_json)
