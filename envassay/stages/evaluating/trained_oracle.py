"""Makes a trained policy the oracle of a project that has none. The stages that waited for one then run."""

from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.inputs.design import ObservationDesign, Oracle, PolicyOracle, ProbeDesign, Scene
from envassay.manifests.store.conditions import found_no_reference, without_oracle
from envassay.stages.stage import Job, stage


@stage("trained-oracle", on=without_oracle)
def trained_oracle(job: Job, observations: ObservationDesign, policies: list[TrainedPolicy]) -> Oracle:
    best = max(policies, key=lambda trained: trained.final_success)
    return Oracle(trained=PolicyOracle(policy=best.policy, observations=observations))


@stage("trained-episodes", per="backend", when=lambda ledger, _: found_no_reference(ledger), on=without_oracle)
def trained_episodes(job: Job, scene: Scene, oracle: Oracle, probe: ProbeDesign) -> ScriptedEpisodes:
    from envassay.probes.built.scripted import run_scripts

    return run_scripts(job.blueprint(scene, probe.gamma, stand_in=oracle.trained), probe.seed)
