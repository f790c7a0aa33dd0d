"""A page as data, rendered to Markdown or to one self-contained HTML file. All text is escaped on the way out."""

import base64
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar

from jinja2 import Environment, PackageLoader, StrictUndefined

Cell = str | int | float


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    text: str
    tone: str = ""
    """A verdict's or status's name, which colours it."""


@dataclass(frozen=True)
class Heading:
    kind: ClassVar = "heading"
    text: str
    tone: str = ""


@dataclass(frozen=True)
class Bullets:
    kind: ClassVar = "bullets"
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    kind: ClassVar = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    tones: Sequence[str] = ()
    """One for each row."""
    folded: str = ""
    """A label behind which a long table starts closed, in HTML."""


@dataclass(frozen=True)
class Image:
    kind: ClassVar = "image"
    data: bytes
    format: str
    caption: str

    @property
    def uri(self) -> str:
        return f"data:image/{self.format};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Curves:
    """Lines from 0 to 1 over steps. Drawn as inline SVG, whose bytes repeat on any machine."""

    kind: ClassVar = "curves"
    caption: str
    lines: dict[str, list[tuple[int, float]]]

    @property
    def steps(self) -> int:
        return max(step for line in self.lines.values() for step, _ in line)


@dataclass(frozen=True)
class IntervalRow:
    label: str
    span: tuple[float, float]
    intervals: dict[str, tuple[float, float] | None]
    """By what each is, from the widest bar to the thinnest."""
    logarithmic: bool = False

    def place(self, value: float) -> float:
        """Give a value's place along the row, from 0 to 1."""
        low, value, high = (math.log(v) if self.logarithmic else v for v in (self.span[0], value, self.span[1]))
        return (value - low) / (high - low)


@dataclass(frozen=True)
class Intervals:
    """Several intervals on one line for each row, as inline SVG."""

    kind: ClassVar = "intervals"
    caption: str
    rows: Sequence[IntervalRow]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.intervals))


@dataclass(frozen=True)
class PlanView:
    """Labelled rectangles and points to one scale, as inline SVG."""

    kind: ClassVar = "plan"
    caption: str
    areas: dict[str, tuple[float, float, float, float]]
    """The least x and y, and then the most."""
    marks: Sequence[tuple[str, float, float]]

    def place(self, x: float, y: float) -> tuple[float, float]:
        """Give a point's place in pixels, within 560 by 260."""
        points = [*(mark[1:] for mark in self.marks), *(ends for a in self.areas.values() for ends in (a[:2], a[2:]))]
        xs, ys = zip(*points, strict=True)
        scale = min(440 / (max(xs) - min(xs)), 210 / (max(ys) - min(ys)))
        return round(50 + scale * (x - min(xs)), 1), round(20 + scale * (max(ys) - y), 1)


Block = Text | Heading | Bullets | Table | Image | Curves | Intervals | PlanView


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    records: Sequence[str] = ()
    """The records that its figures come from, linked in a release."""


@dataclass(frozen=True)
class Document:
    title: str
    lead: Sequence[Block]
    sections: Sequence[Section] = field(default_factory=list)
    links: bool = False

    def html(self) -> bytes:
        return _templates().get_template("page.html.j2").render(page=self).encode()

    def markdown(self) -> bytes:
        return _templates().get_template("page.md.j2").render(page=self).encode()


def shown(value: Cell) -> str:
    if not isinstance(value, float):
        return str(value)
    return "0" if abs(value) < 1e-9 else f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"


def _plain_markdown(value: Cell) -> str:
    """Make one line in which nothing is markup. An underscore inside a word is none to begin with."""
    text = re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(shown(value).split()))
    return re.sub(r"^(\d*)([-+.)])(?= |[-+]|$)", r"\1\\\2", text)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("envassay.cards"),
        autoescape=lambda name: bool(name and ".html" in name),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"shown": shown, "md": _plain_markdown}
    return templates
