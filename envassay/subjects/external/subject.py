"""An audited environment as the probes see it: it plays episodes, and keeps count of its health."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.evidence.survey import AuditRequest, Description, Remark
from envassay.subjects.episode import Episode, episodes_of
from envassay.subjects.external.connection import Broke, Connection, Declined
from envassay.subjects.tolerance import TOLERANCE

BUILD_SECONDS = 300
"""At least. Building may import a framework and compile its kernels."""
LONGEST, UNDECLARED = 5000, 2000
"""Steps after which an episode is given up, with and without a declared limit."""
NEEDS_MUJOCO = (
    "No MuJoCo state could be reached. It needs a mujoco.MjData that the environment steps, held as an attribute "
    "in this process: a SyncVectorEnv will do, and an AsyncVectorEnv will not."
)


class NotOffered(Exception):
    """The environment does not offer what a probe asked for beyond reset and step."""


class Subject:
    def __init__(self, request: AuditRequest, python: str, log: Path, progress: Callable[[str], None]) -> None:
        self.request = request
        self.python = python
        self.log = log
        self.progress = progress
        self.remarks: list[Remark] = []
        self.overwritten: set[str] = set()
        self.steps = 0
        self.flags = Counter[str]()
        self.seed: int | None = None
        """Of the episode that is being played."""
        self.connection = Connection(python, log)

    def open(self) -> None:
        """An environment that cannot be built, reset or stepped is bad input. One that dies in a step is a finding."""
        try:
            self._build()
        except Broke as error:
            raise self._unusable(f"cannot be built: it {error}") from None
        if self.request.policy:
            try:
                self._call("load_policy", max(BUILD_SECONDS, self.request.timeout), reference=self.request.policy)
            except Broke as error:
                raise InputError("--policy", None, f"cannot be loaded: it {error}") from None
        try:
            self.about = Description(**self._call("try_out", self.request.timeout))
        except Broke as error:
            if error.kind == "exception":
                raise self._unusable(
                    f"cannot be {'reset' if error.doing == 'reset' else 'stepped'}: it {error}"
                ) from None
            raise
        self.channels = [
            (part.name or "observation") + ("" if part.image else f"[{index}]")
            for part in self.about.parts
            for index in range(part.width)
        ]

    def refresh(self) -> None:
        """A success signal or a final observation may first show at the end of an episode."""
        self.about = Description(**self._call("describe", self.request.timeout))

    def second_instance(self) -> None:
        """Builds instance 1 beside instance 0. If the environment does not survive that, instance 0 is built anew."""
        try:
            self._build()
        except InputError as error:
            raise NotOffered(error.message) from None
        except Broke as error:
            self.restart()
            raise NotOffered(f"it {error}") from None

    def restart(self) -> None:
        self.connection.kill()
        self.connection = Connection(self.python, self.log)
        known = self.about
        self.open()
        self.about = known

    @property
    def has_physics(self) -> bool:
        return self.about.timestep is not None

    @property
    def tolerance(self) -> float:
        return TOLERANCE["cpu" if self.about.device == "cpu" else "cuda"]

    @property
    def horizon(self) -> int:
        return min(self.about.limit, LONGEST) if self.about.limit else UNDECLARED

    def of_channels(self, field: Literal["image", "whole"]) -> np.ndarray:
        return np.repeat([getattr(part, field) for part in self.about.parts], [p.width for p in self.about.parts])

    def idle(self, steps: int) -> np.ndarray:
        return np.zeros((steps, self.about.worlds, self.about.action_size))

    def play(self, actions: np.ndarray, seed: int | None, instance: int = 0, **options: Any) -> list[Episode]:
        """One episode a world, to its end or to the end of `actions`. The options are those of the bridge's player."""
        reply = self._play(actions, seed, instance, options)
        episodes = list(episodes_of(reply, seed, self.about.autoreset == "same"))
        if "scatter" not in options:
            self.flags.update(reply["warnings"])
            for episode in episodes:
                self._count(episode)
        return episodes

    def observe_twice(self, actions: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The observation that was returned after these actions, and the one that the state then gives."""
        reply = self._play(actions, seed, 0, {"read": ["again"]})
        return (reply["observation"][-1, 0] if "observation" in reply else reply["first"][0]), reply["again"][0]

    def take_health(self) -> Health:
        health = Health(steps=self.steps, flags=dict(self.flags))
        self.steps = 0
        self.flags = Counter()
        return health

    def remark(
        self, gate: str, check: str, kind: Literal["unmeasured", "inapplicable", "doubt", "detail"], text: str
    ) -> None:
        self.remarks.append(Remark(gate=gate, check=check, kind=kind, text=text))

    def _play(self, actions: np.ndarray, seed: int | None, instance: int, options: dict[str, Any]) -> dict[str, Any]:
        self.seed = seed
        self.progress(f"{self.steps:,} steps")
        reply = self._call("play", self.request.timeout, actions=actions, seed=seed, instance=instance, **options)
        self.overwritten.update(reply["overwritten"])
        return reply

    def _count(self, episode: Episode) -> None:
        self.steps += len(episode)
        bad = ~np.isfinite(np.column_stack([episode.observations, np.append(0, episode.rewards)]))
        if bad.any():
            self.flags["a number that is not finite"] += int(bad.any(1).sum())
            if not any(remark.check == "engine-flags" for remark in self.remarks):
                step, column = np.argwhere(bad)[0]
                text = f"The first was {[*self.channels, 'the reward'][column]} at step {step} of {episode.where}."
                self.remark("sim-health", "engine-flags", "detail", text)

    def _build(self) -> None:
        target = self.request.model_dump(include={"target", "kwargs", "worlds", "success_key"})
        self._call("build", max(BUILD_SECONDS, self.request.timeout), **target)

    def _call(self, name: str, patience: float, **arguments: Any) -> dict[str, Any]:
        try:
            return self.connection.call(name, patience, **arguments)
        except Declined as error:
            if error.why == "Unsupported":
                raise NotOffered(str(error)) from None
            if error.why == "BadPolicy":
                raise InputError("--policy", None, str(error)) from None
            raise InputError(self.request.target, None, str(error)) from None

    def _unusable(self, problem: str) -> InputError:
        missing = any(
            word in problem for word in ("ModuleNotFound", "NameNotFound", "NamespaceNotFound", "NotInstalled")
        )
        hint = " If it is installed elsewhere, name that interpreter with --python." if missing else ""
        return InputError(self.request.target, None, f"{problem}.{hint} Its output is in {self.log}")
