"""Gate results as JUnit XML. Only a gate that promotes, or the review that a run waits for, leaves a suite green."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

from envassay.cli.output import printable

if TYPE_CHECKING:
    from envassay.pipeline.outcome import Outcome

TAGS = {"fail": "failure", "inconclusive": "failure", "not_checked": "error", "not_applicable": "skipped"}
Case = tuple[str, str | None, str]
"""A name, the tag that marks it unless it passed, and why."""


def with_junit(path: Path | None, command: Callable[[], "Outcome"]) -> "Outcome":
    """Write the command's result as JUnit. Until the command ends, the file says that it has not."""
    if path is None:
        return command()
    _write(path, [("envassay", "error", "The command did not finish.")])
    try:
        outcome = command()
    except Exception as error:
        _write(path, [("envassay", "error", str(error))])
        raise
    _write(path, _cases(outcome))
    return outcome


def _cases(outcome: "Outcome") -> list[Case]:
    cases: list[Case] = [("verification", "failure", problem) for problem in getattr(outcome, "problems", ())]
    for result in outcome.gates:
        waits = result.id == "review" and outcome.status == "review_required"
        why = "\n".join(f"{f.check}: {f.message} Fix: {f.fix}" for f in result.findings) or result.reason
        cases.append((result.label, "skipped" if waits else TAGS.get(result.verdict), why))
    return cases + _caveat_cases(outcome)


def _caveat_cases(outcome: "Outcome") -> list[Case]:
    """Give a release a case for each kind of caveat. One that applies is skipped, or fails if `--strict` refuses it."""
    from envassay.release.caveats import TOPICS

    if not getattr(outcome, "decision", None):
        return []
    cases: list[Case] = []
    for topic in TOPICS:
        own = [caveat for caveat in getattr(outcome, "caveats", ()) if caveat.subject == topic]
        tag = "failure" if any(caveat.refused for caveat in own) else "skipped"
        cases.append((f"release:{topic}", tag if own else None, "\n".join(caveat.message for caveat in own)))
    return cases


def _write(path: Path, cases: list[Case]) -> None:
    from envassay.manifests.errors import InputError
    from envassay.manifests.store.objects import write_atomically

    tags = [tag for _, tag, _ in cases]
    counts = {"failures": tags.count("failure"), "errors": tags.count("error"), "skipped": tags.count("skipped")}
    root = Element("testsuites")
    suite = SubElement(
        root, "testsuite", {k: str(n) for k, n in counts.items()}, name="envassay", tests=str(len(cases))
    )
    for name, tag, why in cases:
        case = SubElement(suite, "testcase", classname="envassay", name=name)
        if tag:
            SubElement(case, tag, message=printable(why).partition("\n")[0]).text = printable(why)
    try:
        write_atomically(path, tostring(root, "utf-8", xml_declaration=True))
    except OSError as error:
        raise InputError(path, None, f"cannot be written: {error.strerror}") from None
