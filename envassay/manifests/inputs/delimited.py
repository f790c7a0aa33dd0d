"""Reads a table of text as people save it: any separator or decimal mark, a title above it, empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.reading import read_text

MAX_TITLE_LINES = 50
MAX_NUMBER = 1e100  # so that no sum overflows
SEPARATORS = ",;\t|"

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)\d*([{mark}]\d*)?([eE][+-]?\d+)?"  # plain or scientific
        rf"|[+-]?[1-9]\d{{0,2}}(?P<gap>[{other} '\u2019])\d{{3}}((?P=gap)\d{{3}})*([{mark}]\d*)?"  # in thousands
    )
    for mark, other in ((".", ","), (",", "."))
}
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")


class Row(NamedTuple):
    where: str
    """The row's line, as an error names it."""
    cells: dict[str, str]


class _Record(NamedTuple):
    where: str
    cells: list[str]


class _Header(NamedTuple):
    line_index: int
    separator: str


@dataclass(frozen=True)
class DelimitedTable:
    path: Path
    separator: str
    header_line: str
    header: list[str]
    """The columns' names, in lower case."""
    rows: list[Row]

    def numbers(self, columns: Sequence[str]) -> list[list[float]]:
        _require_once(self.path, self.header_line, self.header, columns)
        mark = self._decimal_mark(columns)
        numbers = []
        for row in self.rows:
            numbers.append([_number(self.path, row.where, name, row.cells[name], mark) for name in columns])
        return numbers

    def _decimal_mark(self, columns: Sequence[str]) -> str | None:
        """Return the mark of the first number that can be read in only one way, or None if nothing settles it."""
        for row in self.rows:
            for name in columns:
                marks = _marks(row.cells[name])
                if len(marks) == 1:
                    return marks[0]
        # Spreadsheets separate with semicolons where 1.234 is a whole number.
        return None if self.separator == ";" else "."


def read_table(path: Path, required: Sequence[str], limit: int) -> DelimitedTable:
    """Read a table, whose header is the first line that names the required columns. The last of those holds numbers."""
    lines = io.StringIO(read_text(path, limit)).readlines()
    start, separator = _find_header(path, lines, required)
    header = _names(_split(lines[start], separator))
    where = f"line {start + 1}"
    _require_once(path, where, header, required)
    positions = [header.index(column) for column in required]
    # Sorting a file can move rows above its header, where they would pass for a title.
    for number, line in enumerate(lines[:start], 1):
        cells = _split(line, separator)
        is_filled = len(cells) > max(positions) and all(cells[position] for position in positions)
        if is_filled and _marks(cells[positions[-1]]):
            raise InputError(path, f"line {number}", f"a {required[-1]} is above the header; move {where} to the top")
    return DelimitedTable(path, separator, where, header, list(_rows(path, lines, start, separator, required)))


def _require_once(path: Path, where: str, header: list[str], columns: Sequence[str]) -> None:
    for column in columns:
        if header.count(column) > 1:
            raise InputError(path, where, f"two columns are named {column}; rename or remove one")


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> _Header:
    """Find the line that names the columns, and the separator that it uses."""
    fewest_missing = list(required)
    closest = None
    for index, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for separator in SEPARATORS:
            names = _names(_split(line, separator))
            missing = [column for column in required if column not in names]
            if not missing:
                return _Header(index, separator)
            if len(missing) < len(fewest_missing):
                fewest_missing = missing
                closest = f"line {index + 1}"
    problem = f"the header lacks {', '.join(fewest_missing)}" if closest else "no header was found"
    raise InputError(
        path, closest, f"{problem}; name the columns {', '.join(required)}, between commas, semicolons or tabs"
    )


def _rows(path: Path, lines: list[str], start: int, separator: str, required: Sequence[str]) -> Iterator[Row]:
    header = _names(_split(lines[start], separator))
    for where, cells in _records(path, lines, start + 1, separator):
        if not any(cells) or _names(cells) == header:  # joined files repeat the header
            continue
        # If the last column may be empty, even an empty surplus cell can mean that the others have shifted.
        surplus = cells[len(header) :]
        if any(surplus) or (surplus and header[-1] not in required):
            raise InputError(
                path,
                where,
                f"has {len(cells)} cells but the header has {len(header)}; "
                f"write decimals with a point, and quote a name that holds {separator!r}",
            )
        named = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        for column in required:
            if not named[column]:
                raise InputError(path, where, f"has no {column}; fill it in or remove the row")
        yield Row(where, named)


def _records(path: Path, lines: list[str], start: int, separator: str) -> Iterator[_Record]:
    # Strict, or a quote left open would swallow the rows after it; but strict also refuses padding after a quote.
    padding = re.compile(f'" +(?=[{separator}]|$)')
    unpadded = (padding.sub('"', line) for line in lines[start:])
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    where = f"line {start + 1}"
    try:
        for cells in reader:
            yield _Record(where, [_tidy(cell) for cell in cells])
            where = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(path, where, f"is not valid CSV ({error}); check its quotation marks") from None


def _split(line: str, separator: str) -> list[str]:
    try:
        return [_tidy(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []


def _tidy(cell: str) -> str:
    """Give one spelling to text that looks the same: spaces, accents, invisible marks and the minus sign."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFC", cell))
    return " ".join(visible.replace("−", "-").split())


def _names(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _marks(text: str) -> list[str]:
    """List the decimal marks under which the text is a number."""
    return [mark for mark, number in _NUMBER.items() if number.fullmatch(text)]


def _number(path: Path, where: str, column: str, text: str, mark: str | None) -> float:
    marks = _marks(text)
    what = f"{column} {text!r:.60}"
    if not marks:
        raise InputError(path, where, f"{what} is not a finite number such as 0.25 or 1e-3")
    ambiguous = _THOUSANDS_OR_DECIMALS.fullmatch(text)
    if ambiguous and ambiguous["mark"] != mark:
        whole = text.replace(ambiguous["mark"], "")
        decimal = text.replace(",", ".")
        raise InputError(path, where, f"{what} is ambiguous; write {whole} or {decimal}0")
    if mark and mark not in marks:
        problem = f"{what} does not use {mark!r} for decimals, as earlier rows do; use one mark throughout"
        raise InputError(path, where, problem)
    grouping = "." if mark == "," else ","
    value = float(re.sub(f"[{grouping} '\u2019]", "", text).replace(",", "."))
    if abs(value) > MAX_NUMBER:
        raise InputError(path, where, f"{what} is past the limit of ±{MAX_NUMBER:g}")
    return value
