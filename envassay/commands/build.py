"""Builds a project as far as its scene, for the commands and programs that only want the environment."""

from envassay.gates.reconciliation import reconciliation
from envassay.manifests.errors import InputError
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.external import ONLY_BUILT
from envassay.pipeline import graph
from envassay.pipeline.locks import exclusive
from envassay.pipeline.project import Project
from envassay.pipeline.runner import InProcess, Runner


def build(project: Project) -> None:
    """Up to the scene, whether or not the project passes its gates."""
    if project.ledger.subject == "external":
        raise InputError(project.folder / folders.REQUEST, "environment", ONLY_BUILT)
    with exclusive(project.out):
        Runner(project, InProcess()).advance(graph.BUILD)
    if not project.ledger.find(Scene):
        findings = reconciliation.judge(project.ledger, None).findings
        raise InputError(project.folder, None, f"cannot be built: {' '.join(finding.message for finding in findings)}")
