"""The oracle beats doing nothing and acting at random, in success and in return."""

from collections.abc import Iterator

from envassay.gates.findings import at_most, expect
from envassay.gates.gate import STOPPED, NotChecked, gate
from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, built_without_reference, external

MAX_RANDOM_SUCCESS = 0.5
"""Above this, random actions succeed more often than not, and a passed evaluation is little evidence of learning."""


@gate("baselines", rank=70, waits=built_without_reference, per_backend=True, on=built)
def baselines(scripted: ScriptedEpisodes, scores: RewardScores, limits: Thresholds) -> Iterator[Finding]:
    oracle = scripted.policy("oracle")
    oracle_return = scores.policy("oracle").total
    oracle_rate = oracle.successes / oracle.episodes
    unreliable = oracle_rate < limits.min_oracle_success
    for name in ("idle", "random"):
        outcome = scripted.policy(name)
        earned = scores.policy(name).total
        rate = outcome.successes / outcome.episodes
        yield expect(
            rate < oracle_rate,
            f"{name}-success",
            f"The {name} policy's success rate, against the oracle's",
            rate,
            oracle_rate,
            problem=f"The {name} policy succeeds as often as the oracle.",
            fix="Mend reachability first." if unreliable else "Make the success test harder to meet by accident.",
            doubtful=unreliable,
        )
        if scores.tracking:
            continue  # the starts' commands differ, so only the reward audit's comparison at each start is fair
        yield expect(
            earned < oracle_return,
            f"{name}-return",
            f"The {name} policy's mean return, against the oracle's",
            earned,
            oracle_return,
            problem=f"The {name} policy earns {earned:.3g}, and the oracle only {oracle_return:.3g}.",
            fix="Mend reachability first." if unreliable else "Raise the success bonus, or see the reward audit.",
            doubtful=unreliable,
        )


@baselines.rule(external)
def _random_actions(survey: Survey) -> Iterator[Finding]:
    tried = survey.evidence.at_random
    if tried is None:
        raise NotChecked(STOPPED)
    yield at_most(
        "random-success",
        f"The success rate of {tried.episodes} episodes of random actions",
        tried.successes / tried.episodes,
        MAX_RANDOM_SUCCESS,
        problem=f"Random actions meet the objective in {tried.successes} of {tried.episodes} episodes.",
        fix="Make the objective harder to meet by accident, or an evaluation will show nothing.",
    )
