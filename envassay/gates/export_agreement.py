"""An exported package, in its own framework, is the environment that was released. No release holds these gates."""

from collections.abc import Iterator

from envassay.gates.findings import at_least, at_most, equal, expect
from envassay.gates.gate import gate
from envassay.manifests.evidence.export import FrameworkRun, ModelComparison, StepComparison
from envassay.manifests.evidence.learning import PolicyEpisodes
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Oracle
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.ledger import Ledger

ROUNDING = 1e-3
"""Single precision leaves about 1e-6 m in a pose, which a term may scale a hundredfold; this is ten times that."""
MAX_DISAGREEMENT = 0.05
"""Of the steps. Like the gaps, contacts and failures are judged at the 95th percentile."""
MAX_FORCE_ERROR = 0.1

CHANGED = "Undo what custom.py changes. If it changes nothing, do not train on this package; report it."
FINER = "Lower runtime.dt and release again, or try the export with --substeps 2."
MORE = "Check with more --episodes."


@gate("export-model")
def export_model(compared: ModelComparison) -> Iterator[Finding]:
    yield at_least("properties", "The number of properties compared", compared.properties, 1, fix=CHANGED)
    for difference in compared.differences:
        yield expect(False, "model", "", "different", "the same", problem=difference, fix=CHANGED)


@gate("export-terms")
def export_terms(compared: StepComparison) -> Iterator[Finding]:
    for name, error in compared.errors.items():
        yield at_most(name, f"From the same state, the largest relative error in {name}", error, ROUNDING, fix=CHANGED)
    ended = compared.endings.get("success", 0)
    yield at_least("successes", "The number of successes compared", ended, 1, fix=FINER, doubtful=True)
    ended = sum(compared.endings.values()) - ended
    yield at_least("endings", "The number of other endings compared", ended, 1, fix=CHANGED, doubtful=True)


@gate("export-physics")
def export_physics(compared: StepComparison, run: FrameworkRun, limits: Thresholds) -> Iterator[Finding]:
    for name, gap in compared.gaps.items():
        what = f"The gap in {name} after one step (95th percentile)"
        yield at_most("step", what, gap, limits.max_backend_gap, unit="m", fix=FINER)
    for name, share in compared.disagreements.items():
        yield at_most("contact", f"The share of steps that disagree on {name}", share, MAX_DISAGREEMENT, fix=FINER)
    for name, error in compared.force_errors.items():
        yield at_most("force", f"The median relative error in the force of {name}", error, MAX_FORCE_ERROR, fix=FINER)
    for name, error in compared.sensor_errors.items():
        yield at_most("sensor", f"The median relative error in the sensor {name}", error, MAX_FORCE_ERROR, fix=FINER)
    flags = ", ".join(f"{name} ({count})" for name, count in run.health.flags.items()) or "none"
    yield equal("health", "The engine's flags", flags, "none", problem=f"The engine raised: {flags}.", fix=FINER)


@gate("export-success")
def export_success(run: FrameworkRun, oracle: Oracle, ledger: Ledger, limits: Thresholds) -> Iterator[Finding]:
    """Hold each policy to the episodes that it won in the release, so that a weak seed is not blamed on the export."""
    from envassay.stats.binomial import exact_interval

    yield _oracle_success(run, oracle, ledger, limits)
    again = [
        outcome == "success"
        for played in ledger.every(PolicyEpisodes).values()
        for episode, outcome in zip(run.episodes, run.policies[played.seed], strict=True)
        if played.outcomes[episode] == "success"
    ]
    bound = exact_interval(sum(again), len(again))[0]
    few = sum(again) >= limits.min_success_iqm * len(again)
    what = f"The policies repeat {sum(again)} of {len(again)} successes. The lower bound of that share"
    fix = MORE if few else FINER
    yield at_least("policies", what, bound, limits.min_success_iqm, fix=fix, doubtful=few)


def _oracle_success(run: FrameworkRun, oracle: Oracle, ledger: Ledger, limits: Thresholds) -> Finding:
    """Hold a script to every episode, and a trained policy that stands in for one to those that it won."""
    from envassay.stats.binomial import exact_interval

    limit = limits.min_oracle_success
    if oracle.trained is None:
        rate = run.oracle.count("success") / len(run.episodes)
        return at_least("oracle", "The oracle's success rate", rate, limit, fix=FINER)
    own = next(played for played in ledger.every(PolicyEpisodes).values() if played.policy == oracle.trained.policy)
    pairs = zip(run.episodes, run.oracle, strict=True)
    again = [outcome == "success" for episode, outcome in pairs if own.outcomes[episode] == "success"]
    # A policy that meets the limit still loses an episode now and then, so a few episodes may leave it open.
    few = exact_interval(sum(again), len(again))[1] >= limit
    what = f"The policy that is the oracle repeats {sum(again)} of {len(again)} successes. That share"
    return at_least("oracle", what, sum(again) / max(len(again), 1), limit, fix=MORE if few else FINER, doubtful=few)


EXPORT_GATES = (export_model, export_terms, export_physics, export_success)
