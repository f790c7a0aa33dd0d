"""Binds the runtime identity: what the environment's clock, units and engine really are."""

from envassay.manifests.evidence.simulation import RuntimeIdentity
from envassay.manifests.inputs.design import ProbeDesign, RuntimeDesign, Scene
from envassay.sim.identity import engine_versions
from envassay.stages.stage import Job, stage


@stage("runtime", per="backend")
def runtime(job: Job, scene: Scene, design: RuntimeDesign, probe: ProbeDesign) -> RuntimeIdentity:
    from envassay.probes.built.runtime import read_back

    env = job.blueprint(scene, probe.gamma).plain().environment(2)
    read_backs = read_back(env, probe.seed)
    return RuntimeIdentity(
        backend=job.backend,
        health=env.health(),
        versions=engine_versions(job.backend),
        device=env.device.type,
        dt=env.sim.model.opt.timestep,
        decimation=env.decimation,
        episode_steps=env.episode_steps,
        worlds=design.worlds,
        seeds=design.seeds,
        read_backs=read_backs,
    )
