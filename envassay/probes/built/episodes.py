"""Episodes as states, so that any reward can be scored on them later."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from safetensors.torch import load, save
from torch import Tensor

from envassay.manifests.evidence.simulation import Tape
from envassay.manifests.store.objects import Store
from envassay.mdp.environment import Environment
from envassay.probes.built.batches import everyone
from envassay.probes.measures import lasting_overlap
from envassay.probes.tapes import last_step_trips, store_arrays
from envassay.sim.backend import select
from envassay.terms.state import Frame, State


@dataclass(frozen=True)
class Episodes:
    frames: Frame
    """(steps + 1, episodes, ...). What follows an episode's end is not part of it."""
    lengths: Tensor

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, which: Tensor | slice) -> "Episodes":
        return Episodes({name: values[:, which] for name, values in self.frames.items()}, self.lengths[which])

    def at(self, steps: Tensor) -> Frame:
        """Take one step of each episode."""
        each = torch.arange(len(self))
        return {name: values[steps, each] for name, values in self.frames.items()}

    def steps(self, count: int) -> list[Frame]:
        """List the first frames of all episodes. One that has ended repeats its last."""
        chosen = torch.arange(count)[:, None].minimum(self.lengths)
        rows = (chosen * len(self) + torch.arange(len(self))).flatten()
        by_field = [
            values.flatten(0, 1).index_select(0, rows).unflatten(0, chosen.shape) for values in self.frames.values()
        ]
        return [dict(zip(self.frames, values, strict=True)) for values in zip(*by_field, strict=True)]

    def last(self, field: str) -> Tensor:
        return self.frames[field][self.lengths, torch.arange(len(self))]

    def until(self, limit: int) -> "Episodes":
        return Episodes(self.frames, self.lengths.clamp_max(limit))

    def with_ending(self, **fields: Tensor | bool) -> "Episodes":
        """Return the same episodes with some fields of the last state replaced."""
        changed = {name: self.frames[name].clone() for name in fields}
        for name, value in fields.items():
            changed[name][self.lengths, torch.arange(len(self))] = value
        return Episodes(self.frames | changed, self.lengths)

    @property
    def within(self) -> Tensor:
        """(steps + 1, episodes): which frames belong to their episode."""
        return torch.arange(len(self.frames["held"]))[:, None] <= self.lengths

    @property
    def succeeded(self) -> Tensor:
        return self.last("succeeded")

    @property
    def until_success(self) -> "Episodes":
        """The same episodes, with each success cut off where its hold was first complete."""
        first = self.frames["succeeded"].int().argmax(0)
        return Episodes(self.frames, torch.where(self.succeeded, first, self.lengths))

    @property
    def outcomes(self) -> list[str]:
        ends = zip(self.succeeded.tolist(), self.last("failed").tolist(), strict=True)
        return ["success" if success else "failure" if failed else "timeout" for success, failed in ends]

    def penetration(self, landing: int) -> Tensor:
        """Give each episode's deepest overlap that lasted. `landing` is as `lasting_overlap` takes it."""
        episodes = zip(self.frames["penetration"].numpy().T, self.lengths, strict=True)
        return torch.tensor([lasting_overlap(depths[: end + 1], landing) for depths, end in episodes])

    @property
    def peaks(self) -> Tensor:
        """(episodes, monitors): the highest load of each."""
        return torch.where(self.within[..., None], self.frames["loads"], 0).amax(0)

    def to_bytes(self) -> bytes:
        tensors = {**self.frames, "lengths": self.lengths}
        return zlib.compress(save({name: values.contiguous() for name, values in tensors.items()}), level=1)

    @staticmethod
    def from_bytes(data: bytes) -> "Episodes":
        frames = load(zlib.decompress(data))
        return Episodes(frames, frames.pop("lengths"))


def keep_tape(
    store: Store,
    episodes: Episodes,
    rewards: Tensor,
    terms: Sequence[str],
    policies: Sequence[str],
    rules: Sequence[str],
) -> Tape:
    """`rules` names the columns of the frames' `failures`."""
    frames = episodes.frames
    lengths = episodes.lengths.numpy()
    file = store_arrays(
        store, lengths, rewards.numpy(), qpos=frames["qpos"].numpy(), commands=frames["command"].numpy()
    )
    trips = last_step_trips(lengths.tolist(), episodes.last("failures").numpy(), rules)
    return Tape(file=file, terms=terms, policies=policies, outcomes=episodes.outcomes, trips=trips)


def record(
    env: Environment,
    controller: Callable[[State], Tensor],
    limits: Tensor | int,
    keep: Callable[[Tensor], Callable[[State], Tensor]] | None = None,
    linger: int = 0,
) -> Episodes:
    """Record one episode a world, from the environment's present state, each up to its limit.

    From its success on, a world acts under `keep`, which is given where the tool was. It does so for at least `linger`
    steps, even if the episode has ended.
    """
    env.auto_reset = False
    frames = [env.frame]
    running = everyone(env)
    done_it = ~running
    anchor = env.frame.get("tcp_pos", env.frame["qpos"])
    limits = torch.as_tensor(limits, device=env.device)
    lengths = torch.zeros(env.worlds, dtype=torch.long, device=env.device)
    lingering = torch.zeros_like(lengths)
    while (needed := running | (lingering > 0)).any():
        action = controller(env.state)
        if keep and (needed & done_it).any():
            action = select(done_it, keep(anchor)(env.state), action)
        transition = env.step(action, needed)
        frames.append(env.frame)
        anchor = select(done_it, anchor, env.frame.get("tcp_pos", anchor))
        lengths = lengths + running
        arriving = running & transition.success & ~done_it
        lingering = torch.where(arriving, linger, lingering - 1)
        done_it = done_it | arriving
        running = running & ~transition.terminated & (lengths < limits)
    stacked = {name: torch.stack([frame[name] for frame in frames]).cpu() for name in frames[0]}
    return Episodes(stacked, lengths.cpu())
