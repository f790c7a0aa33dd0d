"""Draws a region's shell distances. The same survey always gives the same bytes."""

import io

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from envassay.probes.built.shells import RegionSample

FULL_SCALE = 6.0
"""Millimetres: twice the default tolerance, and the same on every map so that maps can be compared."""
SURROUNDINGS = 8000


def heat_map(survey: RegionSample) -> bytes:
    """Draw two views of each shell as a PNG, with the worst samples on top and the rest of the shell in grey."""
    figure = Figure(figsize=(10, 3.1), dpi=90)
    figure.subplots_adjust(left=0.055, right=0.9, bottom=0.15, top=0.87, wspace=0.34)
    panels = iter(figure.subplots(1, 4))
    clouds = {"visual to collision": survey.visual, "collision to visual": survey.collision}
    measured = 1000 * np.concatenate([cloud.points for cloud in clouds.values()])
    if not len(measured):
        measured = np.zeros((1, 3))
    middle = (measured.min(axis=0) + measured.max(axis=0)) / 2
    reach = 0.6 * np.ptp(measured, axis=0).max() + 12
    # A tool's z axis is its approach, which reads best pointing down.
    downward = bool(survey.region.zones)
    for title, cloud in clouds.items():
        order = np.argsort(cloud.distances, kind="stable")
        points = 1000 * cloud.points[order]
        distances = np.minimum(1000 * cloud.distances[order], 2 * FULL_SCALE)
        stride = len(cloud.surroundings) // SURROUNDINGS + 1
        grey = 1000 * cloud.surroundings[::stride]
        for view in survey.views:
            panel = next(panels)
            across = "xyz".index(view[0])
            up = "xyz".index(view[1])
            panel.plot(grey[:, across], grey[:, up], ".", color="0.82", markersize=1.5, zorder=0)
            dots = panel.scatter(
                points[:, across], points[:, up], c=distances, s=4, lw=0, cmap="turbo", vmin=0, vmax=FULL_SCALE
            )
            sign = -1 if downward and view[1] == "z" else 1
            panel.set_xlim(middle[across] - reach, middle[across] + reach)
            panel.set_ylim(middle[up] - sign * reach, middle[up] + sign * reach)
            panel.set_aspect("equal")
            panel.set_title(f"{title}\n95% within {1000 * cloud.percentile:.1f} mm", fontsize=9, y=1)
            panel.set_xlabel(f"{view[0]} (mm)", fontsize=8)
            panel.set_ylabel(f"{view[1]} (mm)", fontsize=8, labelpad=0)
            panel.locator_params(nbins=4)
            panel.tick_params(labelsize=7)
    figure.colorbar(dots, cax=figure.add_axes((0.925, 0.2, 0.013, 0.62)), extend="max", label="mm")
    file = io.BytesIO()
    FigureCanvasAgg(figure).print_png(file, metadata={"Software": None})
    return file.getvalue()
