"""The arguments and the output of `envassay serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def serve(
    file: Annotated[Path, Argument(help="The projects and their schedules.")] = Path("flows.yaml"),
    port: Annotated[
        int,
        Option(
            min=0,
            max=65535,
            help="The port of Prefect's UI, on loopback. Reports are served on the next one. 0 picks free ports.",
        ),
    ] = 4200,
) -> None:
    """Run projects on their schedules, on a Prefect server with its UI."""
    from envassay.manifests.inputs.flows import read_flows
    from envassay.pipeline.prefect.server import QUIET

    file = file / "flows.yaml" if file.is_dir() else file
    flows = read_flows(file)
    os.environ.update(QUIET)
    from envassay.commands.serving import serve as serving

    serving.serve(file, flows, port)
