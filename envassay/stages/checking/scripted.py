"""Records the oracle, the baselines and the cheats as states. No reward is involved, so none can make it stale."""

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.inputs.design import ProbeDesign, Scene, TaskDesign
from envassay.stages.stage import Job, stage


@stage("scripted", per="backend", rank=30)
def scripted(job: Job, scene: Scene, probe: ProbeDesign) -> ScriptedEpisodes:
    from envassay.probes.built.scripted import run_scripts

    _refuse_endless_hold(scene.design)
    return run_scripts(job.blueprint(scene, probe.gamma), probe.seed)


def _refuse_endless_hold(design: TaskDesign) -> None:
    """Refuse a hold that leaves no step in which to reach the goal, since no episode could then succeed."""
    timing = design.timing
    hold = design.success.hold_seconds
    if hold >= timing.episode_seconds or timing.steps(hold) >= timing.steps(timing.episode_seconds):
        problem = f"a hold of {hold:g} s leaves no time to reach the goal in an episode of {timing.episode_seconds:g} s"
        fix = "shorten it, or raise runtime.episode_seconds"
        raise InputError("request.yaml", "success.hold_seconds", f"{problem}; {fix}")
