"""Commands that look after a project from day to day."""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from envassay.cli.options import AsJson, Backends, Folder, backend_names
from envassay.cli.output import DONE, finish, say

KINDS = {"input": "Inputs", "verdict": "Verdicts", "figure": "Figures"}


def status(folder: Folder, backend: Backends = None, as_json: AsJson = False) -> None:
    """Show each stage as fresh or stale, with the input that changed."""
    from envassay.commands.status import status as status_of
    from envassay.pipeline.project import open_project

    state = status_of(open_project(folder, backend_names(backend)))
    for stage in () if as_json else state.stages:
        say(f"{'fresh' if stage.fresh else 'stale':<7}{stage.name:<28}{stage.because}".rstrip(), "green" * stage.fresh)
    finish(state if as_json else state.model_copy(update={"stages": ()}), as_json, DONE)


def diff(
    before: Annotated[Path, Argument(help="A release, a file in out/runs/, or a project for its last run.")],
    after: Annotated[Path | None, Argument(help="The same. Without it, a project's last two runs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two runs or releases: inputs, verdicts, figures and records."""
    from envassay.commands.diff import compare_paths

    found = compare_paths(before, after)
    if as_json:
        print(json.dumps(found.model_dump(mode="json")))
        return
    say(f"Before: {found.before}\nAfter:  {found.after}")
    for kind, title in KINDS.items():
        if changes := [change for change in found.changes if change.kind == kind]:
            say(title, "bold")
            for change in changes:
                say(str(change), indent=2)
    if records := [change.what for change in found.changes if change.kind == "record"]:
        say("Records that differ", "bold")
        say(", ".join(records), indent=2)
    for note in found.notes:
        say(note, "yellow")
    if not found.changes:
        say("Nothing that both hold differs.")


def gc(
    folder: Folder,
    keep: Annotated[int, Option(min=0, help="How many of the last runs keep their evidence.")] = 3,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be freed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Free the evidence that nothing cites. Releases and decisions always stay."""
    from envassay.commands.gc import collect_garbage
    from envassay.pipeline.project import open_project

    freed = collect_garbage(open_project(folder), keep, dry_run)
    amount = f"{freed.files} files, {freed.bytes / 2**20:.1f} MiB. Runs kept: {freed.runs_kept}."
    print(freed.model_dump_json() if as_json else f"{'Would free' if dry_run else 'Freed'} {amount}")


def serve(
    file: Annotated[Path, Argument(help="The projects and their schedules.")] = Path("flows.yaml"),
    port: Annotated[int, Option(min=0, max=65535, help="Of the UI, on loopback. 0 takes a free one.")] = 4200,
) -> None:
    """Run projects on their schedules, on a Prefect server with its UI."""
    from envassay.manifests.inputs.flows import read_flows
    from envassay.pipeline.prefect.server import QUIET

    file = file / "flows.yaml" if file.is_dir() else file
    flows = read_flows(file)
    os.environ.update(QUIET)
    from envassay.commands import serve as serving

    serving.serve(file, flows, port)
