"""Which parts of the context space training may use, and which are held out for evaluation.

Each of a scene's first four axes is cut into equally likely quarters. A cell is held out when the exclusive-or of its
quarter numbers is zero, so training sees every combination of any three axes and never a held-out one of all four.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from operator import xor

from envassay.manifests.inputs.axes import Axis
from envassay.manifests.record import Digest, Record, canonical_json, sha256

QUARTERS = 4
CELL_AXES = ("mass", "friction", "x", "y")
AXES = (*CELL_AXES, "yaw")
"""The first five axes of a scene with an object. Other scenes have as many, and the third and fourth always vary."""

# Multiplication by the two generators of GF(4), which makes the evaluated cells an orthogonal array.
_ALPHA = (0, 2, 3, 1)
_BETA = (0, 3, 1, 2)


class Variant(Record):
    id: str
    cell: tuple[int, ...]
    """A quarter for each axis of `ranges`, in their order."""
    ranges: dict[str, tuple[float, float]]
    checksum: Digest


def cell_number(cell: Sequence[int]) -> int:
    return sum(quarter * QUARTERS**place for place, quarter in enumerate(reversed(cell)))


def is_held_out(cell: Sequence[int]) -> bool:
    return reduce(xor, cell) == 0


def cell_of(axes: Sequence[Axis], values: Mapping[str, float]) -> tuple[int, ...]:
    shares = (axis.share(values[axis.name]) for axis in axes[: len(CELL_AXES)])
    return tuple(min(int(share * QUARTERS), QUARTERS - 1) for share in shares)


def held_out_variants(axes: Sequence[Axis]) -> tuple[Variant, ...]:
    """Up to 16 held-out cells, in which each quarter of each axis appears equally often."""
    cell_axes = axes[: len(CELL_AXES)]
    cells = set()
    for one, other in product(range(QUARTERS), repeat=2):
        first = one * cell_axes[0].varies
        second = other * cell_axes[1].varies
        third = _ALPHA[one] ^ _BETA[other]
        cells.add((first, second, third, first ^ second ^ third))
    variants = []
    for cell in sorted(cells):
        quarters = list(zip(cell_axes, cell, strict=True))
        ranges = {
            axis.name: (axis.quantile(quarter / QUARTERS), axis.quantile((quarter + 1) / QUARTERS))
            for axis, quarter in quarters
        }
        name = "-".join(f"{axis.name[0]}{quarter}" for axis, quarter in quarters)
        variants.append(Variant(id=name, cell=cell, ranges=ranges, checksum=sha256(canonical_json(ranges))))
    return tuple(variants)


def seed_blocks() -> tuple[Variant, ...]:
    """Stand in for the variants of a subject whose axes cannot be set. Each is a block of held-out seeds."""
    names = [f"block-{number}" for number in range(QUARTERS**2)]
    return tuple(Variant(id=name, cell=(), ranges={}, checksum=sha256(name.encode())) for name in names)
