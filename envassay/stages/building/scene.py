"""Puts the scene's entities into one model."""

from envassay.manifests.evidence.asset import AssetEvidence, FurtherEvidence
from envassay.manifests.inputs.design import (
    AssetFiles,
    FurtherFiles,
    Ground,
    Reconciliation,
    RobotFiles,
    Scene,
    TaskDesign,
)
from envassay.manifests.inputs.distribution import TrainingDistribution
from envassay.manifests.inputs.folders import ROBOT
from envassay.stages.building.intake import asset_model, opened, shown_name
from envassay.stages.stage import Job, stage


@stage("scene", when=lambda ledger, _: ledger.require(Reconciliation).buildable)
def scene(
    job: Job,
    design: TaskDesign,
    package: AssetFiles | None,
    evidence: AssetEvidence | None,
    further_files: FurtherFiles | None,
    further: FurtherEvidence | None,
    ground: Ground | None,
    robot: RobotFiles,
    reconciled: Reconciliation,
    distribution: TrainingDistribution,
) -> Scene:
    from envassay.assets.scene.compose import build_scene
    from envassay.assets.scene.world import Supplied

    objects = {}
    if package and evidence:
        objects[design.placement.object or "object"] = Supplied(asset_model(job, package, evidence), evidence)
    if further_files and further:
        for name, own in further.objects.items():
            objects[name] = Supplied(asset_model(job, further_files.packages[name], own, shown_name(name)), own)
    friction = ground.friction.value if ground and ground.friction else None
    with opened(job, robot.files, ROBOT) as folder:
        return build_scene(design, objects, robot, folder, reconciled, distribution, friction, job.store.put)
