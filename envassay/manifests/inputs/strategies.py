"""How to train: the strategies with their bounded parameters, the curriculum and the adaptation mode."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, ValidationError, model_validator

from envassay.manifests.inputs.network import NetworkGraph
from envassay.manifests.record import Fraction, Positive, Record

MAX_GAMMA = 0.995

Strategy = Literal["rl:ppo", "rl:constrained_ppo", "rl:sac", "imitation:behavior_cloning"]
Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=8)]
Rate = Annotated[float, Field(gt=0, le=1)]


class Ppo(Record):
    hidden: Layers = (64, 64)
    learning_rate: Rate = 2e-3
    rollout: Annotated[int, Field(ge=2, le=1024)] = 16
    """Steps of every world between updates."""
    epochs: Annotated[int, Field(ge=1, le=100)] = 5
    anneal: bool = False
    """Whether the learning rate falls to zero over `training.steps`, so that the last updates undo nothing."""
    mirror: bool = False
    """Whether each update also learns from the mirror image of every step, by the terms' `symmetry`."""


class ConstrainedPpo(Ppo):
    max_violation_rate: Fraction = 0.01
    """The share of training episodes that may break a safety limit."""
    penalty_rate: Annotated[float, Field(gt=0, le=1000)] = 2.0
    """How much the price of a violation rises in an update, if every episode has one."""


class Sac(Record):
    hidden: Layers = (64, 64)
    learning_rate: Rate = 2e-3
    batch_size: Annotated[int, Field(ge=16, le=65536)] = 512
    gradient_steps: Annotated[int, Field(ge=1, le=1000)] = 8
    """After each step of all worlds."""
    buffer: Annotated[int, Field(ge=1000, le=10_000_000)] = 200_000
    """Transitions kept."""
    polyak: Rate = 0.02
    initial_entropy: Rate = 0.02


class Cloning(Record):
    hidden: Layers = (128, 128)
    learning_rate: Rate = 2e-3
    batch_size: Annotated[int, Field(ge=16, le=65536)] = 256
    rollout: Annotated[int, Field(ge=2, le=1024)] = 48
    """Steps of every world between updates."""
    gradient_steps: Annotated[int, Field(ge=1, le=100_000)] = 1500
    action_noise: Fraction = 0.1
    """Added to what the oracle does, so that the demonstrations show how to recover."""
    own_share: Fraction = 0.0
    """Of the worlds, in which the clone acts from its first update on, and the oracle only labels (DAgger)."""


STRATEGIES: dict[Strategy, type[Ppo | Sac | Cloning]] = {
    "rl:ppo": Ppo,
    "rl:constrained_ppo": ConstrainedPpo,
    "rl:sac": Sac,
    "imitation:behavior_cloning": Cloning,
}


def training_options() -> dict[str, Any]:
    """Return the content of training_options.json."""
    strategies = {}
    for name, kind in STRATEGIES.items():
        schema = kind.model_json_schema()
        defaults = {key: entry.pop("default") for key, entry in schema["properties"].items()}
        strategies[name] = {"parameters": schema, "defaults": defaults}
    return {"schema_version": 1, "strategies": strategies}


class Training(Record):
    strategy: Strategy = "rl:ppo"
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """The strategy's own, within the bounds of training_options.json."""
    gamma: Annotated[float, Field(ge=0.5, le=MAX_GAMMA)] = 0.97
    """Cyclic cheats run until γ^t < 0.01, which is what bounds it."""
    steps: Annotated[int, Field(ge=1)] = 1_000_000
    """The most control steps a seed may use, over all worlds."""
    stop_at: Positive = 0.96
    """A seed stops early once its mean action has this success rate on training starts. Above 1 it never does."""
    grasp_starts: Annotated[Fraction, Field(le=0.9)] = 0.4
    """The share of training episodes that start from a state on the oracle's way to the goal."""
    network: NetworkGraph | None = None
    """Replaces the strategy's perceptrons."""

    @property
    def resolved(self) -> Ppo | Sac | Cloning:
        return STRATEGIES[self.strategy].model_validate(self.parameters)

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        kind = STRATEGIES[self.strategy]
        try:
            kind.model_validate(self.parameters)
        except ValidationError as error:
            first = error.errors()[0]
            unknown = f"is not one of {self.strategy}'s, which are {', '.join(kind.model_fields)}"
            problem = unknown if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Input ")
            raise ValueError(f"parameters.{'.'.join(map(str, first['loc']))} {problem}") from None
        return self

    @model_validator(mode="after")
    def _can_train_its_network(self) -> Self:
        if self.network is None:
            return self
        own = self.resolved
        if isinstance(own, Cloning) and self.network.critic:
            raise ValueError("network.critic has no effect, since cloning trains no critic")
        if (isinstance(own, Cloning) or self.network.critic) and "hidden" in self.parameters:
            raise ValueError("parameters.hidden has no effect beside this `network`")
        recurrent = next(iter(self.network.recurrent_nodes), None)
        if recurrent and isinstance(own, Sac):
            raise ValueError(
                f"the network's node {recurrent!r} remembers, and SAC learns from single steps; use rl:ppo"
            )
        if recurrent and isinstance(own, Ppo) and own.mirror:
            raise ValueError(f"parameters.mirror cannot mirror what the network's node {recurrent!r} remembers")
        return self


class Phase(Record):
    steps: Annotated[int, Field(ge=1)]
    """How long it lasts, over all worlds."""
    width: Rate
    """The middle share of each axis's distribution that it draws from."""
    grasp_starts: Annotated[Fraction, Field(le=0.9)] | None = None


class Curriculum(Record):
    tier: Literal["none", "static", "replay", "editing"] = "none"
    schedule: Annotated[tuple[Phase, ...], Field(min_length=1, max_length=50)] = (
        Phase(steps=15_000, width=0.3, grasp_starts=0.6),
        Phase(steps=15_000, width=0.6),
    )
    """For the static tier. The whole distribution follows."""
    pool: Annotated[int, Field(ge=4, le=1024)] = 48
    """Variants that are validated before replay begins."""
    replay_share: Annotated[Rate, Field(le=0.9)] = 0.5
    """Of the resets. The others draw from the whole distribution."""
    edit_every: Annotated[int, Field(ge=1)] = 8000
    """Steps between rounds of edits."""
    edits: Annotated[int, Field(ge=1, le=1024)] = 128
    """The most edits that a seed may propose."""

    @property
    def replays(self) -> bool:
        return self.tier in ("replay", "editing")


class Adaptation(Record):
    mode: Literal["robust", "adaptive"] = "robust"
    history: Annotated[int, Field(ge=2, le=100)] = 12
    """Steps of its own observations and actions that an adaptive policy's encoder sees."""
    steps: Annotated[int, Field(ge=1)] = 30_000
    """Control steps on which the encoder trains, over all worlds."""

    @model_validator(mode="before")
    @classmethod
    def _from_mode(cls, given: Any) -> Any:
        return {"mode": given} if isinstance(given, str) else given
