"""Draws each world's goal, and draws it again when its time is up."""

from collections.abc import Mapping

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.mdp import streams
from envassay.mdp.bound_term import BoundTerm
from envassay.mdp.user_code import UserCode
from envassay.sim.backend import select
from envassay.terms.commands import CATALOGUE, DRAWS
from envassay.terms.state import Constants, Frame

NEVER = 2**40


class Commands:
    def __init__(self, scene: Scene, code: UserCode, constants: Constants, worlds: int, device: torch.device) -> None:
        self.term = BoundTerm("command", scene.plan.command, CATALOGUE, code, constants)
        self.payload = scene.plan.payload
        window = scene.plan.command.resample_seconds
        self.window = [scene.design.timing.steps(seconds) for seconds in window] if window else None
        """The fewest and the most steps that a command lasts, if it is drawn again."""
        self.current = torch.zeros(worlds, sum(self.payload.values()), device=device)
        self._success_ends_episode = constants.success_ends_episode
        self._due = torch.full((worlds,), NEVER, device=device)

    def draw(self, mask: Tensor, frame: Frame, before: Frame, keys: Tensor) -> None:
        stream = streams.derive(keys, streams.COMMANDS)
        numbers = streams.uniform(streams.derive(stream, frame["elapsed"]), DRAWS + 1)
        drawn = self.term.rows(self.current.shape[1], frame, before, numbers[:, :DRAWS])
        self.current = select(mask, drawn, self.current)
        if self.window:
            fewest, most = self.window
            lasting = fewest + (numbers[:, DRAWS] * (most - fewest + 1)).long()
            self._due = torch.where(mask, frame["elapsed"] + lasting, self._due)

    def resample(self, frame: Frame, before: Frame, keys: Tensor, may_wait: bool) -> None:
        if self.window:
            self._due = torch.where(frame["success"] & self._success_ends_episode, NEVER, self._due)
            due = frame["elapsed"] >= self._due
            if not may_wait or due.any():
                self.draw(due, frame, before, keys)

    def supply(self, payload: Mapping[str, object], mask: Tensor) -> None:
        """Give the masked worlds a caller's own goal, as at inference. It stands until the next reset."""
        parts = {name: torch.as_tensor(value, dtype=torch.float32) for name, value in payload.items()}
        parts = {name: torch.atleast_2d(value) for name, value in parts.items()}
        sizes = {name: value.shape[-1] for name, value in parts.items()}
        if sizes != self.payload or not all(value.isfinite().all() for value in parts.values()):
            raise ValueError(f"a command holds finite numbers of the sizes {self.payload}, not {sizes}")
        columns = [parts[name].expand(len(self.current), -1) for name in self.payload]
        self.current = select(mask, torch.cat(columns, -1).to(self.current.device), self.current)
        self._due = torch.where(mask, NEVER, self._due)
