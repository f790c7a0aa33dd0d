"""What a stage is: a function from the records that its parameters name to one new record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from envassay.manifests.inputs.design import PlannedOracle, PolicyOracle, Scene
from envassay.manifests.record import Backend, Record
from envassay.manifests.store.conditions import Condition, built
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.manifests.store.objects import Store

if TYPE_CHECKING:
    from pathlib import Path

    from envassay.tasks.blueprint import Blueprint

Per = Literal["project", "backend", "first backend", "other backend", "seed"]


@dataclass(frozen=True)
class Job:
    """Where a stage runs. Of these, only the backend and the seed may change its result."""

    store: Store
    backend: Backend
    seed: int
    label: str
    folder: "Path"
    """The project's."""
    out: "Path"
    asset_folder: str
    """As error messages should name it."""
    project_name: str
    """It labels a run in W&B. A renamed project keeps its policies, whose records say where they were logged."""
    threads: int
    report: Callable[[str], None]
    checkpoint: "Path | None" = None
    """Where a long stage may keep its progress. Only a stage of the same key finds it again."""

    def blueprint(
        self,
        scene: Scene,
        gamma: float = 1.0,
        backend: Backend | None = None,
        stand_in: PlannedOracle | PolicyOracle | None = None,
    ) -> "Blueprint":
        from envassay.tasks.blueprint import Blueprint

        return Blueprint(self.store, scene, backend or self.backend, gamma, self.threads, stand_in)


@dataclass(frozen=True)
class Stage:
    name: str
    function: Callable[..., Record]
    per: Per
    when: Callable[[Ledger, Scope], bool] | None
    on: Condition
    rank: int
    shares_cores: bool
    """Whether a run starts it even when every core is busy."""

    @property
    def id(self) -> str:
        """Unlike its name, this tells it from the stage that does the same for another kind of project."""
        return f"{self.function.__module__}.{self.function.__name__}"

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    @property
    def inputs(self) -> list[Any]:
        """A record type, `list[...]` of one for every seed's, or `Ledger` for all records so far.

        With `| None`, a type stands for a record that some projects never have.
        """
        return [hint for name, hint in self._hints.items() if name not in ("job", "return")]

    @property
    def needs(self) -> list[type]:
        return [get_args(hint)[0] if get_origin(hint) else hint for hint in self.inputs]

    @property
    def output(self) -> type[Record]:
        output: type[Record] = self._hints["return"]
        return output


REGISTERED: dict[str, Stage] = {}


def stage(
    name: str,
    per: Per = "project",
    when: Callable[[Ledger, Scope], bool] | None = None,
    on: Condition = built,
    rank: int = 100,
    shares_cores: bool = False,
) -> Callable[[Callable[..., Record]], Stage]:
    """Register a stage for the projects of which `on` holds. It runs once its inputs exist, if `when` holds then.

    Of the stages that are ready, that of the lowest rank runs first. Heavy imports belong inside the function.
    """

    def register(function: Callable[..., Record]) -> Stage:
        made = Stage(name, function, per, when, on, rank, shares_cores)
        REGISTERED[made.id] = made
        return made

    return register
