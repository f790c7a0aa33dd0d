"""A request's reward terms."""

from collections.abc import Mapping

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.terms import RewardTerm
from envassay.mdp.bound_term import BoundTerm
from envassay.mdp.user_code import Sources, UserCode
from envassay.terms.rewards import CATALOGUE
from envassay.terms.state import Constants, Frame


class RewardTerms:
    """A term with weight zero is switched off."""

    def __init__(self, terms: Mapping[str, RewardTerm], sources: Sources, constants: Constants) -> None:
        code = UserCode(sources)
        catalogue = {name: entry.function for name, entry in CATALOGUE.items()}
        self.declared = {name: term for name, term in terms.items() if term.weight}
        self.constants = constants
        if not self.declared:
            raise InputError("request.yaml", "rewards", "every weight is zero")
        self.terms = {
            name: BoundTerm(f"rewards.{name}", term, catalogue, code, constants) for name, term in self.declared.items()
        }

    def reset(self, mask: Tensor) -> None:
        for term in self.terms.values():
            term.reset(mask)

    def __call__(self, frame: Frame, before: Frame) -> Tensor:
        """Return the weighted rewards, as (worlds, terms)."""
        weighted = [term.rows(1, frame, before) * self.declared[name].weight for name, term in self.terms.items()]
        return torch.cat(weighted, -1)

    def replay(self, frame: Frame, before: Frame) -> Tensor:
        """Score a recorded step, with the hooks that the environment would have called around it."""
        for term in self.terms.values():
            term.notify("pre_step", before | {"command": frame["command"]}, None)
        rewards = self(frame, before)
        for term in self.terms.values():
            term.notify("post_step", frame, before)
        return rewards
