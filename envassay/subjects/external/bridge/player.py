"""Plays one episode in each world of an environment, and brings back all that happened."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import readings
from .adapters import Single, Step
from .errors import Unsupported
from .physics import Simulators
from .targets import UserPolicy


@contextlib.contextmanager
def beyond_the_api() -> Iterator[None]:
    """What goes wrong when the audit reaches past reset and step is not held against the environment."""
    try:
        yield
    except Exception as error:
        raise Unsupported(f"{type(error).__name__}: {error}") from None


class Player:
    def __init__(self, adapter: Single, beat: Callable[[str], None]) -> None:
        self.adapter = adapter
        self.beat = beat
        self.simulators: Simulators | None = None
        self._kept: tuple[dict[str, Any], dict[str, bytes]] = {}, {}

    def play(
        self,
        actions: np.ndarray,
        seed: int | None,
        read: Sequence[str] = (),
        follow: np.ndarray | None = None,
        policy: UserPolicy | None = None,
        beyond: int = 0,
        until: int | None = None,
        remaining: int | None = None,
        interrupt: tuple[int, Callable[[], object]] | None = None,
        scatter: int | None = None,
    ) -> dict[str, Any]:
        """Plays `actions`, added to the policy's where `follow` is set, until every world has ended.

        A batch waits only for the world `until` if that is given, and then takes `beyond` steps more. `remaining`
        brings the time limit nearer, `interrupt` is called before a step, and `scatter` seeds a random state.
        """
        adapter = self.adapter
        self._read = read
        self._warnings: Counter[str] = Counter()
        self._overwritten: set[str] = set()
        self._physics: list[dict[str, list[np.ndarray]]] = [{} for _ in range(adapter.worlds)]
        self.beat("reset")
        first, succeeded = adapter.reset(seed)
        reply = {"first": first, "first_success": succeeded}
        with beyond_the_api():
            if remaining:
                adapter.skip_to(remaining)
            if scatter is not None and self.simulators:
                readings.scatter(self.simulators, np.random.default_rng(scatter))
            self._look()
            reply.update(self._model())
        if policy:
            policy.reset()

        steps: list[Step] = []
        applied = []
        ended = np.zeros(adapter.worlds, bool)
        beyond = beyond if adapter.batched else 0
        for index, rows in enumerate(actions):
            self.beat(f"step {index + 1}")
            if interrupt and index == interrupt[0]:
                with beyond_the_api():
                    interrupt[1]()
            if policy and follow is not None and follow[index].any():
                rows = rows + follow[index][:, None] * policy(adapter)
            applied.append(rows)
            steps.append(adapter.step(rows))
            with beyond_the_api():
                self._look()
            ended |= steps[-1].terminated | steps[-1].truncated
            beyond -= bool(ended.all() if until is None else ended[until])
            if beyond < 0:
                break

        if "again" in read:
            with beyond_the_api():
                reply["again"] = self._observe_again()
        if steps:
            reply.update({name: np.array([getattr(step, name) for step in steps]) for name in Step._fields})
            reply["actions"] = np.array(applied)
        for world, fields in enumerate(self._physics):
            for name, values in fields.items():
                reply[f"{world}/{name}"] = _by_step(values) if name == "contacts" else np.array(values)
        return {**reply, "warnings": self._warnings, "overwritten": sorted(self._overwritten)}

    def _look(self) -> None:
        if "buffers" in self._read:
            objects, then = self._kept
            self._overwritten |= {name for name, now in self.adapter.snapshot(objects).items() if now != then.get(name)}
            self._kept = self.adapter.returned, self.adapter.snapshot(self.adapter.returned)
        else:
            self._kept = {}, {}
        if not self.simulators:
            return
        self._warnings += self.simulators.warnings()
        for take in (take for name, take in readings.EVERY_STEP.items() if name in self._read):
            for world, reading in enumerate(take(self.simulators)):
                for field, value in reading.items():
                    self._physics[world].setdefault(field, []).append(value)

    def _model(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if not self.simulators:
            return found
        for world in range(self.adapter.worlds):
            arrays = self.simulators.parameters(world) if "parameters" in self._read else {}
            if "structure" in self._read:
                shape, found[f"{world}/names"] = readings.structure(self.simulators, world)
                found.update({f"{world}/structure/{name}": array for name, array in shape.items()})
            found.update({f"{world}/parameters/{name}": array for name, array in arrays.items()})
        return found

    def _observe_again(self) -> np.ndarray:
        getter = self.adapter.getter()
        if getter is None:
            raise LookupError("it has no method that computes the observation")
        if self.simulators:
            self.simulators.forward()
        answer = getter()
        with_info = isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)
        return self.adapter.channels(answer[0] if with_info else answer, 1)


def _by_step(tables: list[np.ndarray]) -> np.ndarray:
    """One table, with the step as its first column."""
    return np.column_stack([np.repeat(range(len(tables)), list(map(len, tables))), np.concatenate(tables)])
