"""A new project around an environment that the team already has."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from envassay.drafting.documents import write_common_files, write_yaml
from envassay.drafting.new_project import new_project
from envassay.manifests.evidence.survey import Description
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.external import DEFAULT_GAMMA, SubjectDesign
from envassay.subjects.external.connection import Broke
from envassay.subjects.external.subject import ExternalSubject, Place
from envassay.subjects.subject import Effort

HEADING = """\
An environment that envassay did not build. Every key is described in docs/external.md. You may add:
  ranges:      what it draws at random, with where each range comes from
  safety:      limits on what its simulator exposes
  intended:    findings that are meant, each with its reason
  checkpoints: your own trained policies, to evaluate in place of training"""


class DraftedExternal(NamedTuple):
    summary: list[str]
    warnings: list[str]


def draft_external(folder: Path, design: SubjectDesign) -> DraftedExternal:
    """Try the environment from the current folder, and write a request that goes on running it from there."""
    with new_project(folder) as drafted:
        about = _try(design)
        profile = "external-opaque" if about.timestep is None else "external-physics"
        write_yaml(drafted / folders.REQUEST, HEADING, _request(folder, design, profile))
        write_common_files(drafted)
    observed = sum(part.size for part in about.parts)
    summary = [
        f"Environment: {design.environment.target} ({about.kind}), "
        f"with {observed} observations and {about.action_size} actions.",
        f"Profile: {profile}.",
        f"Objective: {design.objective}",
    ]
    warnings = list(about.notes)
    if design.objective.kind == "reported" and not about.success_key:
        warnings.append("Its first steps gave no success flag. Unless it gives one later, set objective.term.")
    if not design.policy:
        warnings.append("No policy was given, so a planner will look for episodes that do the task.")
    return DraftedExternal(summary, warnings)


def _try(design: SubjectDesign) -> Description:
    # The log outlives a failure, since the error names it.
    descriptor, name = tempfile.mkstemp(prefix="envassay-", suffix=".log")
    os.close(descriptor)
    with ExternalSubject(design, Place(Path(), Path(name)), Effort(0, DEFAULT_GAMMA), watch_files=True) as subject:
        try:
            subject.start()
            if design.policy:
                subject.play_reference(0, steps=1)
        except Broke as error:
            raise subject.bad_input("target", f"it {error.account(None)} Its output is in {name}") from None
    Path(name).unlink()
    return subject.about


def _request(folder: Path, design: SubjectDesign, profile: str) -> dict[str, Any]:
    source = design.environment
    environment = source.model_dump(mode="json", exclude_defaults=True)
    environment["directory"] = os.path.relpath(Path.cwd(), folder.resolve())
    if source.python and "/" in source.python:
        # Not resolved, since a virtual environment's interpreter is a link that must not be followed.
        environment["python"] = str(Path(source.python).expanduser().absolute())
    stated = {"kind", "term", "pass_mark"} if design.objective.term else {"kind"}
    request = {
        "format_version": 1,
        "name": re.sub(r"\s+", " ", folder.resolve().name)[:200] or "environment",
        "intended_use": "",
        "environment": environment,
        "profile": profile,
        "objective": design.objective.model_dump(include=stated),
        "policy": design.policy,
        "runtime": {"seeds": [0, 1, 2, 3, 4]},
        "training": {"gamma": DEFAULT_GAMMA, "steps": 1_000_000},
    }
    return {key: value for key, value in request.items() if value is not None}
