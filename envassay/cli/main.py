"""The `envassay` command. Each command imports what it needs when it is called, so that the others stay quick."""

import io
import os
import sys
import traceback
from typing import NoReturn

from typer import Typer

from envassay.cli import (
    audit,
    diff,
    doctor,
    drafting,
    export,
    gc,
    infer,
    replay,
    reviewing,
    running,
    serve,
    stats,
    status,
)
from envassay.cli.output import BAD_INPUT, BLOCKED, BROKEN, INTERRUPTED, print_error
from envassay.cli.parsing import StrictCommand
from envassay.manifests.errors import InputError, RefusedError
from envassay.pipeline.processes import set_up_process

app = Typer(
    help="Find out whether a robot-learning environment is silently wrong, before you train on it. "
    "Start with `demo`, or with `audit` for an environment that you already have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
SECTIONS = {
    "Get started": (drafting.demo, audit.audit, drafting.init, drafting.attest, doctor.doctor),
    "Find and fix faults": (
        running.check,
        running.preview,
        replay.replay,
        running.propose,
        drafting.refine,
        drafting.redraft,
        running.posterior,
    ),
    "Train and release": (running.run, reviewing.approve, reviewing.reject, reviewing.verify),
    "Use a release": (export.export, infer.infer),
    "Run one step alone": (running.smoke, running.train, running.evaluate),
    "Manage projects and results": (status.status, diff.diff, gc.gc, serve.serve, stats.stats),
}
for section, commands in SECTIONS.items():
    for command in commands:
        app.command(cls=StrictCommand, rich_help_panel=section)(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    set_up_process()
    try:
        app(prog_name="envassay")
    except SystemExit as ending:
        if ending.code != INTERRUPTED:
            raise
        _fail("cancelled; finished stages are kept, and the next run resumes", INTERRUPTED, "incomplete")
    except InputError as error:
        _fail(str(error), BAD_INPUT, "incomplete")
    except RefusedError as error:
        _fail(str(error), BLOCKED, "blocked")
    except Exception as error:
        if os.environ.get("ENVASSAY_TRACEBACK"):
            traceback.print_exc()
        _fail(
            f"the run broke: {type(error).__name__}: {error} (ENVASSAY_TRACEBACK=1 shows where)", BROKEN, "incomplete"
        )


def _fail(message: str, code: int, verdict: str) -> NoReturn:
    print_error(message, verdict, as_json="--json" in sys.argv)
    sys.exit(code)
