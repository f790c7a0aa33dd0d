"""Measures the observation groups on the scripted episodes."""

from envassay.manifests.evidence.simulation import ObservationEvidence, ScriptedEpisodes
from envassay.manifests.inputs.design import ObservationDesign, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("observations", per="backend", rank=50)
def observations(
    job: Job, scene: Scene, design: ObservationDesign, episodes: ScriptedEpisodes, probe: ProbeDesign
) -> ObservationEvidence:
    from envassay.probes.built.observations import probe_observations

    return probe_observations(job.blueprint(scene, probe.gamma), design, episodes, probe.seed)
