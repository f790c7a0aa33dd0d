"""Every channel carries information, and none of the policy's carries privileged state."""

from collections.abc import Iterator

from envassay.gates.findings import at_most, expect
from envassay.gates.gate import STOPPED, GateSet, NotChecked, gate
from envassay.manifests.evidence.simulation import Channel, IntegrityEvidence, ObservationEvidence, ScriptedEpisodes
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.store.conditions import built, built_without_reference, external

ROUNDING = 1e-6


@gate(
    "observations",
    rank=150,
    waits=built_without_reference,
    per_backend=True,
    on=built,
    asks="whether the policy sees state that a real robot cannot measure",
)
def observations(
    observed: ObservationEvidence, scripted: ScriptedEpisodes, twins: IntegrityEvidence | None, gate_set: GateSet
) -> Iterator[Finding]:
    for channel in observed.channels:
        yield channel_finding(channel, observed.states, unexplored=not scripted.policy("oracle").successes)
    if gate_set >= 2 and observed.own_code:
        yield from _traced_leaks(twins)
    for quantity, change in observed.leaks.items():
        yield at_most(
            "privileged-state",
            f"The change of the policy's input when only {quantity} changes",
            change,
            ROUNDING,
            problem=f"The policy can see {quantity}, which a real robot cannot measure.",
            fix="Move the term that reads it to observations.critic.",
        )


@observations.rule(external)
def _channels(survey: Survey) -> Iterator[Finding]:
    ranges = survey.evidence.ranges
    if ranges is None:
        raise NotChecked(STOPPED)
    for channel, unexplored in zip(ranges.channels, ranges.unexplored, strict=True):
        yield channel_finding(channel, ranges.states, unexplored)


def _traced_leaks(twins: IntegrityEvidence | None) -> Iterator[Finding]:
    """Name each term that privileged state reaches, whichever term first read it."""
    if twins is None or not twins.leaks:
        raise NotChecked("The twin runs did not follow privileged state through the project's own terms.")
    for quantity, changes in twins.leaks.items():
        for field, change in changes.items():
            yield at_most(
                "privileged-state",
                f"The change of {field} when only {quantity} changes, as a share of its size",
                change,
                ROUNDING,
                problem=f"{field} follows {quantity}, which a real robot cannot measure: it changes by {change:.3g} "
                "of its size when the physics stays the same and terms are told another value.",
                fix=f"Compute it only from what the robot senses. If it does not read {quantity} itself, look for a "
                "global, a class attribute, the command or `progress` that carries it from a term which does.",
            )


def channel_finding(channel: Channel, states: int, unexplored: bool) -> Finding:
    """`unexplored` says that the episodes may not have gone where the channel changes."""
    which = "" if channel.index is None else f"[{channel.index}]"
    name = f"{channel.group} channel {channel.term}{which}".strip()
    extent = channel.high - channel.low
    least = ROUNDING * max(abs(channel.low), abs(channel.high), 1e-3)
    return expect(
        least < extent < float("inf"),
        "constant-channel",
        f"The range of {name}",
        extent,
        least,
        problem=f"Without noise, {name} goes from {channel.low:.4g} to {channel.high:.4g} over {states:,} states.",
        fix="Mend the term so that it is finite and varies, or remove it.",
        doubtful=extent <= least and unexplored,
        about=[f"{channel.term or channel.group}{which}"] if extent <= least else [],
    )
