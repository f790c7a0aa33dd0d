"""The arguments and the output of `envassay stats`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from envassay.cli.options import AsJson
from envassay.cli.output import say


def stats(file: Annotated[Path, Argument(help="A CSV of method,task,run,score.")], as_json: AsJson = False) -> None:
    """Give each method's interquartile mean (IQM) and its 95% interval, from a table of scores."""
    from envassay.stats.table import summarise

    summary = summarise(file)
    if as_json:
        print(json.dumps(summary))
        return
    width = max(len(name) for name in ("Method", *summary["methods"])) + 2
    say(
        f"{'Method':<{width}}{'Runs × tasks':<14}{'IQM':<9}{'95% interval':<20}{'Mean':<9}{'Median':<9}Optimality gap",
        "bold",
    )
    for name, row in summary["methods"].items():
        size = f"{row['runs']} × {row['tasks']}"
        interval = "{:.3f} to {:.3f}".format(*row["interval"])
        figures = (
            f"{row['iqm']:<8.4f} {interval:<19} {row['mean']:<8.3f} {row['median']:<8.3f} {row['optimality_gap']:.3f}"
        )
        say(f"{name:<{width}}{size:<14}{figures}")
    for name, row in summary["methods"].items():
        for note in row["notes"]:
            say(f"{name}: {note}", "yellow")
