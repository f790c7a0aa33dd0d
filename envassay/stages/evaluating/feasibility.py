"""Sweeps the axes around one trained policy."""

from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.evidence.policy_audits import Feasibility
from envassay.manifests.inputs.design import EvaluationDesign, ObservationDesign, ProbeDesign, Scene
from envassay.manifests.inputs.distribution import Admissibility, ContextPrior
from envassay.stages.stage import Job, stage


@stage("feasibility", per="first backend")
def feasibility(
    job: Job,
    scene: Scene,
    observations: ObservationDesign,
    policies: list[TrainedPolicy],
    prior: ContextPrior,
    admissible: Admissibility,
    design: EvaluationDesign,
    probe: ProbeDesign,
) -> Feasibility:
    """Sweep each axis with the first seed that learnt the task, since one trained for less tolerates nothing."""
    from envassay.probes.built.feasibility import sweep_axes

    smoke = max(policies, key=lambda trained: trained.final_success)
    blueprint = job.blueprint(scene, probe.gamma)
    policy = job.store.get(smoke.policy)
    sweeps = sweep_axes(blueprint, observations, policy, prior.axes, admissible, design.max_penetration, probe.seed)
    return Feasibility(seed=smoke.seed, policy=smoke.policy, sweeps=sweeps)
