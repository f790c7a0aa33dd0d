"""A recorded episode beside the oracle's: an animation, and each term's reward over time."""

import io
import json
import os
import subprocess
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from safetensors.numpy import load

from envassay.manifests.evidence.simulation import Tape
from envassay.manifests.inputs.design import Scene
from envassay.manifests.store.objects import Store

RENDER_SECONDS = 120


@dataclass(frozen=True)
class Clip:
    title: str
    qpos: np.ndarray
    rewards: dict[str, np.ndarray]


def read_clip(store: Store, tape: Tape, episode: int) -> Clip:
    arrays = load(zlib.decompress(store.get(tape.file)))
    length = int(arrays["lengths"][episode])
    return Clip(
        f"{tape.policies[episode]}: {tape.outcomes[episode]}",
        arrays["qpos"][: length + 1, episode],
        dict(zip(tape.terms, arrays["rewards"][:length, episode].T, strict=True)),
    )


def plot_rewards(clips: Sequence[Clip], period: float | None) -> bytes:
    """Plot against time, or against the step if the control period is not known."""
    figure = Figure(figsize=(max(4.6 * len(clips), 6.4), 2.9), layout="constrained")
    panels = figure.subplots(1, len(clips), sharex=True, sharey=True, squeeze=False)[0]
    for panel, clip in zip(panels, clips, strict=True):
        times = (period or 1) * np.arange(1, len(clip.qpos))
        lines = [panel.plot(times, paid, lw=1.3)[0] for paid in clip.rewards.values()]
        panel.set(xlabel="time (s)" if period else "step", title=clip.title)
        panel.spines[["top", "right"]].set_visible(False)
    # Logarithmic past the small payments, which a success bonus would otherwise flatten.
    panels[0].set_yscale("symlog", linthresh=0.1)
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("weighted reward a step")
    legend = figure.legend(lines, [name[:30] for name in clips[0].rewards], loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def animate(store: Store, scene: Scene, clips: Sequence[Clip]) -> bytes | None:
    """Draw a GIF, or return None without OpenGL.

    It is drawn in another process, since a broken driver can crash its host.
    """
    request = {
        "mjcf": store.get(scene.mjcf).decode(),
        "period": scene.design.timing.period,
        "clips": [(clip.title, clip.qpos.tolist()) for clip in clips],
    }
    platform = {"MUJOCO_GL": "egl"} if sys.platform == "linux" else {}
    try:
        drawn = subprocess.run(
            [sys.executable, "-P", "-m", "envassay.cards.animation"],
            input=json.dumps(request).encode(),
            capture_output=True,
            env=platform | dict(os.environ),
            timeout=RENDER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return None
    return drawn.stdout if drawn.stdout.startswith(b"GIF") else None
