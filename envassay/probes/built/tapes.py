"""Keeps the poses and rewards of episodes, for replays."""

import zlib
from collections.abc import Sequence

import numpy as np
from safetensors.numpy import save

from envassay.manifests.evidence.simulation import Tape
from envassay.manifests.store.objects import Store
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject


def store_arrays(store: Store, poses: np.ndarray, rewards: np.ndarray, lengths: np.ndarray) -> str:
    """Store poses of shape (steps + 1, episodes, numbers), and rewards of shape (steps, episodes, terms)."""
    steps = int(lengths.max())
    arrays: dict[str, np.ndarray] = {
        "qpos": np.ascontiguousarray(poses[: steps + 1], np.float32),
        "rewards": np.ascontiguousarray(rewards[:steps], np.float32),
        "lengths": np.ascontiguousarray(lengths, np.int64),
    }
    return store.put(zlib.compress(save(arrays), level=1))


def tape_of(
    store: Store,
    subject: Subject,
    episodes: Sequence[Episode],
    policies: Sequence[str],
    outcomes: Sequence[str] | None = None,
) -> Tape:
    """Keep episodes. The observations of a staged subject are poses, from which they can be drawn."""
    is_named = bool(subject.about.reward_terms) and (subject.about.transparent or episodes[0].terms_add_up)
    lengths = np.array([len(episode) for episode in episodes])
    poses = []
    rewards = []
    for episode in episodes:
        missing = ((0, lengths.max() - len(episode)), (0, 0))
        poses.append(np.pad(episode.observations, missing, "edge"))
        rewards.append(np.pad(episode.terms if is_named else episode.rewards[:, None], missing))
    return Tape(
        file=store_arrays(store, np.stack(poses, 1), np.stack(rewards, 1), lengths),
        terms=subject.about.reward_terms if is_named else ["reward"],
        policies=policies,
        outcomes=outcomes or [episode.outcome for episode in episodes],
    )
