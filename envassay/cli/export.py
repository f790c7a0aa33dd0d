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


def export(
    release: Annotated[Path, Argument(help="The release's folder. Its own Python terms are run.")],
    to: Annotated[TargetName, Option(help="The framework.")],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A folder, or a .zip file. By default a folder here, named for the task."),
    ] = None,
    check_with: Annotated[
        str | None, Option(metavar="PYTHON", help="The framework's interpreter: run the package there and compare.")
    ] = None,
    signers: Annotated[Path | None, Option(metavar="FILE", help="The allowed_signers file that you trust.")] = None,
    substeps: Annotated[
        int, Option(min=1, max=20, metavar="N", help="The framework's physics steps in one of the release's.")
    ] = 1,
    episodes: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Of each held-out variant, for each policy in the check. By default 1."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a release as an installable task package for mjlab or Isaac Lab."""
    from envassay.commands import export as exporting

    if not check_with:
        refuse_unused({"--episodes": episodes}, "without --check-with")
    target = cast("Target", to.value)
    finish(exporting.export(release, target, out, check_with, signers, substeps, episodes or 1), as_json)
