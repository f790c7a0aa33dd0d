"""The sections on how the trained policies did: the rates, the learning curves and the episodes themselves."""

from collections.abc import Iterator

from envassay.cards.blocks import Block, Bullets, Cell, Folded, Gallery, Heading, Note, Table, Text, joined
from envassay.cards.document import Section
from envassay.cards.plots import Chart, RateRow, Rates, Series
from envassay.cards.replay import Read, ending, poster_of, replay_of
from envassay.cards.scope import unmeasured_axes
from envassay.cards.weak_spots import weak_spot_blocks
from envassay.gates.policy_results import parts
from envassay.manifests.evidence.films import Footage
from envassay.manifests.evidence.learning import EpisodeList, Evaluation, PolicyEpisodes, Rate, TrainedPolicy
from envassay.manifests.inputs.axes import KINDS
from envassay.manifests.store.ledger import Ledger

LISTED_FAILURES = 100
OUTCOMES = {
    "success": "succeeded",
    "timeout": "ran to the end without success",
    "failure": "ended in failure",
    "penetration": "passed through something",
}


def evaluation_section(ledger: Ledger) -> Section:
    figures = ledger.require(Evaluation)
    listed = ledger.require(EpisodeList)
    floor = ledger.settings.thresholds.min_success_iqm
    unmeasured = unmeasured_axes(ledger) if ledger.subject == "built" else {}
    caption = (
        f"Each dot is a success rate, on its exact 95% interval, which treats episodes as independent. The dashed line "
        f"is the floor of {floor:.0%}."
    )
    blocks: list[Block] = [
        *_headline(listed, figures),
        Text(_method(listed, figures)),
        Rates(caption, dict(_panels(listed, figures, unmeasured)), floor),
        Folded("The same figures as tables", list(_tables(ledger))),
        Note(_iqm(listed, figures)),
        *_learning_curves(ledger),
    ]
    if spots := weak_spot_blocks(ledger):
        blocks += [Heading("The worst conditions that a search found"), *spots]
    return Section("Evaluation", blocks, ["Evaluation", "EpisodeList"])


def _headline(listed: EpisodeList, figures: Evaluation) -> list[Block]:
    overall = figures.overall
    success = f"{overall.successes} of {overall.episodes} episodes succeed ({overall.value:.1%})."
    if figures.interval_over_seeds:
        success += " The 95% interval over seeds is {:.1%} to {:.1%}.".format(*figures.interval_over_seeds)
    among = {"seed": "seeds", "variant": "variants", "axis-part": "axes' quarters"}
    lines = [f"Of the {among[kind]}, the worst is {members[0]}." for kind, members in parts(listed, figures).items()]
    if (found := figures.any_violation) and figures.safety:
        lines.append(f"{found}. The rate is at most {found.upper_bound:.2%}, with 95% confidence.")
    return [Text(success), Bullets(lines)]


def _method(listed: EpisodeList, figures: Evaluation) -> str:
    episodes = f"{listed.size} in all, from starts that envassay never trains on."
    if listed.has_variants:
        episodes = (
            f"{listed.episodes_per_variant} on each of {len(listed.variants)} variants. A variant combines one quarter "
            "of the range of each main axis, in a way that training never drew."
        )
    outcomes = joined(
        [f"{figures.outcomes[name]} {said}" for name, said in OUTCOMES.items() if figures.outcomes.get(name)]
    )
    return (
        f"A seed is one training run, with its own random numbers. The policy of each of {len(listed.seeds)} seeds "
        f"played the same episodes, {episodes} In all, {outcomes}."
    )


def _iqm(listed: EpisodeList, figures: Evaluation) -> str:
    over = "success rates by seed and variant" if listed.has_variants else "mean scores by seed and block of episodes"
    return (
        f"Success IQM {figures.iqm:.3f}, with a stratified bootstrap interval of {figures.interval[0]:.3f} to "
        f"{figures.interval[1]:.3f}. The IQM is the mean of the middle half of the {over}. It leaves out the worst "
        "quarter of them, so it can hide a seed or a region that always fails."
    )


