"""Binds the runtime identity: what the environment's clock, units and engine really are."""

from functools import partial

from envassay.manifests.evidence.simulation import RuntimeIdentity
from envassay.manifests.inputs.design import ProbeDesign, RuntimeDesign, Scene
from envassay.sim.identity import engine_versions
from envassay.stages.stage import Job, stage

CLOCK_STEPS = 3


@stage("runtime", per="backend")
def runtime(job: Job, scene: Scene, design: RuntimeDesign, probe: ProbeDesign) -> RuntimeIdentity:
    from envassay.probes.built.runtime import read_back
    from envassay.probes.clock import probe_clock
    from envassay.subjects.built import BuiltSubject
    from envassay.subjects.subject import Effort

    blueprint = job.blueprint(scene, probe.gamma).plain()
    subject = BuiltSubject(blueprint, partial(blueprint.environment, 2), Effort(probe.seed, probe.gamma))
    (env,) = subject.environments
    idle = subject.play(subject.idle(CLOCK_STEPS), probe.seed, read=["state"], automatic_resets=False)
    read_backs = [*(probe_clock(subject, idle) or ()), *read_back(env, probe.seed)]
    return RuntimeIdentity(
        backend=job.backend,
        health=env.health(),
        remarks=subject.remarks,
        versions=engine_versions(job.backend),
        device=env.device.type,
        dt=env.sim.model.opt.timestep,
        decimation=env.decimation,
        episode_steps=env.episode_steps,
        worlds=design.worlds,
        seeds=design.seeds,
        read_backs=read_backs,
    )
