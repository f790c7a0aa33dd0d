"""Evaluations whose IQM is perfect while the policies are not fit to release. No file of a user's can dictate them."""

from collections.abc import Callable

from envassay.manifests.evidence.learning import EpisodeList
from envassay.probes.built import evaluation as probe
from tests.faults.evidence_faults import BRIEF_TRAINING
from tests.faults.harness import Case
from tests.faults.patches import Patch, around

Rule = Callable[[int, int, EpisodeList], bool]
"""Picks episodes by their seed and number."""


def results(outcome: str, force: float, where: Rule) -> Patch:
    """Give the picked episodes this outcome and share of the force limit. Every other succeeds gently."""

    @around(probe, "run_episode_list")
    def patch(original, blueprint, rewards, policy, seed, listed, *others):
        run = original(blueprint, rewards, policy, seed, listed, *others)
        picked = [where(seed, episode, listed) for episode in range(listed.size)]
        peaks = dict.fromkeys(run.peaks, (0.1,) * listed.size)
        peaks["contact_force"] = tuple(force if each else 0.1 for each in picked)
        outcomes = tuple(outcome if each else "success" for each in picked)
        return run.model_copy(update={"outcomes": outcomes, "peaks": peaks, "breaches": {}})

    return patch


def heaviest_quarter(seed: int, episode: int, listed: EpisodeList) -> bool:
    return listed.variants[episode // listed.episodes_per_variant].cell[0] == 3


def planted(name: str, check: str, patch: Patch) -> Case:
    return Case(name, "evaluation", check, BRIEF_TRAINING, patch=patch, patched=("evaluate",))


RESULT_FAULTS = [
    planted("a quarter of an axis always fails", "worst-axis-part", results("timeout", 0.1, heaviest_quarter)),
    planted("one seed never succeeds", "worst-seed", results("failure", 5, lambda seed, *_: seed == 3)),
    planted("many episodes break a limit", "violations", results("failure", 1.5, lambda _, n, __: n % 16 < 5)),
]
