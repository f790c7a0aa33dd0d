"""Steps the composed environment with zero actions and then with random ones."""

from envassay.manifests.evidence.release import SmokeRun
from envassay.manifests.inputs.design import ObservationDesign, ProbeDesign, RewardDesign, Scene
from envassay.stages.stage import Job, stage

FRAMES = 100
WORLDS = 8


@stage("smoke", per="backend")
def smoke(
    job: Job, scene: Scene, rewards: RewardDesign, observations: ObservationDesign, probe: ProbeDesign
) -> SmokeRun:
    import torch

    blueprint = job.blueprint(scene, probe.gamma)
    env = blueprint.environment(WORLDS, blueprint.rewards(rewards), blueprint.observations(observations))
    env.reset(probe.seed)
    actions = torch.rand(FRAMES, WORLDS, env.action_size, generator=torch.Generator().manual_seed(probe.seed)) * 2 - 1
    transitions = [env.step(action) for action in torch.cat([0 * actions, actions]).to(env.device)]
    ended = sum(int((transition.terminated | transition.truncated).sum()) for transition in transitions)
    return SmokeRun(backend=job.backend, health=env.health(), frames=FRAMES, worlds=WORLDS, episodes_ended=ended)
