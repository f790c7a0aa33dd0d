"""Puts the robot and the asset into one model."""

from envassay.manifests.asset import AssetEvidence
from envassay.manifests.design import AssetFiles, Reconciliation, RobotFiles, Scene, TaskDesign
from envassay.manifests.distribution import TrainingDistribution
from envassay.manifests.folders import ROBOT
from envassay.stages.intake import asset_model, opened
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
    from envassay.assets.scene import build_scene

    asset = asset_model(job, package, evidence)
    with opened(job, robot.files, ROBOT) as folder:
        return build_scene(design, asset, evidence, robot, folder, reconciled, distribution, job.store.put)
