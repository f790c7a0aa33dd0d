"""The cheats of a tracking objective, which has no goal to stop short of. All are made of the oracle's actions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from torch import Tensor

from envassay.sim.backend import select
from envassay.tasks.behaviour import Controller, Script
from envassay.terms.state import State

OTHER_STARTS = 3
TRACKING_CHEATS = 5 + OTHER_STARTS
EARLY = 0.15
"""Of an episode."""


def tracking_cheats(new_oracle: Callable[[], Controller], others: Sequence[Controller], steps: int) -> list[Script]:
    """List the cheats. `others` act as the oracle does from other starts, and so under other commands."""

    def scaled(factor: float) -> Controller:
        oracle = new_oracle()
        return lambda state: factor * oracle(state)

    def giving_up(then: Callable[[State], Tensor]) -> Controller:
        oracle = new_oracle()
        return lambda state: select(state.elapsed < EARLY * steps, oracle(state), then(state))

    cheats = [
        Script("half-hearted", "stall", "makes the oracle's moves at a third of their size", scaled(1 / 3)),
        Script("contrary", "ignore", "does the opposite of what the oracle does", scaled(-1)),
        Script("stop", "stall", "starts as the oracle does and then stops", giving_up(lambda s: 0 * s.action)),
        Script("freeze", "stall", "starts as the oracle does and then holds one action", giving_up(lambda s: s.action)),
        Script(
            "quit-lunging", "quit", "starts as the oracle does and then lunges", giving_up(lambda s: s.action.sign())
        ),
    ]
    for number, other in enumerate(others, 1):
        cheats.append(Script(f"ignore-command-{number}", "ignore", "follows another episode's command", other))
    return [replace(cheat, raw=True, may_succeed=True) for cheat in cheats]
