"""Records the oracle, the baselines and the cheats as states. No reward is involved, so none can make it stale."""

from envassay.manifests.design import ProbeDesign, Scene
from envassay.manifests.evidence import ScriptedEpisodes
from envassay.stages.stage import Job, stage


@stage("scripted", per="backend")
def scripted(job: Job, scene: Scene, probe: ProbeDesign) -> ScriptedEpisodes:
    from envassay.probes.scripted import run_scripts

    return run_scripts(job.blueprint(scene, probe.gamma), probe.seed)
