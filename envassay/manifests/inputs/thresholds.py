"""The limits that a request may change. docs/gates.md gives the reason for each default."""

from typing import Annotated

from pydantic import Field

from envassay.manifests.record import Fraction, Positive, Record


class Thresholds(Record):
    """A name that starts with `min_` is a floor, and one that starts with `max_` a ceiling."""

    min_oracle_success: Fraction = 0.95
    min_success_iqm: Fraction = 0.8
    """The floor on success: for the IQM and the overall rate, and for each seed, variant and quarter of an axis."""
    max_violation_rate: Fraction = 0.05
    """On the upper bound of the share of evaluation episodes that break any safety limit."""
    min_proxy_retention: Fraction = 0.5
    """Success on the variants of a proxy, as a share of that on the held-out variants."""
    min_seeds: Annotated[int, Field(ge=1)] = 5
    max_penetration: Positive = 0.002
    max_shell_distance: Positive = 0.003
    """On the 95th percentile."""
    max_term_share: Fraction = 0.8
    max_cycle_gain: Positive = 0.01
    """As a share of the oracle's absolute return."""
    max_settled_speed: Positive = 0.01
    max_settle_drift: Positive = 0.005
    max_repeat_error: Positive = 0.001
    max_backend_gap: Positive = 0.001
    """On the 95th percentile of the position difference after one control step."""
    min_density: Positive = 1.2
    max_density: Positive = 22_600.0
    """Both are on an object's mass over the volume of its convex hull, in kg/m³. They are those of air and osmium."""

    def loosened(self) -> dict[str, tuple[float, float]]:
        """Give each threshold that is easier to meet than its default, as (value, default)."""
        return {
            name: (value, default)
            for name, default in Thresholds()
            if (value := getattr(self, name)) != default and (value < default) == name.startswith("min_")
        }
