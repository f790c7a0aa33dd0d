"""A project's folder as an environment, as gate results, and a release as a verdict."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from envassay.commands.build import build
from envassay.commands.check import check as check_project
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign, Scene
from envassay.manifests.record import Backend
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.project import Project, open_built_project, open_project
from envassay.release import verification

if TYPE_CHECKING:
    from envassay.mdp.environment import Environment

Folder = str | PathLike[str]


def check(project: Folder, backends: Sequence[Backend] = ()) -> Outcome:
    """Judge every gate that needs no training, as `envassay check` does."""
    return check_project(open_project(Path(project), backends))


def verify(
    release: Folder, signers: Folder | None = None, strict: bool = False, accept_profiles: Sequence[str] = ()
) -> verification.Verification:
    """Verify a release. Only the status `passed` means that it holds and that a listed reviewer signed it."""
    return verification.verify(Path(release), None if signers is None else Path(signers), strict, accept_profiles)


def make_environment(project: Folder, worlds: int = 1, backend: Backend | None = None) -> "Environment":
    """Build the batched torch environment, whether or not the project has passed its gates."""
    from envassay.tasks.blueprint import Blueprint

    opened = built(Path(project), backend)
    ledger = opened.ledger
    blueprint = Blueprint(opened.store, ledger.require(Scene), ledger.backends[0], ledger.request.training.gamma)
    terms = blueprint.rewards(ledger.require(RewardDesign)), blueprint.observations(ledger.require(ObservationDesign))
    return blueprint.environment(worlds, *terms)


def built(folder: Path, backend: Backend | None = None) -> Project:
    project = open_built_project(folder, [backend] if backend else ())
    build(project)
    return project
