"""A request's named term, bound to a function or a class, and called with its results checked."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.terms import Symmetry, Term
from envassay.mdp.user_code import UserCode
from envassay.terms.state import (
    Binding,
    Camera,
    Constants,
    Frame,
    State,
    Unavailable,
    columns_of,
    on_device,
    records_behind,
)

Hook = Literal["pre_step", "post_step"]


class MissingRecord(InputError):
    """The term reads something that the scene has no record of."""


def unknown_term(field: str, name: str, catalogue: Mapping[str, object]) -> InputError:
    close = difflib.get_close_matches(name.lower(), catalogue, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"use {', '.join([*catalogue, 'or module:callable'])}"
    return InputError("request.yaml", f"{field}.term", f"{name!r} is not in the catalogue; {hint}")


class BoundTerm:
    def __init__(
        self, field: str, term: Term, catalogue: Mapping[str, Callable[..., Any]], code: UserCode, constants: Constants
    ) -> None:
        self.field = field
        self.declared = term
        self.constants = constants
        self._code = code
        self.reads: set[str] = set()
        if ":" in term.term:
            found = code.load(term.term, f"{field}.term")
        elif term.term in catalogue:
            found = catalogue[term.term]
        else:
            raise unknown_term(field, term.term, catalogue)
        if inspect.isclass(found):
            self.function = self.guarded(partial(found, **term.params))
            self.owner = self.function
        else:
            self.function = partial(found, **term.params)
            self.owner = found
        if constants.backend not in getattr(self.owner, "backends", [constants.backend]):
            raise InputError("request.yaml", field, f"cannot run on {constants.backend}, and a term is never skipped")
        self._hooks = {name: getattr(self.owner, name, None) for name in ("bind", "reset", "pre_step", "post_step")}
        self._bound: tuple[int, torch.device] | None = None

    @property
    def stateful(self) -> bool:
        return any(hook for name, hook in self._hooks.items() if name != "bind")

    @property
    def records(self) -> tuple[str, ...]:
        """List the records behind everything that the term has read so far."""
        return records_behind(self.reads)

    @property
    def loaded_files(self) -> set[str]:
        """Return the project's files that have run for this term, or for those beside it."""
        return self._code.loaded_files

    def reset(self, mask: Tensor) -> None:
        """Tell the term which worlds start a new episode."""
        # A reward is also scored on recorded episodes, so a term is bound anew for each size of batch.
        batch = (len(mask), mask.device)
        if batch != self._bound and self._hooks["bind"]:
            self.guarded(self._hooks["bind"], Binding(len(mask), mask.device, self.constants))
        self._bound = batch
        if self._hooks["reset"]:
            self.guarded(self._hooks["reset"], mask.nonzero()[:, 0])

    def notify(self, name: Hook, frame: Frame, before: Frame | None) -> None:
        if hook := self._hooks[name]:
            self.guarded(hook, State(frame, self.constants, before, self.reads))

    def __call__(self, frame: Frame, before: Frame, *arguments: Tensor, camera: Camera | None = None) -> Tensor:
        """Call the term, and return a row a world in the shape that the term gave it."""
        value = self.guarded(self.function, State(frame, self.constants, before, self.reads, camera), *arguments)
        return self.checked(value, len(frame["held"]))

    def checked(self, value: object, worlds: int) -> Tensor:
        if not isinstance(value, Tensor) or not value.dim() or len(value) != worlds:
            got = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise InputError("request.yaml", self.field, f"should return a tensor with one row a world, not {got}")
        value = value.detach().float()
        return value[:, None] if value.dim() == 1 else value

    def rows(self, size: int, frame: Frame, before: Frame, *arguments: Tensor) -> Tensor:
        """Call the term, and return its result as (worlds, size)."""
        value = self(frame, before, *arguments).flatten(1)
        if value.shape[1] != size:
            wanted = "one number" if size == 1 else f"{size} numbers"
            raise InputError("request.yaml", self.field, f"should return {wanted} a world, not {value.shape[1]}")
        return value

    def own_symmetry(self) -> Symmetry | None:
        hook = getattr(self.owner, "symmetry", None)
        return self.guarded(lambda: Symmetry.model_validate(hook())) if hook else None

    def guarded(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except Unavailable as error:
            raise MissingRecord("request.yaml", self.field, str(error)) from None
        except (Exception, SystemExit) as error:
            raise self._code.blame(error, self.field) from None


class MirroredPart(NamedTuple):
    """The channels of one term."""

    field: str
    size: int
    symmetry: Symmetry | None


def joined(parts: list[MirroredPart]) -> Symmetry:
    """Join the terms' symmetries into one for all their channels."""
    signs: list[int] = []
    order: list[int] = []
    for field, size, symmetry in parts:
        if symmetry is None or len(symmetry.signs) != size:
            raise InputError("request.yaml", f"{field}.symmetry", f"needs {size} signs before it can be mirrored")
        order += [len(signs) + source for source in symmetry.sources]
        signs += symmetry.signs
    return Symmetry(signs=signs, order=order)


def mirror(values: Tensor, symmetry: Symmetry) -> Tensor:
    return columns_of(values, symmetry.sources) * on_device(symmetry.signs, values.dtype, values.device)
