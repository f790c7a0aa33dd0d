"""The arguments and the output of `envassay replay`."""

import json
from typing import Annotated

from typer import Argument, Option

from envassay.cli.options import AsJson, Backends, Folder, Video, backend_names
from envassay.cli.parsing import refuse_unused


def replay(
    folder: Folder,
    policy: Annotated[
        str | None, Argument(help="Whose episode to show; --list gives the names. By default the worst exploit.")
    ] = None,
    episode: Annotated[
        int | None, Option(help="The episode's number. By default the first that does not succeed.")
    ] = None,
    video: Video = None,
    viewer: Annotated[bool, Option("--viewer", help="Also play it in MuJoCo's viewer.")] = False,
    listing: Annotated[bool, Option("--list", help="List the recorded episodes.")] = False,
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Show a recorded episode in 3D beside one that does the task, with what each reward term pays."""
    from envassay.commands.replay import play_on_desktop, write_replay
    from envassay.pipeline import graph, replays
    from envassay.pipeline.project import open_project
    from envassay.pipeline.runner import Runner

    if listing:
        refuse_unused({"--episode": episode, "--viewer": viewer, "--video": video}, "with --list")
    project = open_project(folder, backend_names(backend))
    Runner(project, None).advance((*graph.CHECK, *graph.TRAIN, *graph.EVALUATE))
    recorded = replays.find_episode(project.ledger, policy, episode)
    if listing:
        outcomes = {
            name: [outcome for who, outcome in zip(tape.policies, tape.outcomes, strict=True) if who == name]
            for name, tape in replays.tapes(project.ledger).items()
        }
        lines = (
            f"{name:<20}{len(ends):>4} episodes, {ends.count('success'):>4} succeed" for name, ends in outcomes.items()
        )
        print(json.dumps({"episodes": outcomes}) if as_json else "\n".join(lines))
        return
    page = write_replay(project, recorded, video)
    if as_json:
        print(json.dumps({"report": str(page), "video": video and str(video)}))
    else:
        print(f"Replay: {page}" + (f"\nVideo: {video}" if video else ""))
    if viewer:
        play_on_desktop(project, recorded)
