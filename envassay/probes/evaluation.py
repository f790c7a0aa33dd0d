"""Plays a subject's acting policy on held-out seeds, and scores every episode by the objective."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from envassay.manifests.evidence.learning import EpisodeList, Outcome
from envassay.manifests.evidence.variants import QUARTERS
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.declarations import DeclaredLimit, DeclaredRange, keyed
from envassay.probes.limits import loads
from envassay.subjects.episode import Episode
from envassay.subjects.external.seeds import fingerprint
from envassay.subjects.subject import Subject


def play_held_out(
    subject: Subject,
    listed: EpisodeList,
    ranges: Mapping[str, DeclaredRange],
    limits: Mapping[str, DeclaredLimit],
    trained_starts: set[bytes] | None,
) -> dict[str, Any]:
    """Give the fields of `PolicyEpisodes` that the episodes decide."""
    quantities = keyed("safety", limits) | keyed("ranges", ranges)
    episodes: list[Episode] = []
    while len(episodes) < listed.size:
        episodes += subject.play_reference(listed.seed + len(episodes), quantities=quantities, read=["starts"])
    del episodes[listed.size :]
    starts_seen = None
    if trained_starts is not None:
        starts_seen = sum(fingerprint(episode.observations[0]) in trained_starts for episode in episodes)
    return {
        "health": subject.take_health(),
        "outcomes": [_outcome(episode) for episode in episodes],
        "scores": [float(np.nan_to_num(episode.score)) for episode in episodes],
        "peaks": loads(episodes, limits),
        "quarters": {axis.name: [_quarter(axis, episode) for episode in episodes] for axis in listed.measured_axes},
        "starts_seen": starts_seen,
        "lapsed": sum(episode.succeeded and bool(episode.success[-1] == 0) for episode in episodes),
    }


def _outcome(episode: Episode) -> Outcome:
    if episode.succeeded:
        return "success"
    return "failure" if episode.terminated else "timeout"


def _quarter(axis: Axis, episode: Episode) -> int:
    share = axis.share(float(episode.starts[f"ranges.{axis.name}"][0]))
    return min(int(share * QUARTERS), QUARTERS - 1)
