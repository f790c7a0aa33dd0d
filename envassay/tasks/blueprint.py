"""From stored records to a running environment."""

from dataclasses import dataclass
from functools import cached_property

import mujoco
import torch

from envassay.manifests.design import Files, ObservationDesign, RewardDesign, Scene
from envassay.manifests.record import Backend
from envassay.manifests.store import Store
from envassay.mdp.environment import Environment
from envassay.mdp.layout import Layout
from envassay.mdp.terms import ObservationTerms, RewardTerms
from envassay.sim.backend import open_sim
from envassay.tasks.behaviour import Behaviour
from envassay.tasks.grasp_starts import CELLS, record_starts
from envassay.tasks.pick import PICK
from envassay.terms.state import Constants

BEHAVIOURS = {"pick": PICK}


@dataclass(frozen=True)
class Blueprint:
    store: Store
    scene: Scene
    backend: Backend
    gamma: float
    threads: int = 0

    def __post_init__(self) -> None:
        # Tensors are small, and results repeat only at a fixed thread count.
        torch.set_num_threads(1)

    @property
    def behaviour(self) -> Behaviour:
        return BEHAVIOURS[self.scene.design.task]

    @cached_property
    def mjcf(self) -> str:
        return self.store.get(self.scene.mjcf).decode()

    @cached_property
    def layout(self) -> Layout:
        return Layout(mujoco.MjModel.from_xml_string(self.mjcf), self.scene)

    @cached_property
    def constants(self) -> Constants:
        return self.layout.constants(self.gamma)

    def rewards(self, design: RewardDesign | None = None) -> RewardTerms:
        """Fresh terms, sharing no state with any others. The behaviour's defaults without a design."""
        terms = design and design.terms
        return RewardTerms(
            terms or self.behaviour.rewards, self._sources(design.code if design else {}), self.constants
        )

    def observations(self, design: ObservationDesign | None = None) -> ObservationTerms:
        groups = self.behaviour.observations(self.scene)
        if design:
            groups |= {name: terms for name, terms in design.groups if terms}
        return ObservationTerms(groups, self._sources(design.code if design else {}), self.constants)

    def environment(
        self,
        worlds: int,
        rewards: RewardTerms | None = None,
        observations: ObservationTerms | None = None,
        grasp_starts: float = 0.0,
    ) -> Environment:
        sim = open_sim(self.backend, self.layout.model, worlds, self.threads)
        starts = record_starts(self.environment(CELLS), self.behaviour, grasp_starts) if grasp_starts else None
        return Environment(sim, self.layout, self.constants, self.behaviour.goal, rewards, observations, starts)

    def _sources(self, files: Files) -> dict[str, bytes]:
        return {path: self.store.get(digest) for path, digest in files.items()}
