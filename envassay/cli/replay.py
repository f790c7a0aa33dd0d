"""The arguments and the output of `envassay replay`."""

import json
import os
import sys
from typing import Annotated

from typer import Argument, Option

from envassay.cli.options import AsJson, Backends, Folder, backend_names
from envassay.cli.parsing import refuse_unused


def replay(
    folder: Folder,
    policy: Annotated[
        str | None, Argument(help="oracle, a cheat, planner, search or seed-N. By default the worst exploit.")
    ] = None,
    episode: Annotated[int | None, Option(help="By default the policy's first that does not succeed.")] = None,
    viewer: Annotated[bool, Option("--viewer", help="Also play it in MuJoCo's viewer.")] = False,
    listing: Annotated[bool, Option("--list", help="List the recorded episodes.")] = False,
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Show a recorded episode beside the oracle's, with each term's reward over time."""
    from envassay.cards.document import Document
    from envassay.manifests.errors import InputError
    from envassay.manifests.inputs.design import Scene
    from envassay.manifests.store.objects import write_atomically
    from envassay.pipeline import graph, replays
    from envassay.pipeline.project import open_built_project
    from envassay.pipeline.runner import Runner

    if listing:
        refuse_unused({"--episode": episode, "--viewer": viewer}, "with --list")
    project = open_built_project(folder, backend_names(backend))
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
    section = replays.replay_section(project, recorded, f"Episode {recorded.number} of {recorded.policy}")
    page = project.out / "replays" / f"{recorded.policy}-{recorded.number}.html"
    write_atomically(page, Document(f"Replay: {project.ledger.request.name}", [], [section]).html())
    print(json.dumps({"report": str(page)}) if as_json else f"Replay: {page}")
    if viewer:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError("--viewer", None, "needs a desktop; the page above shows the same episode")
        from envassay.cards.animation import show_in_viewer
        from envassay.cards.replay import read_clip

        scene = project.ledger.require(Scene)
        clip = read_clip(project.store, recorded.tape, recorded.episode)
        show_in_viewer(project.store.get(scene.mjcf).decode(), scene.design.timing.period, clip.qpos.tolist())
