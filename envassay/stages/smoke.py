"""Steps the composed environment with zero actions and then with random ones."""

from envassay.manifests.evidence.release import SmokeRun
from envassay.manifests.inputs.design import ObservationDesign, ProbeDesign, RewardDesign, Scene
from envassay.manifests.inputs.external import Identity, SubjectDesign
from envassay.manifests.store.conditions import external
from envassay.stages.outside import running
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


@stage("smoke", on=external)
def smoke_outside(job: Job, design: SubjectDesign, identity: Identity, probe: ProbeDesign) -> SmokeRun:
    from envassay.probes.exploring import wander

    with running(job, design) as subject:
        subject.open()
        plays = (subject.idle(FRAMES), wander(subject, FRAMES, 1, probe.seed))
        ended = sum(episode.ended for actions in plays for episode in subject.play(actions, probe.seed))
    worlds = subject.about.worlds
    return SmokeRun(
        backend="external", health=subject.take_health(), frames=FRAMES, worlds=worlds, episodes_ended=ended
    )
