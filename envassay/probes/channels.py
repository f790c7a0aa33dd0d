"""The range of every observation channel, and whether a constant one may only be waiting for its event."""

import numpy as np

from envassay.gates.observations import ROUNDING
from envassay.manifests.evidence.survey import ChannelRanges
from envassay.probes.exploring import seed_for, wander
from envassay.probes.measures import channel_ranges
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.external.connection import Broke
from envassay.subjects.subject import NotOffered, Subject

SCATTERS = 512
RARE = 0.1
"""A channel that leaves zero on fewer of the states than this reports events, such as contacts."""


def probe_channels(subject: Subject, episodes: list[Episode]) -> ChannelRanges:
    played = np.concatenate([episode.observations for episode in episodes])
    seen = played
    if subject.has_physics and _constant(played).any():
        seen = np.concatenate([played, *_scattered(subject)])
        if woken := int((_constant(played) & ~_constant(seen)).sum()):
            text = f"{woken} channels changed only when the audit scattered the simulator's state."
            subject.remark("observations", "", "detail", text)
    (low, high) = _ends(seen)
    constant = _constant(seen)
    # Episodes that did the task show every stage of it, so a flag that stays down through them is dead.
    solved = any(episode.succeeded and not episode.idle and episode.success[1] != 1 for episode in episodes)
    rare = ~constant & ((played != 0).mean(0) < RARE)

    if hidden := [subject.channels[channel] for channel in np.flatnonzero(_only_noise(subject, episodes))]:
        named = ", ".join(hidden[:4]) + (" and others" if len(hidden) > 4 else "")
        text = f"{named} may be constant under noise. Turn noise off."
        subject.remark("observations", "noise", "unmeasured", text)

    channels = []
    unexplored = []
    first = 0
    for part in subject.about.parts:
        own = slice(first, first := first + part.width)
        for channel in channel_ranges("observation", part.name, low[own], high[own], part.image, noise=0):
            # A bound of zero marks a flag or a magnitude, unless it is just the bound of the whole array.
            marked = channel.index in part.from_zero and (len(part.from_zero) < part.width or part.width == 1)
            flag = (part.whole or marked) and not solved
            channels.append(channel)
            unexplored.append(not part.image and channel.high == 0 and bool(flag or rare[own].any()))
    return ChannelRanges(channels=channels, unexplored=unexplored, states=len(seen))


def _ends(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.where(np.isfinite(values), values, np.nan)
    return np.fmin.reduce(finite), np.fmax.reduce(finite)


def _constant(values: np.ndarray) -> np.ndarray:
    low, high = _ends(values)
    return high - low <= ROUNDING * np.maximum(np.abs([low, high]).max(0), 1e-3)


def _only_noise(subject: Subject, episodes: list[Episode]) -> np.ndarray:
    """Mark the channels that forget their last value and are as large at rest as in motion, if others do neither."""
    seen = [comparable(episode.inside) for episode in episodes if len(episode.inside) > 1]
    resting = [comparable(episode.inside) for episode in episodes if episode.idle]
    if not seen:
        return np.zeros(len(subject.channels), bool)
    before = np.concatenate([each[:-1] for each in seen])
    after = np.concatenate([each[1:] for each in seen])
    variance = np.maximum(before.var(0), 1e-300)
    memory = np.abs(((before - before.mean(0)) * (after - after.mean(0))).mean(0)) / variance
    forgets = memory < 4 / np.sqrt(len(before))
    alike = np.abs(np.concatenate(resting).var(0) / variance - 1) < 0.3
    return forgets & alike & (before != after).all(0) & ~subject.of_channels("image") & (memory > 0.5).any()


def _scattered(subject: Subject) -> list[np.ndarray]:
    """Observe states that random actions do not reach. If one breaks the environment, that is no finding."""
    seen: list[np.ndarray] = []
    for number in range(-(-min(SCATTERS, 2 * subject.effort.resets) // subject.about.worlds)):
        try:
            played = subject.play(wander(subject, 1, 1, number), seed_for(subject, number), scatter=number)
        except NotOffered:
            break
        except Broke as error:
            if error.kind != "exception":
                subject.restart()
                break
        else:
            seen += [episode.observations[1:] for episode in played]
    return seen
