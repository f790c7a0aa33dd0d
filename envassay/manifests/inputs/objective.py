"""What doing the task well means. An objective never reads the reward."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from envassay.manifests.inputs.terms import Name
from envassay.manifests.record import Record

DEFAULT_PASS_MARK = 0.8
GOAL_MET = 0.5
"""A held goal is met while its term is above this."""
PLAIN_MISS = 0.5
"""A tracking score below this share of the pass mark is not explained by a planner's clumsiness."""


class Objective(Record):
    """It gives each episode a score from 0 to 1."""

    kind: Literal["held", "reported", "tracking"] = "reported"
    """`held` is a goal kept for `hold_steps`, `reported` the environment's own success flag, and `tracking` the mean
    of a score over the full length of an episode."""
    term: Name | None = None
    """`module:callable` or `file.py:callable`, which scores each step from 0 to 1."""
    pass_mark: Annotated[float, Field(gt=0, le=1)] = DEFAULT_PASS_MARK
    """The least score of a tracking episode that counts as a success."""
    hold_steps: Annotated[int, Field(ge=1, le=100_000)] = 1

    @model_validator(mode="before")
    @classmethod
    def _tracks_by_default(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("term"):
            return {"kind": "tracking", **given}
        return given

    @model_validator(mode="after")
    def _has_a_term_if_needed(self) -> Self:
        if self.kind == "reported" and self.term:
            raise ValueError("a reported objective is the environment's own flag, and takes no term")
        if self.kind != "reported" and not self.term:
            raise ValueError(f"a {self.kind} objective needs a term")
        return self

    @property
    def least_success(self) -> float:
        """The least score of an episode that succeeds."""
        return self.pass_mark if self.kind == "tracking" else 1.0

    def __str__(self) -> str:
        if self.kind == "tracking":
            return (
                f"An episode scores the mean of {self.term} over its full length, with 0 for the steps after a "
                f"failure. It succeeds with a score of {self.pass_mark:g} or more."
            )
        if self.kind == "held":
            return f"An episode succeeds once {self.term} has been above 0.5 for {self.hold_steps} steps in a row."
        return "An episode succeeds if the environment's own success flag is raised at any step."


class Reference(Record):
    """The best-earning behaviour known that meets the objective."""

    kind: Literal["script", "policy", "trained", "planned"]
    name: str

    def __str__(self) -> str:
        forms = {"script": "the script {}", "policy": "the policy {}", "trained": "the policy of {}", "planned": "{}"}
        return forms[self.kind].format(self.name)
