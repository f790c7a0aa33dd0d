"""A request's named terms, bound to functions and called with their results checked."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.request import ObservationTerm, RewardTerm, Term
from envassay.mdp import streams
from envassay.mdp.user_code import Sources, UserCode
from envassay.terms import observations, rewards
from envassay.terms.state import FIELDS, Constants, Frame, State


class BoundTerm:
    def __init__(self, field: str, term: Term, catalogue: Mapping[str, Callable[..., Any]], code: UserCode) -> None:
        self.field, self._code = field, code
        self.reads: set[str] = set()
        if ":" in term.term:
            found = code.load(term.term, f"{field}.term")
        elif term.term in catalogue:
            found = catalogue[term.term]
        else:
            close = difflib.get_close_matches(term.term.lower(), catalogue, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(catalogue)}, or module:callable"
            raise InputError("request.yaml", f"{field}.term", f"{term.term!r} is not in the catalogue; {hint}")
        if inspect.isclass(found):
            self._function = owner = self._guarded(partial(found, **term.params))
        else:
            self._function, owner = partial(found, **term.params), found
        self._reset = getattr(owner, "reset", None)

    @property
    def stateful(self) -> bool:
        return self._reset is not None

    @property
    def records(self) -> tuple[str, ...]:
        """The records behind every field that the term has read so far."""
        return tuple(sorted({record for name in self.reads for record in FIELDS[name].records}))

    def reset(self, mask: Tensor) -> None:
        if self._reset:
            self._guarded(self._reset, mask.nonzero()[:, 0])

    def __call__(self, frame: Frame, before: Frame, constants: Constants) -> Tensor:
        """(worlds, channels)."""
        value, worlds = self._guarded(self._function, State(frame, constants, before, self.reads)), len(frame["held"])
        if not isinstance(value, Tensor) or value.dim() not in (1, 2) or len(value) != worlds:
            got = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise InputError("request.yaml", self.field, f"should return a tensor with one row a world, not {got}")
        return value.detach().float().reshape(worlds, value.numel() // worlds)

    def _guarded(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise self._code.blame(error, self.field) from None


class RewardTerms:
    """A term with weight zero is switched off."""

    def __init__(self, terms: Mapping[str, RewardTerm], sources: Sources, constants: Constants) -> None:
        code, catalogue = UserCode(sources), {name: entry.function for name, entry in rewards.CATALOGUE.items()}
        self.declared, self.constants = {name: term for name, term in terms.items() if term.weight}, constants
        if not self.declared:
            raise InputError("request.yaml", "rewards", "every weight is zero")
        self.terms = {name: BoundTerm(f"rewards.{name}", term, catalogue, code) for name, term in self.declared.items()}

    def reset(self, mask: Tensor) -> None:
        for term in self.terms.values():
            term.reset(mask)

    def __call__(self, frame: Frame, before: Frame) -> Tensor:
        """(worlds, terms), weighted."""
        columns = []
        for name, term in self.terms.items():
            value = term(frame, before, self.constants)
            if value.shape[1] != 1:
                raise InputError("request.yaml", term.field, f"should return one number a world, not {value.shape[1]}")
            columns.append(value * self.declared[name].weight)
        return torch.cat(columns, -1)


class ObservationTerms:
    """The critic gets the policy's terms without their noise, and then its own."""

    def __init__(
        self, groups: Mapping[str, Mapping[str, ObservationTerm]], sources: Sources, constants: Constants
    ) -> None:
        code, self.groups, self.constants = UserCode(sources), groups, constants
        self.declared = {(group, name): term for group, terms in groups.items() for name, term in terms.items()}
        self.terms = {
            key: BoundTerm("observations.{}.{}".format(*key), term, observations.CATALOGUE, code)
            for key, term in self.declared.items()
        }
        for key, term in self.terms.items():
            if term.stateful:
                raise InputError("request.yaml", term.field, "an observation term cannot keep state")
            if key[0] == "critic" and self.declared[key].noise:
                raise InputError("request.yaml", f"{term.field}.noise", "the critic's terms carry no noise")
        self._noise: Tensor | None = None

    def clean(self, frame: Frame, before: Frame) -> dict[tuple[str, str], Tensor]:
        return {key: term(frame, before, self.constants) for key, term in self.terms.items()}

    def __call__(self, frame: Frame, before: Frame, keys: Tensor) -> dict[str, Tensor]:
        values = self.clean(frame, before)
        seen = {key: value for key, value in values.items() if key[0] == "policy"}
        policy = torch.cat(list(seen.values()), -1)
        if self._noise is None:
            levels = [self.declared[key].noise for key, value in seen.items() for _ in range(value.shape[1])]
            self._noise = torch.tensor(levels, device=policy.device)
        noise = self._noise * streams.normal(streams.derive(~keys, frame["elapsed"]), policy.shape[1])
        return {"policy": policy + noise, "critic": torch.cat(list(values.values()), -1)}
