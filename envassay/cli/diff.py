"""The arguments and the output of `envassay diff`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from envassay.cli.options import AsJson
from envassay.cli.output import say

KINDS = {"input": "Inputs", "verdict": "Verdicts", "figure": "Figures"}


def diff(
    before: Annotated[
        Path, Argument(help="A release, a file in out/runs/, or a project, which stands for its last run.")
    ],
    after: Annotated[
        Path | None, Argument(help="What to compare it with. Without it, a project's last two runs are compared.")
    ] = None,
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
