"""Tries a draft in a copy of its project, where whatever is not yet measured or accepted can be assumed."""

import io
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from envassay.commands.refine import refine
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.trial_values import GRIP_FORCE, write_trial_values
from envassay.gates.reachability import oracle_findings, redraft_may_help
from envassay.gates.reset_feasibility import reset_feasibility
from envassay.gates.variant_rule import rejection
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import OracleDiagnosis, ScriptedEpisodes
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.request import ResetDesign
from envassay.manifests.inputs.robot import Box
from envassay.manifests.record import Backend
from envassay.manifests.store.objects import Store
from envassay.pipeline import graph
from envassay.pipeline.project import Project, open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import Episodes
from envassay.probes.built.resets import built_resets
from envassay.probes.built.scripted import try_oracle
from envassay.probes.built.variants import axis_ends, check_variants
from envassay.sim.torch_settings import isolated_torch
from envassay.stages.checking.resets import RESETS
from envassay.tasks.blueprint import Blueprint

BACKEND: Backend = "mujoco"
FEW_RESETS = 16
ATTESTER = "a trial"


@dataclass(frozen=True)
class Trial:
    merit: float
    """1 if nothing stands in the way, less if some episodes fail, and negative if they cannot even start."""
    outcome: str
    """In a sentence or two."""
    diagnosis: OracleDiagnosis | None = None
    seconds: float = 0.0
    """How long the slowest success took."""
    passes: bool = False
    """Whether it meets the gates' limits, which allow for a rare failure."""
    is_hopeless: bool = False
    """Whether it fails for a cause that no other draft would mend."""
    doubtful_options: tuple[str, ...] = ()
    """The solver options of a whole scene that may be why it fails."""

    @property
    def is_flawless(self) -> bool:
        return self.merit == 1


class TrialCopy:
    def __init__(self, folder: Path, cache: Store) -> None:
        """`cache` keeps the pieces that are cut, so that `refine` need not cut them again in the project itself."""
        self.folder = folder
        self.cache = cache
        self.assumed = write_trial_values(folder)
        self.assumes_a_grip = GRIP_FORCE in self.assumed
        attest_project(folder, ATTESTER)
        self._request = (folder / folders.REQUEST).read_bytes()

    def build(self, changes: Mapping[str, object], workspace: Box) -> Project:
        """Build the scene with these changes alone. It is missing from the ledger if the records cannot make one."""
        (self.folder / folders.REQUEST).write_bytes(self._request)
        update_yaml(self.folder / folders.REQUEST, changes)
        update_yaml(self.folder / folders.ROBOT / folders.SAFETY, {"workspace": workspace.model_dump(mode="json")})
        project = open_project(self.folder, [BACKEND])
        with redirect_stderr(io.StringIO()):
            Runner(project, InProcess()).advance(graph.BUILD)
        return project

    def refine(self) -> bool:
        """Cut finer colliders for the scene that was built last, as the user will be asked to. Say whether any were."""
        try:
            with redirect_stderr(io.StringIO()):
                revised = refine(open_project(self.folder, [BACKEND]), self.cache).revised
        except InputError:
            return False  # the package is not ours to revise, which `check` will say
        if revised:
            attest_project(self.folder, ATTESTER)
        return bool(revised)


@contextmanager
def trial_copy(project: Path) -> Iterator[TrialCopy]:
    request = folders.read_request(project)
    packages: dict[tuple[str, ...], str] = {("asset",): request.asset} if request.asset else {}
    packages |= {("scene", "objects", name, "asset"): each.asset for name, each in request.scene.objects.items()}

    def left_behind(parent: str, names: list[str]) -> list[str]:
        is_unused = {name: name.startswith(".") or Path(parent, name, "pyvenv.cfg").exists() for name in names}
        return [name for name in names if is_unused[name] or Path(parent, name) == project / folders.OUT]

    with TemporaryDirectory(prefix="envassay-trial-") as scratch:
        folder = Path(scratch, "project")
        shutil.copytree(project, folder, ignore=left_behind, ignore_dangling_symlinks=True)
        for number, (key, package) in enumerate(packages.items()):
            if not (folder / package).resolve().is_relative_to(folder.resolve()):
                shutil.copytree(project / package, folder / f"outside-{number}")
                update_yaml(folder / folders.REQUEST, {key: f"outside-{number}"})
        yield TrialCopy(folder, Store(project / folders.OUT / "store"))


def run_trial(project: Project) -> Trial:
    """Try a draft briefly, and if that finds nothing, from as many starts as `check` will."""
    short = _trial(project, is_short=True)
    trial = _trial(project, is_short=False) if short.passes else short
    return replace(trial, doubtful_options=project.ledger.require(Scene).doubtful_options)


def _trial(project: Project, is_short: bool) -> Trial:
    """See that episodes start clear and at rest, and that the oracle, if there is one, then succeeds."""
    ledger = project.ledger
    request = ledger.request
    blueprint = Blueprint(project.store, ledger.require(Scene), BACKEND, request.training.gamma)
    with isolated_torch():
        grasp_starts = 0 if is_short else ledger.require(ResetDesign).grasp_starts
        environment = partial(blueprint.environment, FEW_RESETS if is_short else RESETS, grasp_starts=grasp_starts)
        ledger.add(built_resets(blueprint, environment, request.probe_seed), BACKEND)
        starts = reset_feasibility.judge(ledger, BACKEND)
        if not starts.promotes:
            return Trial(-1, starts.findings[0].message if starts.findings else starts.reason)
        if not request.has_oracle:
            return Trial(1, "Episodes start clear and at rest.", passes=True)
        scripted = try_oracle(blueprint, request.probe_seed, is_short)
    oracle = scripted.policy("oracle")
    rate = oracle.successes / oracle.episodes
    outcome = f"The oracle succeeds in {oracle.successes} of {oracle.episodes} episodes"
    findings = oracle_findings(scripted, blueprint.scene, request.thresholds)
    if problems := [finding.message for finding in findings if finding.verdict != "pass"]:
        is_hopeless = not redraft_may_help(scripted, blueprint.scene)
        return Trial(rate, " ".join(problems), scripted.diagnosis, is_hopeless=is_hopeless)
    if flaw := _flaw(scripted, request.thresholds.max_penetration):
        return Trial(0.9 * rate, f"{outcome}, but {flaw}.", scripted.diagnosis)
    if not is_short and (flaw := _rejected_end(blueprint, request.probe_seed)):
        return Trial(0.9 * rate, f"{outcome}, but {flaw}.", scripted.diagnosis)
    steps = Episodes.from_bytes(project.store.get(scripted.frames)).until_success.lengths
    return Trial(rate, f"{outcome}.", scripted.diagnosis, int(steps.max()) * request.runtime.period, passes=True)


@isolated_torch()
def _rejected_end(blueprint: Blueprint, seed: int) -> str:
    """Try each end of each axis with the others at their middles, as `check` will. The extremes do not cover those."""
    for check in check_variants(blueprint, axis_ends(blueprint.scene), images=False, seed=seed):
        if reason := rejection(check):
            return f"at {check.variant.id} {reason}"
    return ""


def _flaw(scripted: ScriptedEpisodes, max_penetration: float) -> str:
    oracle = scripted.policy("oracle")
    if scripted.health.flags:
        return f"the engine reports {', '.join(scripted.health.flags)}"
    if not oracle.penetration <= max_penetration:
        return f"things overlap by {1000 * oracle.penetration:.1f} mm"
    if oracle.successes_not_held:
        return f"{oracle.successes_not_held} of those do not last"
    return ""
