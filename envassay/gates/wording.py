"""Completes a rule's findings: with the probes' remarks, with what was declared as intended, and with advice."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from envassay.gates.advice import ADVICE, GROUPED, PROBLEMS
from envassay.manifests.evidence.verdicts import Finding, Remark
from envassay.manifests.inputs.declarations import Intent
from envassay.manifests.inputs.design import Scene

SHOWN_NAMES = 12


def with_remarks(finding: Finding, remarks: Sequence[Remark]) -> Finding:
    own = [remark for remark in remarks if remark.check == finding.check]
    if finding.verdict == "pass" or not own:
        return finding
    doubted = any(remark.kind == "doubt" for remark in own)
    message = " ".join([finding.message, *(remark.text for remark in own)])
    return finding.model_copy(update={"message": message, "verdict": "inconclusive" if doubted else finding.verdict})


def excused(finding: Finding, intents: Sequence[Intent]) -> Finding:
    """Pass a finding if all that it is about was declared as intended. One that is about nothing cannot be declared."""
    if finding.verdict == "pass" or not finding.about:
        return finding
    own = [intent for intent in intents if intent.check == finding.check]
    covering = [next((intent for intent in own if intent.covers(name)), None) for name in finding.about]
    if not all(covering):
        return finding
    reasons = dict.fromkeys(intent.reason for intent in covering if intent)
    return finding.model_copy(update={"verdict": "pass", "fix": "", "intended": " ".join(reasons)})


def for_external_code(findings: Iterable[Finding]) -> list[Finding]:
    """Join findings of one kind, and advise on the environment's own code, since it has no request to change."""
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        joins = finding.about and finding.check in GROUPED
        key = (finding.check, finding.verdict, finding.intended) if joins else number
        groups.setdefault(key, []).append(finding)
    advised = [_advised(_joined(group)) for group in groups.values()]
    return sorted(advised, key=lambda finding: finding.verdict != "fail")


def _joined(group: list[Finding]) -> Finding:
    first = group[0]
    if len(group) == 1:
        return first
    names = list(dict.fromkeys(name for finding in group for name in finding.about))
    spans = compact(names)
    shown = ", ".join(spans[:SHOWN_NAMES]) + (" and others" if len(spans) > SHOWN_NAMES else "")
    message = f"{len(names)} {GROUPED[first.check]}: {shown}. For example: {first.message}"
    return first.model_copy(update={"message": message, "about": tuple(names)})


def _advised(finding: Finding) -> Finding:
    if finding.verdict == "pass":
        return finding
    lead = [PROBLEMS[finding.check]] if finding.check in PROBLEMS and not finding.about else []
    fix = ADVICE.get(finding.check, finding.fix)
    if finding.about:
        names = ", ".join(f'"{name}"' for name in compact(finding.about))
        fix += f" If it is intended, add under `intended`: {{check: {finding.check}, of: [{names}], reason: WHY}}."
    return finding.model_copy(update={"message": " ".join([*lead, finding.message]), "fix": fix})


def compact(names: Iterable[str]) -> list[str]:
    """Write `x[1]`, `x[2]` and `x[5]` as `x[1-2, 5]`."""
    indices: dict[str, list[int]] = {}
    plain = []
    for name in names:
        if indexed := re.fullmatch(r"(.*)\[(\d+)\]", name):
            indices.setdefault(indexed[1], []).append(int(indexed[2]))
        else:
            plain.append(name)
    return [*(f"{stem}[{_spans(sorted(own))}]" for stem, own in indices.items()), *plain]


def _spans(indices: list[int]) -> str:
    spans = []
    for _, members in groupby(enumerate(indices), key=lambda pair: pair[1] - pair[0]):
        run = [index for _, index in members]
        spans.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ", ".join(spans)


def with_doubtful_options(fix: str, scene: Scene) -> str:
    """Put a whole scene's own solver options first, where they may be why a grip fails."""
    if not scene.doubtful_options:
        return fix
    return " ".join(["The scene's own options may be the cause.", *scene.doubtful_options, "Otherwise:", fix])
