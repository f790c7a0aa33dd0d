"""The command that runs an exported policy for a robot."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from envassay.cli.output import say


def infer(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that `export --to onnx` wrote.")],
    broker: Annotated[str, Option(metavar="URL", help="The MQTT broker, as mqtt://HOST:PORT or mqtts://HOST:PORT.")],
    topic: Annotated[str, Option(metavar="PREFIX", help="What every topic begins with.")] = "envassay",
    timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="Stop if no sensor message comes for this long. By default three control periods, and at least 0.1.",
        ),
    ] = None,
) -> None:
    """Run an exported policy for a robot, over MQTT. It stops on stale, malformed or out-of-range input."""
    from envassay.commands.infer import infer as serve

    serve(folder, broker, topic, timeout, lambda status: say(": ".join(filter(None, status))))
