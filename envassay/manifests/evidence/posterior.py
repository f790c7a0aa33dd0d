"""What logged rollouts say about the context."""

from typing import Literal

from envassay.manifests.evidence.asset import Origin, Quantity
from envassay.manifests.inputs.axes import Interval
from envassay.manifests.record import Backend, Digest, Record, Stored

POSTERIOR = "posterior"
"""The method of a quantity that was inferred so."""
FOLDER = "posterior"
"""Under out/, with a folder for each result."""
INFORMED = 0.5
WEAKLY_INFORMED = 0.8
"""Widths of the posterior's 90% interval, as shares of the prior's."""


class AxisPosterior(Record):
    name: str
    unit: str
    prior: Interval
    """The recorded range."""
    median: float
    interval: Interval
    """Holds 90%."""
    range: Interval
    """Holds 99%, and is what a revision proposes."""
    width_share: float
    outside: bool
    """The logs put it beyond the recorded range, which then does not bound the figures above."""
    held_out_gap: float
    """Between the estimates from the held-out and from the other episodes, in standard deviations."""

    @property
    def finding(self) -> Literal["outside", "informed", "weakly informed", "uninformed"]:
        if self.outside:
            return "outside"
        if self.width_share < INFORMED:
            return "informed"
        return "weakly informed" if self.width_share < WEAKLY_INFORMED else "uninformed"


class Posterior(Stored):
    logs: tuple[Origin, ...]
    model: Digest
    """Of the scene in which they were replayed."""
    backend: Backend
    channels: tuple[str, ...]
    episodes: int
    held_out: int
    replays: int
    misfit: float
    held_out_misfit: float
    """Each the root mean square gap between log and replay, over what noise and the replays' own spread explain."""
    axes: tuple[AxisPosterior, ...]
    parent: "Posterior | None" = None
    """The accepted posterior that gave this one its prior."""

    @property
    def lineage(self) -> list["Posterior"]:
        """Oldest first."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def id(self) -> str:
        """Begins with a letter, so that YAML never reads it as a number."""
        return f"p{self.stated_digest()[:11]}"

    def revision(self) -> dict[str, Quantity]:
        """Give the new record of each axis that the logs say something about."""
        cited = {"source": f"posterior:{self.id}", "status": "validated", "validated": True, "method": POSTERIOR}
        return {
            axis.name: Quantity(**cited, value=axis.median, range=axis.range, unit=axis.unit)
            for record in self.lineage
            for axis in record.axes
            if axis.finding != "uninformed"
        }
