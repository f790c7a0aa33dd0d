"""Values in a model's file that are allowed, but look like a slip of units."""

import numpy as np

FULL_TURN = 2 * np.pi
MOST_TURNS = 5
"""A hinge that may turn further than this each way is usually left without limits."""


def hinge_doubts(ranges: dict[str, tuple[float, float]]) -> list[str]:
    """Question each hinge, given with its limits in radians, whose file may have mixed up degrees and radians."""
    spans = {name: high - low for name, (low, high) in ranges.items()}
    narrow = {name: np.degrees(span) for name, span in spans.items() if 0 < np.degrees(span) < 2 * FULL_TURN}
    wide = {name: span for name, span in spans.items() if 2 * MOST_TURNS * FULL_TURN < span <= 720}
    doubts = []
    if narrow:
        doubts.append(
            f"Is the whole range of {', '.join(f'{name} really {span:.2g}°' for name, span in narrow.items())}? "
            'MJCF and USD take degrees. If the file means radians, convert them, or add <compiler angle="radian"/>.'
        )
    if wide:
        doubts.append(
            f"Is the whole range of {', '.join(f'{name} really {span:.3g} rad' for name, span in wide.items())}? "
            "If the file means degrees, convert them to radians."
        )
    return doubts
