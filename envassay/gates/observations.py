"""Every channel carries information, and none of the policy's carries privileged state."""

from collections.abc import Iterator

from envassay.gates.gate import at_most, expect, gate
from envassay.manifests.evidence import Channel, ObservationEvidence, ScriptedEpisodes
from envassay.manifests.verdicts import Finding

ROUNDING = 1e-6


@gate("observations", per_backend=True)
def observations(observed: ObservationEvidence, scripted: ScriptedEpisodes) -> Iterator[Finding]:
    for channel in observed.channels:
        yield channel_finding(channel, observed.states, unexplored=not scripted.policy("oracle").successes)
    for quantity, change in observed.leaks.items():
        yield at_most(
            "privileged-state",
            f"The change of the policy's input when only {quantity} changes",
            change,
            ROUNDING,
            problem=f"The policy can see {quantity}, which a real robot cannot measure.",
            fix="Move the term that reads it to observations.critic.",
        )


def channel_finding(channel: Channel, states: int, unexplored: bool) -> Finding:
    """`unexplored` says that the episodes may not have gone where the channel changes."""
    which = "" if channel.index is None else f"[{channel.index}]"
    name, extent = f"{channel.group} channel {channel.term}{which}".strip(), channel.high - channel.low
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
    )
