"""Which parts of the context space training may use, and which are held out for evaluation.

Each of four axes is cut into quarters. A cell is held out when the exclusive-or of its four quarter numbers is zero,
so training sees every combination of any three axes and never a held-out combination of all four.
"""

from collections.abc import Sequence
from itertools import product

from envassay.manifests.design import Axis
from envassay.manifests.record import Record

QUARTERS = 4
CELL_AXES = ("mass", "friction", "x", "y")
AXES = (*CELL_AXES, "yaw")

# Multiplication by the two generators of GF(4), which makes the evaluated cells an orthogonal array.
_ALPHA, _BETA = (0, 2, 3, 1), (0, 3, 1, 2)


class Variant(Record):
    id: str
    cell: tuple[int, int, int, int]
    ranges: dict[str, tuple[float, float]]


def varies(axis: Axis) -> bool:
    return axis.range[1] > axis.range[0]


def cell_number(cell: Sequence[int]) -> int:
    return sum(quarter * QUARTERS**place for place, quarter in enumerate(reversed(cell)))


def held_out_variants(axes: Sequence[Axis]) -> tuple[Variant, ...]:
    """Up to 16 held-out cells, in which each quarter of each axis appears equally often."""
    by_name = {axis.name: axis for axis in axes}
    cells = set()
    for m, f in product(range(QUARTERS), repeat=2):
        x = _ALPHA[m] ^ _BETA[f]
        mass, friction = m * varies(by_name["mass"]), f * varies(by_name["friction"])
        cells.add((mass, friction, x, mass ^ friction ^ x))
    return tuple(
        Variant(
            id="m{}-f{}-x{}-y{}".format(*cell),
            cell=cell,
            ranges={name: quarter_range(by_name[name], quarter) for name, quarter in zip(CELL_AXES, cell, strict=True)},
        )
        for cell in sorted(cells)
    )


def quarter_range(axis: Axis, quarter: int) -> tuple[float, float]:
    low, high = axis.range
    return low + (high - low) * quarter / QUARTERS, low + (high - low) * (quarter + 1) / QUARTERS
