"""Finds recorded episodes, and keeps their drawings so that an unchanged report costs nothing."""

from dataclasses import dataclass

from envassay.cards.document import Block, Image, Section, Text
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.learning import PolicyEpisodes
from envassay.manifests.evidence.rewards import Comparison, ExploitSearch, RewardPlans, RewardScores
from envassay.manifests.evidence.simulation import Tape
from envassay.manifests.inputs.design import Scene
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.catalogue import TAPED
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.project import Project

NO_OPENGL = "There is no animation, because OpenGL is not available on this machine. The plots need none."


@dataclass(frozen=True)
class Recorded:
    tape: Tape
    episode: int
    oracle_episode: int | None
    """The oracle's from the same start."""

    @property
    def policy(self) -> str:
        return self.tape.policies[self.episode]

    @property
    def number(self) -> int:
        return self.episode - self.tape.policies.index(self.policy)


def worst_exploit(ledger: Ledger) -> Recorded | None:
    """Name the worst exploit. What a learner found comes first, and then what is the easiest to read."""
    found: list[list[tuple[Comparison, Tape]]] = [[], [], [], []]
    learnt, scripted, planned, searched = found
    learnt += [(r.closest_miss, r.tape) for r in ledger.every(PolicyEpisodes).values() if r.closest_miss and r.tape]
    for backend in ledger.backends:
        search = ledger.find(ExploitSearch, backend)
        gains = search.gains if search else {}
        if scores := ledger.find(RewardScores, backend):
            scripted += [(best, scores.tape) for policy in scores.policies if (best := policy.closest(gains))]
        if plans := ledger.find(RewardPlans, backend):
            planned += [(best, plans.tape) for episode in plans.episodes if (best := episode.closest(gains))]
        if search and search.replayed and search.tape:
            searched.append((search.replayed, search.tape))
    for candidates in found:
        if exploits := [(comparison, tape) for comparison, tape in candidates if comparison.is_exploit]:
            worst, tape = max(exploits, key=lambda pair: pair[0].margin)
            return Recorded(tape, worst.episode, worst.oracle_episode)
    return None


def tapes(ledger: Ledger) -> dict[str, Tape]:
    """Give the recorded episodes of the first backend, by policy."""
    records = [ledger.find(kind, ledger.backends[0]) for kind in (RewardScores, RewardPlans, ExploitSearch)]
    found: dict[str, Tape] = {}
    for record in (*records, *ledger.every(PolicyEpisodes).values()):
        if isinstance(record, TAPED) and record.tape:
            found |= {policy: record.tape for policy in record.tape.policies if policy not in found}
    return found


def find_episode(ledger: Ledger, policy: str | None, number: int | None) -> Recorded:
    """Choose the worst exploit, or of a named policy its first episode that does not succeed."""
    if policy is None and number is None and (exploit := worst_exploit(ledger)):
        return exploit
    policy = policy or "oracle"
    recorded = tapes(ledger)
    if policy not in recorded:
        known = f"choose from {', '.join(recorded)}" if recorded else "run `envassay check` first"
        raise InputError("replay", None, f"no episode of {policy!r} is recorded for the project as it is now; {known}")
    tape = recorded[policy]
    episodes = [index for index, name in enumerate(tape.policies) if name == policy]
    if number is None:
        number = next((n for n, index in enumerate(episodes) if tape.outcomes[index] != "success"), 0)
    if not 0 <= number < len(episodes):
        raise InputError("--episode", None, f"{policy} has the episodes 0 to {len(episodes) - 1}")
    return Recorded(tape, episodes[number], _oracle_episode(ledger, tape, policy, number))


def _oracle_episode(ledger: Ledger, tape: Tape, policy: str, number: int) -> int | None:
    """Find the oracle's episode from the same start. A trained policy has one only for its closest miss."""
    for run in ledger.every(PolicyEpisodes).values():
        if run.tape == tape:
            miss = run.closest_miss
            return miss.oracle_episode if miss and miss.episode == number else None
    return tape.policies.index("oracle") + number if policy != "oracle" else None


def replay_section(project: Project, recorded: Recorded, title: str) -> Section:
    episodes = [episode for episode in (recorded.episode, recorded.oracle_episode) if episode is not None]
    stem = project.out / "replays" / "drawings" / sha256(canonical_json([recorded.tape.content_digest(), episodes]))
    plot = stem.with_suffix(".png")
    gif = stem.with_suffix(".gif")
    if not (plot.exists() and gif.exists()):
        from envassay.cards.replay import animate, plot_rewards, read_clip

        scene = project.ledger.require(Scene)
        clips = [read_clip(project.store, recorded.tape, episode) for episode in episodes]
        write_atomically(plot, plot_rewards(clips, scene.design.timing.period))
        if drawn := animate(project.store, scene, clips):
            write_atomically(gif, drawn)
    beside = ", beside the oracle's from the same start" if len(episodes) > 1 else ""
    caption = f"Episode {recorded.number} of {recorded.policy}{beside}. The shapes are those that collide."
    blocks: list[Block] = [Image(gif.read_bytes(), "gif", caption) if gif.exists() else Text(NO_OPENGL)]
    return Section(title, [*blocks, Image(plot.read_bytes(), "png", "What each term pays at each step.")])
