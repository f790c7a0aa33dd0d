"""Runs the integrity probe on a built environment, and follows privileged state through the project's own terms."""

from functools import partial

from envassay.manifests.evidence.simulation import IntegrityEvidence
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign
from envassay.mdp.environment import Environment
from envassay.probes.built.leaks import could_leak, probe_leaks
from envassay.probes.exploring import FEWEST, explore
from envassay.probes.integrity.twins import SHORT_SEQUENCE, probe_twins
from envassay.probes.randomness import run_resets
from envassay.subjects.built import BuiltSubject
from envassay.subjects.subject import Effort
from envassay.tasks.blueprint import Blueprint


def built_integrity(
    blueprint: Blueprint, rewards: RewardDesign, observations: ObservationDesign, seed: int
) -> IntegrityEvidence:
    def new_environment(worlds: int) -> Environment:
        return blueprint.environment(worlds, blueprint.rewards(rewards), blueprint.observations(observations))

    # With this many worlds, one batch holds all the episodes that are explored.
    effort = Effort(seed, blueprint.gamma, resets=SHORT_SEQUENCE, steps=0)
    subject = BuiltSubject(blueprint, partial(new_environment, FEWEST), effort)
    explored = explore(subject)
    twins, _ = probe_twins(subject, explored, run_resets(subject, seed, effort.resets))
    leaks = probe_leaks(blueprint, new_environment, seed) if could_leak(subject.environments[0]) else {}
    return IntegrityEvidence(
        backend=blueprint.backend, health=subject.health(), remarks=subject.remarks, leaks=leaks, **dict(twins)
    )
