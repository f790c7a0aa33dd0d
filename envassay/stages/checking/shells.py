"""Measures how far the simulated colliders are from the visible surface. It needs no scene."""

from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.fidelity import CollisionFidelity, ShellRegion
from envassay.manifests.inputs.design import AssetFiles, Reconciliation, RobotFiles
from envassay.manifests.inputs.folders import ROBOT
from envassay.stages.building.intake import asset_model, opened
from envassay.stages.stage import Job, stage


@stage("shells", when=lambda ledger, _: bool(ledger.require(AssetEvidence).usd_root), rank=10)
def shells(
    job: Job, package: AssetFiles, evidence: AssetEvidence, robot: RobotFiles, reconciled: Reconciliation
) -> CollisionFidelity:
    from envassay.assets.scene.jaws import Jaws
    from envassay.probes.built.heat_map import heat_map
    from envassay.probes.built.shells import survey_asset, survey_jaws

    asset = asset_model(job, package, evidence)
    jaws = None
    if robot.embodiment.gripper and reconciled.plan.may_touch:
        with opened(job, robot.files, ROBOT) as folder:
            jaws = Jaws(folder, robot.embodiment)
    surveys = [*survey_asset(asset, evidence.grasps, jaws if reconciled.requires("grasp") else None)]
    surveys += survey_jaws(jaws, asset, reconciled.grasp, reconciled.plan.fist) if jaws else ()
    regions = [
        ShellRegion(
            **dict(survey.region),
            samples=len(survey.visual.points) + len(survey.collision.points),
            pieces=survey.pieces,
            independent=survey.independent,
            heat_map=job.store.put(heat_map(survey)),
        )
        for survey in surveys
    ]
    return CollisionFidelity(regions=regions)
