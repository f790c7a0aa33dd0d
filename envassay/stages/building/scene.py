"""Puts the robot and the asset into one model."""

from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.inputs.design import AssetFiles, Reconciliation, RobotFiles, Scene, TaskDesign
from envassay.manifests.inputs.distribution import TrainingDistribution
from envassay.manifests.inputs.folders import ROBOT
from envassay.stages.building.intake import asset_model, opened
from envassay.stages.stage import Job, stage


@stage("scene", when=lambda ledger, _: ledger.require(Reconciliation).buildable)
def scene(
    job: Job,
    design: TaskDesign,
    package: AssetFiles,
    evidence: AssetEvidence,
    robot: RobotFiles,
    reconciled: Reconciliation,
    distribution: TrainingDistribution,
) -> Scene:
    from envassay.assets.scene.compose import build_scene

    asset = asset_model(job, package, evidence)
    with opened(job, robot.files, ROBOT) as folder:
        return build_scene(design, asset, evidence, robot, folder, reconciled, distribution, job.store.put)
