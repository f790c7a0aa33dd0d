"""Reads MuJoCo's clock across the steps of the explored episodes."""

import numpy as np

from envassay.manifests.evidence.simulation import ReadBack
from envassay.probes.needs import needs_physics
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

GATE = "runtime-binding"


def probe_clock(subject: Subject, episodes: list[Episode]) -> tuple[ReadBack, ...] | None:
    about = subject.about
    if about.timestep is None:
        subject.remark(GATE, "", "unmeasured", needs_physics(subject))
        return None
    # Only early steps, while a clock in single precision still resolves one, and not a step that ended on the way.
    clocks = [episode.physics["time"][: len(episode.inside)][:50] for episode in episodes]
    lasted = np.concatenate([np.diff(clock) for clock in clocks if (np.diff(clock) >= 0).all()] or [np.empty(0)])
    if not len(lasted):
        # A built environment has further read-backs, and one of them may say why its episodes end at once.
        check = "control period" if about.transparent else ""
        subject.remark(GATE, check, "unmeasured", "No episode lasted two steps with its clock running forward.")
        return None
    tolerance = about.timestep / 100
    period = about.period
    # A frame rate is often boilerplate, so it can confirm the period but not contradict it.
    if period is None and about.frame_rate and np.abs(lasted - 1 / about.frame_rate).max() <= tolerance:
        period = 1 / about.frame_rate
    if period is None:
        text = f"A step lasts {np.median(lasted):.5g} s, but no period is declared. Give the environment a `step_dt`."
        subject.remark(GATE, "", "unmeasured", text)
        return None
    # MuJoCo sets the clock of a world that diverges back to zero, which is sim-health's finding.
    worst = np.median(lasted) if subject.flags else lasted[np.abs(lasted - period).argmax()]
    return (ReadBack(name="control period", unit="s", recorded=period, measured=worst, tolerance=tolerance),)
