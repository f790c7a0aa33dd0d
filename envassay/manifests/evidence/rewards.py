"""What the reward audit measures. Returns are discounted at the trainer's γ, weighted, and extended at a time-out."""

from typing import Literal

from pydantic import Field, JsonValue

from envassay.manifests.evidence.simulation import Simulated, Tape
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.terms import RewardTerm
from envassay.manifests.record import Digest, Record, Stored


class Comparison(Record):
    """An episode that does not succeed, beside the oracle's from the same start."""

    episode: int
    oracle_episode: int
    """Both index the record's tape."""
    outcome: str
    returns: dict[str, float]
    oracle_returns: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.returns.values())

    @property
    def oracle_total(self) -> float:
        return sum(self.oracle_returns.values())

    @property
    def margin(self) -> float:
        return self.total - self.oracle_total

    @property
    def is_exploit(self) -> bool:
        """Reaching the oracle's return is enough, to within the rounding of single precision."""
        return not self.margin < -1e-5 * sum(map(abs, self.oracle_returns.values()))

    @property
    def responsible(self) -> str | None:
        """The term that favours this episode most, or else the one that pays it most, if any pays at all."""
        gains = {term: paid - self.oracle_returns[term] for term, paid in self.returns.items()}
        return next((max(by, key=by.__getitem__) for by in (gains, self.returns) if max(by.values()) > 1e-6), None)


class PolicyReturns(Record):
    name: str
    pattern: str
    description: str
    mean: dict[str, float]
    best: Comparison | None
    """The failing episode that comes closest to the oracle's return."""

    @property
    def total(self) -> float:
        return sum(self.mean.values())


class TermAudit(Record):
    name: str
    declared: RewardTerm
    unit: str
    unit_problem: str | None
    claims_potential: bool
    records: tuple[str, ...]
    low: float
    high: float
    """Over every step of every scripted episode."""
    not_finite: int
    for_success: float
    """The part of the oracle's return that the term pays because the episode succeeded."""
    otherwise: float
    path_dependence: float
    """How far the return varies between episodes from one start, over the term's largest payment."""
    paid_for_failing: float
    """What a terminating failure earns beyond the same step without the failure."""
    repeat_gap: float
    """Between two scorings of the same episodes with a reset between them."""
    neighbour_gap: float
    """When other worlds are reset or hold other episodes."""


class CycleGain(Record):
    """What a cycle earns beyond going straight to its best state and resting there."""

    policy: str
    by_term: dict[str, float]
    total: float


class RewardScores(Stored):
    gamma: float
    compared_starts: int
    """Starts that the cheats share with a successful oracle episode."""
    terms: tuple[TermAudit, ...]
    policies: tuple[PolicyReturns, ...]
    cycles: tuple[CycleGain, ...]
    tape: Tape

    @property
    def absolute_return(self) -> float:
        return sum(abs(term.for_success) + abs(term.otherwise) for term in self.terms)

    def policy(self, name: str) -> PolicyReturns:
        return next(policy for policy in self.policies if policy.name == name)


class ExploitSearch(Simulated):
    bases: tuple[str, ...]
    """The scripted policies that were perturbed."""
    rounds: int
    episodes: int
    found_from: str | None
    searched_margin: float | None
    replayed: Comparison | None
    """The best episode, played again."""
    tape: Tape | None


class RewardProposal(Stored):
    """One iteration of a reward, from an engineer or from a proposer."""

    author: Literal["engineer", "proposer"]
    rewards: dict[str, RewardTerm] | None
    """None for the behaviour's defaults, or for a reply that could not be read."""
    code: dict[str, Digest]
    rationale: str
    safety: Digest
    request: JsonValue = None
    """What the proposer was sent."""


class ProposalEvidence(Stored):
    proposal: Digest
    status: Literal["review_required", "failed", "error"]
    error: str | None = None
    """Why a proposer's reply could not be probed."""
    gates: tuple[GateResult, ...] = ()
    records: dict[str, Digest] = Field(default_factory=dict)
    """The probes' records in the store."""
