"""Results for a terminal, or as one JSON object."""

import json
import sys
from typing import TYPE_CHECKING, NoReturn

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

if TYPE_CHECKING:
    from envassay.manifests.evidence.verdicts import GateResult
    from envassay.pipeline.outcome import Outcome

DONE, BLOCKED, BAD_INPUT, AWAITING_REVIEW, BROKEN = range(5)
INTERRUPTED = 130
EXIT_CODES = {"blocked": BLOCKED, "rejected": BLOCKED, "review_required": AWAITING_REVIEW}
COLOURS = {"pass": "green", "passed": "green", "released": "green", "fail": "red", "blocked": "red", "rejected": "red"}
SHOWN_FINDINGS = 8


def printable(text: str) -> str:
    """Replace control characters, so that a name in a user's file cannot steer the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def say(text: str, style: str = "", indent: int = 0) -> None:
    console = Console(highlight=False)
    line = Text(printable(text), style)
    if indent and console.is_terminal:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    else:
        console.print(" " * indent + line.plain if indent else line, soft_wrap=True, markup=False, emoji=False)


def finish(outcome: "Outcome", as_json: bool, code: int | None = None) -> NoReturn:
    print_outcome(outcome, as_json)
    sys.exit(EXIT_CODES.get(outcome.status, DONE) if code is None else code)


def print_outcome(outcome: "Outcome", as_json: bool) -> None:
    if as_json:
        print(outcome.model_dump_json(ensure_ascii=True, exclude={"gates": {"__all__": {"passed"}}}))
    else:
        show(outcome)


def print_error(message: str, status: str, as_json: bool) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    if as_json:
        print(
            json.dumps({"status": status, "error": message, "gates": [], "stages": [], "report": None, "release": None})
        )


def show(outcome: "Outcome") -> None:
    several = len({result.backend for result in outcome.gates} - {None}) > 1

    def name(result: "GateResult") -> str:
        return f"{result.id} ({result.backend})" if several and result.backend else result.id

    for result in sorted(outcome.gates, key=lambda result: not result.findings):
        if result.label in outcome.follows:
            continue
        say(f"{result.verdict:<15}{name(result)}", COLOURS.get(result.verdict, "" if result.promotes else "yellow"))
        _show_findings(result)
        following = [other for other in outcome.gates if outcome.follows.get(other.label) == result.label]
        if following:
            listed = ", ".join(f"{name(other)} ({other.verdict})" for other in following)
            say(f"Fix this first, since these may follow from it: {listed}.", indent=4)
    if outcome.stages:
        say(f"\n{sum(stage.reused for stage in outcome.stages)} of {len(outcome.stages)} stages reused")
    for problem in getattr(outcome, "problems", ()):
        say(problem, "red")
    caveats = {caveat.message for caveat in getattr(outcome, "caveats", ())}
    for note in outcome.notes:
        say(note, "yellow" if note in caveats else "")
    for label, path in (("Report", outcome.report), ("Release", outcome.release)):
        if path:
            say(f"{label}: {path}")
    say(f"Status: {outcome.status}", f"bold {COLOURS.get(outcome.status, 'yellow')}")


def _show_findings(result: "GateResult") -> None:
    if result.verdict == "inconclusive" and result.reason:
        say(result.reason, indent=4)
    shown = result.findings[:SHOWN_FINDINGS]
    for finding, following in zip(shown, (*shown[1:], None), strict=False):
        say(f"{finding.check}: {finding.message}", indent=4)
        if following is None or following.fix != finding.fix:
            say(f"Fix: {finding.fix}", "dim", indent=6)
    if len(result.findings) > SHOWN_FINDINGS:
        say(f"... and {len(result.findings) - SHOWN_FINDINGS} more in the report", indent=4)
