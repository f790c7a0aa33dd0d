"""`preview`: shows the behaviour that the reward asks for, with no script and no training."""

import math

from envassay.cards.document import Block, Document, Image, Section, Table, Text
from envassay.gates.reconciliation import reconciliation
from envassay.gates.reward_notes import NO_GUIDANCE
from envassay.manifests.evidence.rewards import Preview
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline import graph
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.project import Project
from envassay.pipeline.replays import Recorded, replay_section
from envassay.pipeline.runner import InProcess, Runner

SCOPE = "A preview is no verdict. A planner looks only a moment ahead, and a learner may find more: run `check`."
ENDINGS = {"success": "meets the objective", "failure": "ends in failure", "timeout": "misses the objective"}


class Previewed(Outcome):
    score: float | None = None
    """The objective's, from 0 to 1."""
    outcome: str | None = None
    income: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Each term's discounted return."""


def preview(project: Project) -> Previewed:
    runner = Runner(project, InProcess())
    report = project.out / "reports" / "preview.html"
    with exclusive(project.out):
        report.unlink(missing_ok=True)
        runner.advance(graph.PREVIEW)
        found = project.ledger.find(Preview)
        if found is None:  # the scene could not be built
            return Previewed(status="blocked", gates=[reconciliation.judge(project.ledger, None)])
        notes = _summary(found)
        sections = [_episode_section(project, found), _income_section(found)]
        lead: list[Block] = [Text(note) for note in (*notes, SCOPE)]
        write_atomically(report, Document(f"Preview: {project.ledger.settings.name}", lead, sections).html())
    episode = found.episode
    income = ", ".join(f"{term} {round(paid, 4):.3g}" for term, paid in episode.returns.items())
    return Previewed(
        status="passed",
        gates=[],
        stages=runner.runs.values(),
        report=str(report),
        notes=[*notes, f"Income by term: {income}.", SCOPE],
        score=episode.score,
        outcome=episode.outcome,
        income=episode.returns,
    )


def _summary(found: Preview) -> list[str]:
    episode = found.episode
    total = sum(episode.returns.values())
    notes = [
        f"The best-earning episode that the planner found {ENDINGS[episode.outcome]}, with a score of "
        f"{episode.score:.2f}. It lasts {episode.steps} steps, and earns {total:.3g} at γ = {found.gamma:g}."
    ]
    if not found.whole:
        notes.append("It covers the first part of a longer episode, which is assumed to go on as that part ends.")
    if not found.guided:
        notes.append(NO_GUIDANCE.format("everything that the planner tried earned the same"))
    if not math.isfinite(total):
        notes.append("Some rewards are not finite. `check` names the term.")
    return notes


def _episode_section(project: Project, found: Preview) -> Section:
    if project.ledger.subject == "built":
        return replay_section(project, Recorded(found.tape, 0, None), "The planned episode")
    from envassay.cards.replay import plot_rewards, read_clip

    plot = plot_rewards([read_clip(project.store, found.tape, 0)], found.period)
    return Section("The planned episode", [Image(plot, "png", "What each term pays at each step.")])


def _income_section(found: Preview) -> Section:
    returns = found.episode.returns
    absolute = sum(map(abs, returns.values())) or 1
    rows = [(term, round(paid, 4), f"{abs(paid) / absolute:.0%}") for term, paid in returns.items()]
    note = "A potential-based term returns the same on every path, so it guides the planner without paying it."
    return Section("Each term's income", [Table(("Term", "Discounted return", "Share"), rows), Text(note)])
