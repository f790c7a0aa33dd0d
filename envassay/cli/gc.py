"""The arguments and the output of `envassay gc`."""

from typing import Annotated

from typer import Option

from envassay.cli.options import AsJson, Folder


def gc(
    folder: Folder,
    keep: Annotated[int, Option(min=0, help="Keep the results of this many recent runs.")] = 3,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be freed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete stored results that are no longer needed. Releases and signed decisions always stay."""
    from envassay.commands.gc import collect_garbage
    from envassay.pipeline.project import open_project

    freed = collect_garbage(open_project(folder), keep, dry_run)
    amount = f"{freed.files} files, {freed.bytes / 2**20:.1f} MiB. Runs kept: {freed.runs_kept}."
    print(freed.model_dump_json() if as_json else f"{'Would free' if dry_run else 'Freed'} {amount}")
