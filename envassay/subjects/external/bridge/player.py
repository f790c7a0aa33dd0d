"""Plays one episode in each world of an environment, and brings back all that happened."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import readings
from .adapters import Single, Step
from .errors import Unsupported
from .policies import Acting
from .quantities import DeclaredQuantity


class Interrupt(NamedTuple):
    """An interrupt is a reset that happens before some steps of an episode."""

    steps: Sequence[int]
    reset: Callable[[], object]


class Player:
    def __init__(self, adapter: Single, beat: Callable[[str], None]) -> None:
        self.adapter = adapter
        self.beat = beat
        self._kept_objects: dict[str, Any] = {}
        self._kept_bytes: dict[str, bytes] = {}

    def play(
        self,
        actions: np.ndarray,
        seed: int | None,
        read: Sequence[str] = (),
        follow: np.ndarray | None = None,
        policy: Acting | None = None,
        beyond: int = 0,
        until: int | None = None,
        remaining: int | None = None,
        interrupt: Interrupt | None = None,
        scatter: int | None = None,
        quantities: Sequence[DeclaredQuantity] = (),
        automatic_resets: bool = True,
    ) -> dict[str, Any]:
        """Play `actions`, added to the policy's where `follow` is set, until every world has ended.

        A batch waits only for the world `until` if that is given, and then takes `beyond` steps more. `remaining`
        brings the time limit nearer, and `scatter` seeds a random state.
        """
        adapter = self.adapter
        self._read = read
        self._overwritten: set[str] = set()
        self._physics: list[dict[str, list[np.ndarray]]] = [{} for _ in range(adapter.worlds)]
        adapter.warnings.clear()
        adapter.allow_automatic_resets(automatic_resets)
        reply = self._begin(seed, remaining, scatter, quantities)
        if policy:
            policy.reset()

        steps: list[Step] = []
        applied = []
        ended = np.zeros(adapter.worlds, bool)
        steps_left = beyond if adapter.batched else 0
        for index, rows in enumerate(actions):
            self.beat(f"step {index + 1}")
            if interrupt and index in interrupt.steps:
                with self._beyond_the_api():
                    interrupt.reset()
            if policy and follow is not None and follow[index].any():
                rows = rows + follow[index][:, None] * policy(adapter)
            applied.append(rows)
            # The objective need not make sense of a scattered state.
            step = adapter.step(rows, quantities, scored=scatter is None)
            steps.append(step)
            ending = (step.terminated | step.truncated) & ~ended
            with self._beyond_the_api():
                self._look()
                if "afresh" in read and ending.any():
                    self._observe_afresh(ending, reply)
            ended |= ending
            if ended.all() if until is None else ended[until]:
                steps_left -= 1
            if steps_left < 0:
                break

        if "again" in read:
            with self._beyond_the_api():
                reply["again"] = self._observe_again()
        if "resting" in read and (resting := adapter.resting_terms()) is not None:
            reply["resting"] = resting
        if steps:
            reply.update({name: np.array([getattr(step, name) for step in steps]) for name in Step._fields})
            reply["actions"] = np.array(applied)
        for world, fields in enumerate(self._physics):
            for name, values in fields.items():
                reply[f"{world}/{name}"] = _by_step(values) if name == "contacts" else np.array(values)
        return {**reply, "warnings": Counter(adapter.warnings), "overwritten": sorted(self._overwritten)}

    def _begin(
        self, seed: int | None, remaining: int | None, scatter: int | None, quantities: Sequence[DeclaredQuantity]
    ) -> dict[str, Any]:
        adapter = self.adapter
        self.beat("reset")
        first, succeeded = adapter.reset(seed)
        reply = {"first": first, "first_success": succeeded}
        if "starts" in self._read:
            for quantity in quantities:
                reply[f"start/{quantity.name}"] = quantity.read(first, adapter.info, adapter.physics)
        with self._beyond_the_api():
            if remaining:
                adapter.skip_to(remaining)
            if scatter is not None and adapter.physics:
                readings.scatter(adapter.physics, np.random.default_rng(scatter))
            self._look()
            reply.update(self._model())
        return reply

    @contextlib.contextmanager
    def _beyond_the_api(self) -> Iterator[None]:
        """Do not hold against an external environment what goes wrong when a probe reaches past reset and step."""
        try:
            yield
        except Exception as error:
            if self.adapter.transparent:
                raise
            raise Unsupported(f"{type(error).__name__}: {error}") from None

    def _look(self) -> None:
        self._watch_buffers()
        for name in self._read:
            for world, reading in enumerate(self.adapter.take(name)):
                for field, value in reading.items():
                    self._physics[world].setdefault(field, []).append(value)

    def _watch_buffers(self) -> None:
        """Note which of the objects that the last call returned have been written to since."""
        if "buffers" not in self._read:
            self._kept_objects = {}
            return
        for name, now in self.adapter.snapshot(self._kept_objects).items():
            if now != self._kept_bytes.get(name):
                self._overwritten.add(name)
        self._kept_objects = self.adapter.returned
        self._kept_bytes = self.adapter.snapshot(self._kept_objects)

    def _model(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        simulators = self.adapter.physics
        if not simulators:
            return found
        for world in range(self.adapter.worlds):
            if "parameters" in self._read:
                parameters = simulators.parameters(world)
                found.update({f"{world}/parameters/{name}": array for name, array in parameters.items()})
            if "structure" in self._read:
                shape, found[f"{world}/names"] = readings.structure(simulators, world)
                found.update({f"{world}/structure/{name}": array for name, array in shape.items()})
        return found

    def _observe_afresh(self, ending: np.ndarray, reply: dict[str, Any]) -> None:
        observed = self.adapter.observe_afresh(ending)
        reply.setdefault("afresh", np.full_like(observed, np.nan))[ending] = observed[ending]

    def _observe_again(self) -> np.ndarray:
        getter = self.adapter.getter()
        if getter is None:
            raise LookupError("it has no method that computes the observation")
        if self.adapter.physics:
            self.adapter.physics.forward()
        answer = getter()
        with_info = isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)
        return self.adapter.channels(answer[0] if with_info else answer, 1)


def _by_step(tables: list[np.ndarray]) -> np.ndarray:
    """Join the tables into one, with the step as its first column."""
    steps = np.repeat(range(len(tables)), [len(table) for table in tables])
    return np.column_stack([steps, np.concatenate(tables)])
