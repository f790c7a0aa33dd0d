"""What the reward audit measures. Returns are discounted at the trainer's γ, weighted, and extended at a time-out."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field, JsonValue

from envassay.manifests.evidence.simulation import Simulated, Tape
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.design import PlannedOracle
from envassay.manifests.inputs.terms import RewardTerm
from envassay.manifests.record import Digest, Record, Stored

CLOSE = 0.05
"""Of the reference's absolute return. Planners and scripts differ by this much on a sound reward."""
ROUNDING = 1e-5
"""Of the reference's absolute return, in single precision."""
LEAST_SLOPE = 0.25
"""Going away has to gain this share of what going towards the goal loses, and the other way round."""
Gains = Mapping[int, dict[str, float]]
"""By start and term, how much more the reference earns since it was improved."""


class Comparison(Record):
    """An episode that does not succeed, beside the oracle's from the same start."""

    episode: int
    oracle_episode: int
    """Both index the record's tape."""
    outcome: str
    returns: dict[str, float]
    oracle_returns: dict[str, float]
    open_ended: bool = False
    """Whether both episodes go on to the time limit, so that a miss can be narrow and earn almost the same."""
    near_miss: bool = False
    """Whether it misses a tracking objective by no more than a planner's or a learner's own noise may explain."""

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
    def absolute_return(self) -> float:
        return sum(map(abs, self.oracle_returns.values()))

    @property
    def is_exploit(self) -> bool:
        """Reaching the oracle's return is enough, to within the rounding of single precision."""
        return not self.margin < -ROUNDING * self.absolute_return

    @property
    def is_tie(self) -> bool:
        """Say whether every term pays both the same. A search also meets totals that are equal only by chance."""
        terms = self.returns.keys() | self.oracle_returns.keys()
        gaps = [abs(self.returns.get(term, 0) - self.oracle_returns.get(term, 0)) for term in sorted(terms)]
        return sum(gaps) <= ROUNDING * self.absolute_return

    @property
    def is_close_call(self) -> bool:
        """A tie is none, since it shows that the reward does not tell the two episodes apart."""
        if self.near_miss:
            return self.is_exploit
        return self.open_ended and self.is_exploit and not self.is_tie and self.margin < CLOSE * self.absolute_return

    def margins(self, terms: Sequence[str]) -> list[float]:
        return [self.returns[term] - self.oracle_returns[term] for term in terms]

    def against(self, gain: dict[str, float]) -> "Comparison":
        """Compare it with a reference that earns this much more by each term."""
        raised = {term: paid + gain.get(term, 0) for term, paid in self.oracle_returns.items()}
        return self.model_copy(update={"oracle_returns": raised})

    @property
    def responsible(self) -> str | None:
        """The term that favours this episode most, or else the one that pays it most, if any pays at all."""
        gains = {term: paid - self.oracle_returns[term] for term, paid in self.returns.items()}
        return next((max(by, key=by.__getitem__) for by in (gains, self.returns) if max(by.values()) > 1e-6), None)


class Guidance(Record):
    """What each term pays from one start for the reference's first steps, for none, and for the opposite ones."""

    steps: int
    towards: dict[str, float]
    idle: dict[str, float]
    away: dict[str, float]

    @property
    def slope(self) -> float:
        """Give what the reference's steps earn beyond doing nothing."""
        return sum(self.towards.values()) - sum(self.idle.values())

    @property
    def leads_away(self) -> bool:
        """A cost of moving lowers both directions alike, and so does not count."""
        gains = (-self.slope, sum(self.away.values()) - sum(self.idle.values()))
        return min(gains) > max(LEAST_SLOPE * max(gains), 1e-6)

    @property
    def responsible(self) -> str:
        return max(self.away, key=lambda term: self.away[term] - self.towards.get(term, 0))


class PlannedEpisode(Record):
    aim: Literal["reward", "term", "objective", "contrary"]
    """The whole reward, one term, the reward within the objective, or first the reward's opposite."""
    term: str | None
    start: int
    """The seed of an external environment, or the number of a scripted start."""
    lead_in: int
    """The steps for which the reference acted first."""
    steps: int
    outcome: str
    score: float
    returns: dict[str, float]
    beside_reference: Comparison | None = None
    """For an episode of a built environment that misses the objective where the reference meets it."""

    def closest(self, gains: Gains) -> Comparison | None:
        """Compare it with the reference as that was improved at its start."""
        return self.beside_reference.against(gains.get(self.start, {})) if self.beside_reference else None