def _panels(
    listed: EpisodeList, figures: Evaluation, unmeasured: dict[str, str]
) -> Iterator[tuple[str, list[RateRow]]]:
    def row(label: str, rate: Rate) -> RateRow:
        return RateRow(label, rate.successes, rate.episodes, rate.interval)

    yield "By seed", [row(f"seed {seed}", rate) for seed, rate in figures.by_seed.items()]
    ranges = listed.quarters()
    units = {axis.name: axis.unit for axis in listed.measured_axes} or {name: kind.unit for name, kind in KINDS.items()}
    for axis, quarters in figures.by_axis.items():
        title = f"By {axis.replace('_', ' ')} ({units.get(axis, '')})".removesuffix(" (1)").removesuffix(" ()")
        if axis in unmeasured:
            title += f", {unmeasured[axis]}"
        yield title, [row("{:.3g} to {:.3g}".format(*ranges[axis, each]), rate) for each, rate in quarters.items()]


def _tables(ledger: Ledger) -> Iterator[Table]:
    figures = ledger.require(Evaluation)
    listed = ledger.require(EpisodeList)
    header = ("Successes", "Rate", "95% interval")
    steps = {policy.seed: f"{policy.steps:,}" for policy in ledger.every(TrainedPolicy).values()}
    by_seed = [(seed, steps[seed], *_cells(rate)) for seed, rate in figures.by_seed.items()]
    yield Table(("Seed", "Training steps", *header), by_seed)
    ranges = listed.quarters()
    by_axis = [
        (axis, "{:.4g} to {:.4g}".format(*ranges[axis, quarter]), *_cells(rate))
        for axis, quarters in figures.by_axis.items()
        for quarter, rate in quarters.items()
    ]
    if by_axis:
        yield Table(("Axis", "Range", *header), by_axis)
    if listed.has_variants:
        yield Table(("Variant", *header), [(name, *_cells(rate)) for name, rate in figures.by_variant.items()])


def _cells(rate: Rate) -> tuple[str, str, str]:
    return f"{rate.successes} of {rate.episodes}", f"{rate.value:.1%}", "{:.1%} to {:.1%}".format(*rate.interval)


def _learning_curves(ledger: Ledger) -> list[Block]:
    policies = [policy for policy in ledger.every(TrainedPolicy).values() if policy.curve]
    if not policies:
        return []
    curves = [
        Series(f"seed {policy.seed}", [(point.steps, point.success) for point in policy.curve], colour)
        for colour, policy in enumerate(policies)
    ]
    where = ", from the home pose" if ledger.subject == "built" else ""
    chart = Chart(f"The share of recent training episodes that succeed{where}.", curves, "steps of training", "share")
    return [Heading("How each seed learnt"), chart]


def success_section(ledger: Ledger, read: Read) -> Section:
    footage = ledger.find(Footage)
    film = footage and footage.success
    caption = "The first episode of the evaluation that succeeds."
    return Section("A policy at work", [replay_of(film, read, caption)] if film else [])


def failures_section(ledger: Ledger, read: Read) -> Section:
    rows = list(_failed_episodes(ledger))
    if not rows:
        return Section("Failed episodes", [Text("None. Every episode of the evaluation succeeds within its limits.")])
    footage = ledger.find(Footage)
    films = {
        f"{film.clips[0].title} {ending(film.clips[0], film.period)}": film
        for film in (footage.failures if footage else ())
    }
    count = f"{len(rows)} of the evaluation's episodes failed or broke a limit."
    blocks: list[Block] = [Text(f"{count} These show how." if films else count)]
    if pictures := [picture for name, film in films.items() if (picture := poster_of(film, read, f"{name}."))]:
        blocks.append(Gallery(pictures))
    blocks += [Folded(f"Play: {name}", [replay_of(film, read)], is_printed=False) for name, film in films.items()]
    label = "Every failed episode" if len(rows) <= LISTED_FAILURES else f"The first {LISTED_FAILURES} failed episodes"
    blocks.append(Table(("Seed", "Episode", "Variant", "What happened"), rows[:LISTED_FAILURES], folded=label))
    return Section("Failed episodes", blocks)


def _failed_episodes(ledger: Ledger) -> Iterator[tuple[Cell, ...]]:
    listed = ledger.require(EpisodeList)
    for run in ledger.every(PolicyEpisodes).values():
        for number, outcome in enumerate(run.outcomes):
            broken = [name for name, peaks in run.peaks.items() if peaks[number] > 1]
            broken += [name for name, episodes in run.breaches.items() if number in episodes]
            if outcome != "success" or broken:
                variant = listed.variants[number // listed.episodes_per_variant].id
                yield run.seed, number, variant, joined([OUTCOMES[outcome], *(f"broke {name}" for name in broken)])
