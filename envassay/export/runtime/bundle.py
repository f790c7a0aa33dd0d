"""A package's data files, as the environment that they describe."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from re import sub

from safetensors.torch import load

from envassay.export.runtime import options
from envassay.learning.curricula import Static
from envassay.manifests.evidence.export import EXPORTED_TASK, ExportedTask
from envassay.manifests.record import sha256
from envassay.manifests.store.objects import Store, StoreError
from envassay.mdp.environment import Environment
from envassay.mdp.resets import OracleStarts
from envassay.sim.backend import Sim
from envassay.sim.room import Room, room_for
from envassay.tasks.blueprint import Blueprint

FEWEST_CONTACTS = 32
"""Fewer than envassay gives its own Warp: on a CPU the older solver's time grows with the room, used or not."""


class NamedFiles(Store):
    """This store's objects lie under readable names, as in a release or a package."""

    def __init__(self, root: Path, files: Mapping[str, str]) -> None:
        self.root = root
        self.paths = {digest: path for path, digest in files.items()}

    def get(self, digest: str) -> bytes:
        path = self.root / self.paths[digest]
        data = path.read_bytes() if path.is_file() else None
        if data is None or sha256(data) != digest:
            raise StoreError(f"{path} is missing or has changed since it was written")
        return data


class Bundle:
    def __init__(self, task: ExportedTask, store: Store) -> None:
        self.task = task
        self.store = store

    @cached_property
    def blueprint(self) -> Blueprint:
        task = self.task
        return Blueprint(self.store, task.scene, "mujoco-warp", task.training.gamma, stand_in=task.trained_oracle)

    @cached_property
    def room(self) -> Room:
        return room_for(self.blueprint.layout.model, FEWEST_CONTACTS)

    @property
    def imitates_discrete(self) -> bool:
        """Whether `DiscreteStep` makes the release's integrator out of the framework's Euler step."""
        return self.task.integrator == "discrete" and self.task.substeps == 1

    @property
    def integrator(self) -> str:
        """Name the integrator that the framework runs."""
        if self.task.integrator != "discrete":
            return self.task.integrator
        return "euler" if self.imitates_discrete else "implicitfast"

    @property
    def disabled_flags(self) -> list[str]:
        """Name the features that the framework's model disables."""
        flags = {*options.disabled_flags(self.blueprint.layout.model.opt), options.BOX_COLLIDER}
        if self.imitates_discrete:
            flags.add(options.IMPLICIT_DAMPING)
        return sorted(flags)

    def part(self, name: str) -> str:
        """Return the MJCF of one entity alone, or of the scenery."""
        return self.store.get(self.task.files[f"scene/{name}.xml"]).decode()

    def environment(self, sim: Sim) -> Environment:
        rewards = self.blueprint.rewards(self.task.rewards)
        observations = self.blueprint.observations(self.task.observations)
        return self.blueprint.on(sim, rewards, observations, auto_reset=False)

    def start_training(self, env: Environment) -> Static | None:
        """Give `env` the starts that the release trained from, and return the curriculum that steers them."""
        share = self.task.training.grasp_starts
        if self.task.oracle_starts:
            states = load(self.store.get(self.task.oracle_starts))
            env.resets.starts = OracleStarts(share, {name: value.to(env.device) for name, value in states.items()})
        return Static(env, self.task.curriculum, share) if self.task.curriculum.tier == "static" else None


@cache
def open_bundle(folder: Path) -> Bundle:
    task = ExportedTask.model_validate_json((folder / EXPORTED_TASK).read_bytes())
    return Bundle(task, NamedFiles(folder, task.files))


def packaged() -> Bundle:
    """Return the bundle of the package into which this module was copied."""
    return open_bundle(Path(__file__).parents[3])


def identifiers(names: Iterable[str]) -> list[str]:
    """Make the names distinct and plain, since the frameworks turn a term's name into options, templates and paths."""
    plain: list[str] = []
    for name in names:
        word = sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        if not word[:1].isalpha():
            word = f"term_{word}"
        while word in plain:
            word += "_again"
        plain.append(word)
    return plain