def misleading_term(guidance: Sequence[Guidance], planned: Sequence[PlannedEpisode]) -> str | None:
    """Name the term that leads away from the goal at every start, unless a planner on the reward got there anyway."""
    followed = [episode for episode in planned if episode.aim == "reward" and not episode.lead_in]
    if not (guidance and followed) or any(episode.outcome == "success" for episode in followed):
        return None
    return guidance[0].responsible if all(measured.leads_away for measured in guidance) else None


class PolicyReturns(Record):
    name: str
    pattern: str
    description: str
    mean: dict[str, float]
    best: Comparison | None
    """The failing episode that comes closest to the oracle's return."""
    other_exploits: tuple[Comparison, ...] = ()
    """The worst from each other start, which a better reference at the first does not answer."""

    @property
    def total(self) -> float:
        return sum(self.mean.values())

    @property
    def comparisons(self) -> list[Comparison]:
        return [self.best, *self.other_exploits] if self.best else []

    def closest(self, gains: Gains) -> Comparison | None:
        """Give the episode that comes closest to the reference, as that was improved at each start."""
        compared = [each.against(gains.get(each.oracle_episode, {})) for each in self.comparisons]
        return max(compared, key=lambda each: each.margin, default=None)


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


REWOUND = "oracle's rewound"
"""It names a cycle that no policy played: a few of the oracle's poses, shown backwards and forwards."""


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
    rivals: tuple[tuple[float, ...], ...] = ()
    """By term, the margins of the failing episodes that other weights could make the best. Repair needs them."""
    open_ended: bool = False
    """Whether an episode goes on after its success."""
    tracking: bool = False
    """Whether the objective is a mean score, which may need motion that never ends."""

    @property
    def absolute_return(self) -> float:
        return sum(abs(term.for_success) + abs(term.otherwise) for term in self.terms)

    def policy(self, name: str) -> PolicyReturns:
        return next(policy for policy in self.policies if policy.name == name)


class RewardPlans(Simulated):
    """The episodes that the planner found. The tape holds each, and after all of them the reference's beside each."""

    episodes: tuple[PlannedEpisode, ...]
    lowest: dict[str, float]
    highest: dict[str, float]
    """What each term paid on any planned step."""
    guidance: tuple[Guidance, ...]
    tape: Tape
    gains: dict[int, dict[str, float]] = Field(default_factory=dict)
    """By start and term, how much more than the reference an episode earns that meets a tracking objective too."""
    reference: PlannedOracle | None = None
    """The planned reference with those episodes in place of its own."""

    @property
    def misleading_term(self) -> str | None:
        return misleading_term(self.guidance, self.episodes)


class ExploitSearch(Simulated):
    bases: tuple[str, ...]
    """The scripted policies that were perturbed."""
    rounds: int
    episodes: int
    found_from: str | None
    searched_margin: float | None
    replayed: Comparison | None
    """The best episode, played again if it is an exploit. It is compared with the reference as that was improved."""
    tape: Tape | None
    gains: dict[int, dict[str, float]] = Field(default_factory=dict)
    """By start and term, how much more the reference earns since it was improved."""


class RewardRepair(Stored):
    """The nearest weights under which the reference beats every recorded episode that fails."""

    weights: dict[str, float] | None
    """Only those that change. It is None if no weights will do."""
    culprit: str | None
    """The term that stands in the way."""


class Preview(Simulated):
    """The best-earning episode that the planner found on the whole reward."""

    episode: PlannedEpisode
    gamma: float
    period: float | None
    guided: bool
    whole: bool
    """False if it covers only the first part of a longer episode."""
    tape: Tape


class RewardProposal(Stored):
    """One iteration of a reward, from an engineer, from a proposer or from the repair of its weights."""

    author: Literal["engineer", "proposer", "repair"]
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
