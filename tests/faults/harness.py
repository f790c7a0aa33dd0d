"""Plants a case in a copy of the example, and runs its gate."""

import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trimesh

from envassay.assets.importers.usd.write import write_usd
from envassay.assets.model import AssetModel, Link
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.drafting.project import draft_project
from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.folders import read_request
from envassay.pipeline import graph
from envassay.pipeline.outcome import may_train
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from tests.support.real_scenes import REAL_SCENES

BUILD = tuple(stage.name for stage in graph.BUILD)
PLAYED = (*BUILD, "planned-reference", "planned-episodes", "scripted")
TRAINED = (*BUILD, "variants", "identifiability", "wandb-plan", "episode-list", "variant-pool", "proxy-list", "train")
STAGES_OF = {
    "lineage": ("intake", "further-intake"),
    "reconciliation": ("intake", "further-intake", "reconcile"),
    "runtime-binding": (*BUILD, "load-check", "runtime"),
    "reachability": PLAYED,
    "reset-feasibility": (*BUILD, "resets"),
    "baselines": (*BUILD, "scripted", "reward-scores"),
    "success-audit": PLAYED,
    "reward-audit": (*PLAYED, "reward-scores", "reward-plan", "reward-search", "reward-repair"),
    "evidence-rule": (*BUILD, "scripted", "reward-scores", "observations"),
    "randomisation-provenance": (*BUILD, "scripted", "variants"),
    "randomisation-realised": (*BUILD, "randomisation"),
    "episode-integrity": (*BUILD, "integrity"),
    "observations": (*BUILD, "scripted", "integrity", "observations"),
    "safety": (*BUILD, "safety"),
    "sim-health": (*BUILD, "scripted"),
    "backend-agreement": (*BUILD, "scripted", "agreement"),
    "collision-fidelity": (*BUILD, "shells"),
    "identifiability": (*BUILD, "identifiability"),
    "feasibility": (*TRAINED, "feasibility"),
    "curriculum": TRAINED,
    "evaluation": (*TRAINED, "evaluate", "statistics"),
}


@dataclass(frozen=True)
class Case:
    name: str
    gate: str | None = None
    """None for a sound control."""
    check: str | None = None
    """The finding that must be among the gate's."""
    request: Mapping[str, Any] = field(default_factory=dict)
    """Dotted keys to set in request.yaml."""
    edit: Callable[[Path], None] | None = None
    patch: Callable[[], AbstractContextManager[Any]] | None = None
    """Breaks envassay's own environment while the stages run."""
    patched: tuple[str, ...] = ()
    """The stages that the patch is meant for; by default the gate's last."""
    example: str = "pick"
    verdict: str = "fail"
    close_call: bool = False
    """Whether a control is too close to tell, so that `check` has only to let training go ahead."""


@dataclass(frozen=True)
class Result:
    case: Case
    gates: list[GateResult]
    seconds: float

    @property
    def caught(self) -> bool:
        findings = [finding for gate in self.gates if gate.id == self.case.gate for finding in gate.findings]
        return any(finding.check == self.case.check and finding.verdict == self.case.verdict for finding in findings)

    @property
    def alarms(self) -> list[str]:
        if self.case.close_call and may_train(self.gates):
            return []
        return [f"{g.id}: {g.findings[0].message if g.findings else g.reason}" for g in self.gates if not g.promotes]


def working_project(folder: Path, seed: int = 0, example: str = "pick") -> Path:
    """The example with its scripted episodes recorded, as it is when an engineer edits a reward."""
    if example in REAL_SCENES:
        REAL_SCENES[example](folder, Path(os.environ["ENVASSAY_TEST_DATA"]))
    else:
        create_example(folder, example)
    training = read_request(folder).training.model_dump(mode="json", exclude_defaults=True)
    update_yaml(folder / "request.yaml", {"probe_seed": seed, "runtime.backends": ["mujoco"], "training": training})
    Runner(open_project(folder), InProcess()).advance([graph.BY_NAME[name] for name in (*BUILD, "scripted")])
    return folder


def plant(case: Case, base: Path, folder: Path) -> Path:
    shutil.copytree(base, folder)
    shutil.copyfile(Path(__file__).with_name("project_terms.py"), folder / "my_terms.py")
    if read_request(folder).task == "walk":
        shutil.copyfile(Path(__file__).with_name("legged_terms.py"), folder / "legged_terms.py")
    if case.edit:
        case.edit(folder)
    update_yaml(folder / "request.yaml", case.request)
    return folder


def run_case(case: Case, base: Path, folder: Path, whole: bool = False) -> Result:
    """A fault's stages run until its gate fails, or with `whole` to the end. A control gets the whole of `check`.

    Only the end is certain for an exploit, since a later stage improves the reference.
    """
    plant(case, base, folder)
    started = time.monotonic()
    project = open_project(folder)
    if case.gate is None:
        Runner(project, InProcess()).advance(graph.CHECK)
        return Result(case, judge_all(project.ledger, "check"), time.monotonic() - started)
    patched = (case.patched or STAGES_OF[case.gate][-1:]) if case.patch else ()
    runner = Runner(project, InProcess(), rerun=patched)
    for name in STAGES_OF[case.gate]:
        with (
            case.patch() if case.patch and any(label.partition(":")[0] == name for label in patched) else nullcontext()
        ):
            runner.advance([graph.BY_NAME[name]])
        result = Result(case, judge_all(project.ledger, "run"), time.monotonic() - started)
        if result.caught and not whole:
            break
    return result


def replace_text(file: str, old: str, new: str, attest: bool = True) -> Callable[[Path], None]:
    def edit(project: Path) -> None:
        text = (project / file).read_text()
        assert old in text, f"{file} has no {old!r}"
        (project / file).write_text(text.replace(old, new))
        if attest:
            attest_project(project, "the benchmark")

    return edit


def other_asset(*pieces: trimesh.Trimesh, colliders: tuple[trimesh.Trimesh, ...] = ()) -> Callable[[Path], None]:
    """Drafts the project anew around an asset of convex pieces, keeping the robot and the measurements."""

    def edit(project: Path) -> None:
        source = project / "source.usda"
        drafted = project / ".drafted"
        write_usd(AssetModel("shape", (Link("shape", pieces, colliders or pieces),)), source)
        draft_project(drafted, source, project / "robot" / "arm.xml")
        shutil.rmtree(project / "asset")
        (drafted / "asset").rename(project / "asset")
        (drafted / "robot" / "safety.yaml").replace(project / "robot" / "safety.yaml")
        update_yaml(project / "request.yaml", {"scene": read_request(drafted).scene.model_dump(mode="json")})
        attest_project(project, "the benchmark")

    return edit


def box(size: tuple[float, float, float], centre: tuple[float, float, float]) -> trimesh.Trimesh:
    return trimesh.creation.box(size, trimesh.transformations.translation_matrix(centre))


two_piece_asset = other_asset(box((0.06, 0.04, 0.02), (0, 0, 0.01)), box((0.03, 0.04, 0.03), (0, 0, 0.035)))
