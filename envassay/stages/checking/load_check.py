"""Fresh runtime evidence for each backend, at the request's time step and the installed engine version."""

from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.simulation import LoadCheck
from envassay.manifests.inputs.design import AssetFiles, LoadDesign
from envassay.manifests.store.conditions import with_asset
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.building.intake import asset_model
from envassay.stages.stage import Job, stage


def _has_physics(ledger: Ledger, _: Scope) -> bool:
    evidence = ledger.require(AssetEvidence)
    return bool(evidence.mass and evidence.friction)


@stage("load-check", per="backend", when=_has_physics, on=with_asset, rank=20)
def load_check(job: Job, design: LoadDesign, package: AssetFiles, evidence: AssetEvidence) -> LoadCheck:
    from envassay.probes.built.load_check import check_load

    return check_load(asset_model(job, package, evidence), evidence, design, job.backend)
