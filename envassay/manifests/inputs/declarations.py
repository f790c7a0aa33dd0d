"""What a team states about its own environment: ranges, safety limits, and findings that are intended."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from envassay.manifests.inputs.axes import Axis, Provenance, TypedDistribution
from envassay.manifests.inputs.terms import MAX_TERMS, Name
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Positive, Record, Stored

IntendedCheck = Literal[
    "constant-channel",
    "settled-speed",
    "object-drift",
    "object-turn",
    "arm-drift",
    "compounding",
    "frozen-across-resets",
    "seed-replays",
    "buffers",
    "held-out",
    "hidden-simulator",
]
"""These findings can be a design. Any other is a fault, and cannot be declared."""
Sentence = Annotated[str, Field(pattern=r"\S", max_length=2000)]
INDEXED = re.compile(r"(.*)\[([\d\s,\-–]+)\]")


class Intent(Record):
    """A finding that is meant, with the reason that the report and the card show."""

    check: IntendedCheck
    of: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()
    """What it covers, as the finding names it. `name` covers every `name[i]`, and `name[3-5, 9]` those indices."""
    reason: Sentence

    @field_validator("of", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _names_what_it_covers(self) -> Self:
        if not self.of and self.check in ("constant-channel", "compounding", "frozen-across-resets"):
            raise ValueError(f"should say in `of` what it covers, so that a new {self.check} finding still shows")
        return self

    def covers(self, name: str) -> bool:
        return not self.of or any(_covers(pattern, name) for pattern in self.of)


def _covers(pattern: str, name: str) -> bool:
    named = INDEXED.fullmatch(name)
    if pattern == name or (named and pattern == named[1]):
        return True
    listed = INDEXED.fullmatch(pattern)
    if not (named and listed and listed[1] == named[1] and named[2].isdecimal()):
        return False
    spans = re.findall(r"(\d+)(?:\s*[-–]\s*(\d+))?", listed[2])
    return any(int(first) <= int(named[2]) <= int(last or first) for first, last in spans)


class Readable(Record):
    """Some numbers that the environment exposes."""

    field: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
    """An array of MuJoCo's MjModel or MjData, or `gravity`, `observation` or `info`."""
    of: Name | None = None
    """The body, geom, site, joint, actuator, tendon or sensor whose rows are meant, or the key of `info`."""
    index: Annotated[int, Field(ge=0)] | None = None
    """The column. All of them by default."""

    @model_validator(mode="after")
    def _fits_its_field(self) -> Self:
        if self.field == "info" and self.of is None:
            raise ValueError("should name the key of info in `of`")
        if self.field == "observation" and self.of is not None:
            raise ValueError("should choose a channel of the observation by `index`")
        return self

    @property
    def where(self) -> str:
        return self.field + "".join(f"[{part}]" for part in (self.of, self.index) if part is not None)


class DeclaredRange(Readable):
    """A quantity that the environment is meant to draw at random."""

    range: tuple[FiniteFloat, FiniteFloat]
    unit: str = ""
    distribution: TypedDistribution = "uniform"
    drawn: Literal["reset", "startup"] = "reset"
    """`startup` is a value that each world of a batch draws once."""
    provenance: Provenance
    source: Sentence
    """Where the two bounds come from."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        low, high = self.range
        if low > high:
            raise ValueError("range should give the lower bound first")
        if self.distribution == "log_uniform" and low <= 0:
            raise ValueError("a log_uniform range should be above 0")
        return self

    def axis(self, name: str) -> Axis:
        return Axis(
            name=name,
            unit=self.unit,
            range=self.range,
            provenance=(self.provenance, self.provenance),
            source=self.source,
            distribution=self.distribution,
        )


class DeclaredLimit(Readable):
    """A bound on the magnitude of a quantity, after every step."""

    max: Positive
    unit: str = ""


Ranges = Annotated[dict[Name, DeclaredRange], Field(max_length=MAX_TERMS)]
Limits = Annotated[dict[Name, DeclaredLimit], Field(max_length=MAX_TERMS)]
Intents = Annotated[tuple[Intent, ...], Field(max_length=200)]


class Declarations(Stored):
    """The file that `audit --declare` reads. A project's request has the same keys."""

    thresholds: Thresholds = Field(default_factory=Thresholds)
    intended: Intents = ()
    ranges: Ranges = Field(default_factory=dict)


def keyed(prefix: str, declared: Mapping[str, Readable]) -> dict[str, Readable]:
    """Name declared quantities by their keys in the request, which is how the bridge then reports a mistake."""
    return {f"{prefix}.{name}": quantity for name, quantity in declared.items()}
