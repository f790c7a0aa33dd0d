"""Measures how far the simulated colliders are from the visible surface. It needs no scene."""

from envassay.manifests.evidence.asset import AssetEvidence, FurtherEvidence
from envassay.manifests.evidence.fidelity import CollisionFidelity, ShellRegion
from envassay.manifests.inputs.design import AssetFiles, FurtherFiles, Reconciliation, RobotFiles, SceneObjects
from envassay.manifests.inputs.folders import ROBOT
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.manifests.store.packages import evidence_of
from envassay.stages.building.intake import asset_model, opened, shown_name
from envassay.stages.stage import Job, stage


def _can_be_read(ledger: Ledger, _: Scope) -> bool:
    return all(evidence.usd_root for evidence in evidence_of(ledger))


@stage("shells", when=_can_be_read, rank=10)
def shells(
    job: Job,
    package: AssetFiles | None,
    evidence: AssetEvidence | None,
    further_files: FurtherFiles | None,
    further: FurtherEvidence | None,
    robot: RobotFiles,
    reconciled: Reconciliation,
    bodies: SceneObjects | None,
) -> CollisionFidelity:
    from envassay.assets.scene.jaws import Jaws
    from envassay.assets.scene.robot import load_robot
    from envassay.drafting.scene_objects import asset_of
    from envassay.probes.built.heat_map import heat_map
    from envassay.probes.built.shells import RegionSample, survey_asset, survey_jaws, survey_whole
    from envassay.probes.built.tips import survey_tips

    embodiment = robot.embodiment
    surveys: list[RegionSample] = []
    with opened(job, robot.files, ROBOT) as folder:
        # A whole scene simulates its own shapes, which may have been edited since their packages were drafted.
        in_the_scene = {}
        if bodies:
            _, model = load_robot(folder, embodiment)
            in_the_scene = {name: asset_of(model, name, folder / embodiment.model) for name in bodies.names}
        if package and evidence:
            asset = in_the_scene[bodies.names[0]] if bodies else asset_model(job, package, evidence)
            jaws = Jaws(folder, embodiment) if embodiment.gripper and reconciled.plan.may_touch else None
            surveys += survey_asset(asset, reconciled.grasp, jaws if reconciled.requires("grasp") else None)
            if jaws:
                surveys += survey_jaws(jaws, asset, reconciled.grasp, reconciled.plan.fist)
        if reconciled.plan.setting in ("ground", "hand"):
            surveys += survey_tips(folder, embodiment)
    if further_files and further:
        for name, own in further.objects.items():
            shapes = in_the_scene.get(name) or asset_model(job, further_files.packages[name], own, shown_name(name))
            surveys += survey_whole(shapes, name)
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
