"""Records the oracle, the baselines and the cheats as states. No reward is involved, so none can make it stale."""

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import PlannedReference, ScriptedEpisodes
from envassay.manifests.inputs.design import ProbeDesign, RewardDesign, Scene
from envassay.manifests.store.conditions import (
    found_no_reference,
    shaped_by_its_behaviour,
    shaped_by_its_request,
    with_oracle,
    without_oracle,
)
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.stage import Job, stage


@stage("scripted", per="backend", on=with_oracle, rank=30)
def scripted(job: Job, scene: Scene, probe: ProbeDesign) -> ScriptedEpisodes:
    from envassay.probes.built.scripted import run_scripts

    _refuse_endless_hold(scene)
    return run_scripts(job.blueprint(scene, probe.gamma), probe.seed)


@stage("planned-reference", per="backend", on=shaped_by_its_behaviour, rank=25)
def planned_reference(job: Job, scene: Scene, probe: ProbeDesign) -> PlannedReference:
    from envassay.probes.built.planning import Bench
    from envassay.probes.built.reference import plan_reference

    _refuse_endless_hold(scene)
    return plan_reference(Bench(job.blueprint(scene, probe.gamma), None, probe.seed, job.report))


@stage("planned-reference", per="backend", on=shaped_by_its_request, rank=25)
def planned_custom_reference(job: Job, scene: Scene, rewards: RewardDesign, probe: ProbeDesign) -> PlannedReference:
    """A custom task has no shaping of its own, so the request's reward leads the way."""
    from envassay.probes.built.planning import Bench
    from envassay.probes.built.reference import plan_reference

    _refuse_endless_hold(scene)
    return plan_reference(Bench(job.blueprint(scene, probe.gamma), rewards, probe.seed, job.report))


def _found_one(ledger: Ledger, _: Scope) -> bool:
    planned = ledger.every(PlannedReference)
    return len(planned) == len(ledger.backends) and not found_no_reference(ledger)


@stage("planned-episodes", per="backend", when=_found_one, on=without_oracle, rank=30)
def planned_episodes(job: Job, scene: Scene, planned: PlannedReference, probe: ProbeDesign) -> ScriptedEpisodes:
    from envassay.probes.built.scripted import run_scripts

    return run_scripts(job.blueprint(scene, probe.gamma, stand_in=planned.oracle), probe.seed)


def _refuse_endless_hold(scene: Scene) -> None:
    """Refuse a hold that leaves no step in which to reach the goal, since no episode could then succeed."""
    timing = scene.design.timing
    hold = scene.design.success.hold_seconds
    is_endless = hold >= timing.episode_seconds or timing.steps(hold) >= timing.steps(timing.episode_seconds)
    if is_endless and not scene.tracks:
        problem = f"a hold of {hold:g} s leaves no time to reach the goal in an episode of {timing.episode_seconds:g} s"
        fix = "shorten it, or raise runtime.episode_seconds"
        raise InputError("request.yaml", "success.hold_seconds", f"{problem}; {fix}")
