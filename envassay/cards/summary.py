"""The first screen of a card: the task, the result, the safety bound, and what the reader has to take on trust."""

from collections.abc import Iterator

from envassay.cards.blocks import Block, Caution, KeyFigure, Note, Summary, joined, to_section
from envassay.cards.replay import Read, ending, poster_of
from envassay.cards.scope import commanded, shown_floor, unmeasured
from envassay.cards.weak_spots import worst_spots
from envassay.gates.gate_set import judge_all, unassessed
from envassay.gates.policy_results import Part, parts
from envassay.manifests.evidence.films import Footage
from envassay.manifests.evidence.learning import EpisodeList, Evaluation, Rate
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.packages import evidence_of

SIMULATION_ONLY = "This is evidence from simulation. It says how the environment behaves, not how a real robot will."
DOINGS = {
    "pick": "picks up {}",
    "place": "carries {} to a commanded place",
    "stack": "stacks {} on another object",
    "push": "pushes {} to a commanded place",
    "open": "opens {}",
    "close": "closes {}",
    "inspect": "points its camera at {} from commanded viewpoints",
    "navigate": "drives to a commanded place, around {}",
    "spin": "turns {} in its hand",
    "walk": "walks at a commanded velocity",
}
PROFILES = {
    "external-physics": "envassay did not build this environment, but could read its simulator.",
    "external-opaque": "envassay did not build this environment, and could not read its simulator. "
    "Nothing here shows that its physics is sound.",
}
SHOWN_THRESHOLDS = 3


def summary_blocks(ledger: Ledger, read: Read) -> list[Block]:
    footage = ledger.find(Footage)
    film = (footage.success or next(iter(footage.failures), None)) if footage else None
    picture = poster_of(film, read, f"{film.clips[0].title} {ending(film.clips[0], film.period)}.") if film else None
    file = "success.jpg" if footage and footage.success else "failure-1.jpg"
    task, success = _built_task(ledger) if ledger.subject == "built" else _external_task(ledger)
    cautions = [_assumed(ledger), _loosened(ledger), _not_assessed(ledger)]
    return [
        Summary(picture, f"../figures/{file}", task, success, list(_figures(ledger)), cautions),
        Note(SIMULATION_ONLY),
    ]


def _built_task(ledger: Ledger) -> tuple[str, str]:
    scene = ledger.require(Scene)
    task = ledger.request.task
    assets = [asset.asset_id for asset in evidence_of(ledger)]
    doing = DOINGS[task].format(f"the {assets[0]}" if assets else "") if task in DOINGS else f"does the task {task}"
    return f"The robot {scene.embodiment.name} {doing}.", f"{scene.plan.success} {commanded(ledger)}".strip()


def _external_task(ledger: Ledger) -> tuple[str, str]:
    request = ledger.require(ExternalRequest)
    return f"Policies do the task of the environment {request.environment.target}.", str(request.objective)


def _figures(ledger: Ledger) -> Iterator[KeyFigure]:
    figures = ledger.require(Evaluation)
    listed = ledger.require(EpisodeList)
    evaluation = to_section("Evaluation")
    floor = shown_floor(ledger)

    def rate_figure(label: str, rate: Rate, detail: str) -> KeyFigure:
        tone = "" if rate.value >= floor else "inconclusive"
        return KeyFigure(label, f"{rate.successes} of {rate.episodes}", f"{rate.value:.1%}. {detail}", evaluation, tone)

    interval = "{:.1%} to {:.1%}".format(*(figures.interval_over_seeds or figures.overall.interval))
    yield rate_figure("Episodes that succeed", figures.overall, f"With 95% confidence, the rate is {interval}.")
    yield _safety_bound(figures)
    worst = {kind: members[0] for kind, members in parts(listed, figures).items()}
    seeds = f"Seed {figures.worst_seed} did worst of {len(listed.seeds)} separate training runs."
    yield rate_figure("Worst seed", worst["seed"].rate, seeds)
    if "variant" in worst:
        detail = _variant_in_words(listed, worst["variant"])
        spot = min(worst_spots(ledger).values(), key=lambda spot: spot.successes, default=None)
        if spot and spot.successes < floor * spot.episodes:
            detail += f" Where a search found the worst, {spot.successes} of {spot.episodes} succeed."
        yield rate_figure("Worst variant", worst["variant"].rate, detail)
    elif "axis-part" in worst:
        yield rate_figure("Worst conditions", worst["axis-part"].rate, f"With {worst['axis-part'].name}.")


def _variant_in_words(listed: EpisodeList, part: Part) -> str:
    variant = next(variant for variant in listed.variants if part.name == f"variant {variant.id}")
    quarters = ("lowest", "low", "high", "highest")
    varied = [
        f"{quarters[quarter]} {axis.replace('_', ' ')}"
        for (axis, (low, high)), quarter in zip(variant.ranges.items(), variant.cell, strict=True)
        if low < high
    ]
    return f"Held out from training: {joined(varied)}."


def _safety_bound(figures: Evaluation) -> KeyFigure:
    label = "Episodes that break a safety limit"
    found = figures.any_violation
    if not (found and figures.safety):
        return KeyFigure(label, "Not measured", "No safety limit is declared.", to_section("Safety"), "inconclusive")
    detail = f"With 95% confidence. In the evaluation, {found.violations} of {found.episodes} did."
    tone = "inconclusive" if found.violations else ""
    return KeyFigure(label, f"At most {found.upper_bound:.2%}", detail, to_section("Safety"), tone)


def _assumed(ledger: Ledger) -> Caution:
    if ledger.subject == "external":
        declared = [finding.check for result in judge_all(ledger, "run") for finding in result.intended]
        text = (
            f"The team declares these findings intended: {joined(declared)}."
            if declared
            else "No finding is set aside."
        )
        return Caution("Assumed", text, to_section("Declared as intended"), "inconclusive" if declared else "")
    sentences = unmeasured(ledger)
    text = " ".join(sentences) or "No record that the task needs is an example or an assumption."
    return Caution("Assumed", text, to_section("Known sim-to-real gaps"), "inconclusive" if sentences else "")


def _loosened(ledger: Ledger) -> Caution:
    link = to_section("Loosened thresholds")
    loosened = ledger.settings.thresholds.loosened()
    if not loosened:
        return Caution("Loosened", "Nothing. Every threshold is the default or stricter.", link)
    named = [f"{name} is {value:g} in place of {default:g}" for name, (value, default) in loosened.items()]
    more = [f"{len(named) - SHOWN_THRESHOLDS} more are loosened"] if len(named) > SHOWN_THRESHOLDS else []
    return Caution("Loosened", f"{joined([*named[:SHOWN_THRESHOLDS], *more])}.", link, "inconclusive")


def _not_assessed(ledger: Ledger) -> Caution:
    if ledger.subject == "built":
        text = "Anything on a real robot, real perception, and several conditions out of range at once."
        return Caution("Not assessed", text, to_section("Not checked"))
    text = f"Profile {ledger.profile}: {PROFILES[ledger.profile]} {len(unassessed(ledger))} questions stay open."
    return Caution("Not assessed", text, to_section("Not assessed"), "inconclusive")
