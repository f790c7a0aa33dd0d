"""Reads a table of method, task, run and score as people save it, and summarises each method."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from envassay.manifests.errors import InputError
from envassay.manifests.reading import read_text
from envassay.stats.aggregate import Floats, iqm, mean, median_of_task_means, optimality_gap
from envassay.stats.bootstrap import iqm_interval

MAX_TABLE_BYTES = 4 * 2**20
MAX_TITLE_LINES = 50
MAX_SCORE = 1e100  # so that no sum overflows
COLUMNS = ("method", "task", "run", "score")
SEPARATORS = ",;\t|"

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)\d*([{mark}]\d*)?([eE][+-]?\d+)?"  # plain or scientific
        rf"|[+-]?[1-9]\d{{0,2}}(?P<gap>[{other} '\u2019])\d{{3}}((?P=gap)\d{{3}})*([{mark}]\d*)?"  # in thousands
    )
    for mark, other in ((".", ","), (",", "."))
}
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


class MethodSummary(TypedDict):
    iqm: float
    interval: list[float]
    mean: float
    median: float
    optimality_gap: float
    runs: int
    """Of the task that has the fewest."""
    tasks: int
    notes: list[str]
    """Reasons to read these figures with care."""


class Summary(TypedDict):
    methods: dict[str, MethodSummary]


class _Row(NamedTuple):
    where: str
    method: str
    task: str
    run: str
    score: str


def summarise(path: Path) -> Summary:
    """Each method's point estimates, and the 95% interval of its IQM."""
    methods = read_scores(path)
    all_tasks = {task for scores in methods.values() for task in scores}
    return {
        "methods": {
            name: {
                "iqm": iqm(scores),
                "interval": list(iqm_interval(scores)),
                "mean": mean(scores),
                "median": median_of_task_means(scores),
                "optimality_gap": optimality_gap(scores),
                "runs": min(map(len, scores.values())),
                "tasks": len(scores),
                "notes": list(_notes(scores, all_tasks)),
            }
            for name, scores in methods.items()
        }
    }


def read_scores(path: Path) -> dict[str, dict[str, Floats]]:
    """Method -> task -> one score a run. Tasks are sorted by name, so the order of the rows changes no result."""
    lines = io.StringIO(read_text(path, MAX_TABLE_BYTES)).readlines()
    start, separator = _find_header(path, lines)
    rows = list(_rows(path, lines, start, separator))
    if not rows:
        raise InputError(path, f"line {start + 1}", "no scores follow the header")
    _refuse_repeats(path, rows)
    mark = _decimal_mark(rows, separator)
    methods: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        methods.setdefault(row.method, {}).setdefault(row.task, []).append(_score(path, row, mark))
    return {name: {task: np.array(tasks[task]) for task in sorted(tasks)} for name, tasks in methods.items()}


def _notes(scores: dict[str, Floats], all_tasks: set[str]) -> Iterator[str]:
    fewest, most = (pick(scores, key=lambda task: len(scores[task])) for pick in (min, max))
    if len(scores[fewest]) != len(scores[most]):
        yield (
            f"runs differ in number, from {len(scores[fewest])} ({fewest}) to {len(scores[most])} ({most}); "
            "tasks with more runs weigh more in the IQM and the optimality gap"
        )
    if len(scores[fewest]) == 1:
        yield f"a task with one run ({fewest}) shows no spread, so the interval is too narrow"
    if len(scores) < len(all_tasks):
        yield f"covers {len(scores)} of the file's {len(all_tasks)} tasks, so it is not comparable with every method"


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The index of the line that names the columns, and the separator that it uses."""
    fewest_missing, closest = list(COLUMNS), None
    for index, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for separator in SEPARATORS:
            names = _names(_split(line, separator))
            missing = [column for column in COLUMNS if column not in names]
            if not missing:
                return index, separator
            if len(missing) < len(fewest_missing):
                fewest_missing, closest = missing, f"line {index + 1}"
    problem = f"the header lacks {', '.join(fewest_missing)}" if closest else "no header was found"
    raise InputError(
        path, closest, f"{problem}; name the columns {', '.join(COLUMNS)}, between commas, semicolons or tabs"
    )


def _rows(path: Path, lines: list[str], start: int, separator: str) -> Iterator[_Row]:
    header = _names(_split(lines[start], separator))
    for column in COLUMNS:
        if header.count(column) > 1:
            raise InputError(path, f"line {start + 1}", f"two columns are named {column}; rename or remove one")
    positions = [header.index(column) for column in COLUMNS]

    # Sorting a file can move rows above its header, where they would pass for a title.
    for number, line in enumerate(lines[:start], 1):
        cells = _split(line, separator)
        if len(cells) > max(positions) and all(cells[i] for i in positions) and _marks(cells[positions[-1]]):
            raise InputError(path, f"line {number}", f"a score is above the header; move line {start + 1} to the top")

    for where, cells in _records(path, lines, start + 1, separator):
        if not any(cells) or _names(cells) == header:  # joined files repeat the header
            continue
        # If the last column may be empty, even an empty surplus cell can mean that the others have shifted.
        surplus = cells[len(header) :]
        if any(surplus) or (surplus and header[-1] not in COLUMNS):
            raise InputError(
                path,
                where,
                f"has {len(cells)} cells but the header has {len(header)}; "
                f"write decimals with a point, and quote a name that holds {separator!r}",
            )
        values = [cells[i] if i < len(cells) else "" for i in positions]
        if not all(values):
            raise InputError(path, where, f"has no {COLUMNS[values.index('')]}; fill it in or remove the row")
        yield _Row(where, *values)


def _records(path: Path, lines: list[str], start: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    # Strict, or a quote left open would swallow the rows after it; but strict also refuses padding after a quote.
    padding = re.compile(f'" +(?=[{separator}]|$)')
    unpadded = (padding.sub('"', line) for line in lines[start:])
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    where = f"line {start + 1}"
    try:
        for cells in reader:
            yield where, [_tidy(cell) for cell in cells]
            where = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(path, where, f"is not valid CSV ({error}); check its quotation marks") from None


def _split(line: str, separator: str) -> list[str]:
    try:
        return [_tidy(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []


def _tidy(cell: str) -> str:
    """One spelling for text that looks the same: spaces, accents, invisible marks and the minus sign."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", cell)).replace("−", "-").split())


def _names(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _refuse_repeats(path: Path, rows: list[_Row]) -> None:
    runs: dict[tuple[str, str, str], _Row] = {}
    spellings: dict[tuple[str, str], tuple[str, str]] = {}
    for row in rows:
        first = runs.setdefault((row.method, row.task, row.run), row)
        if first is not row:
            problem = f"run {row.run} of {row.method} on {row.task} is also on {first.where}; remove or renumber one"
            raise InputError(path, row.where, problem)
        for column, name in (("method", row.method), ("task", row.task)):
            loosely = unicodedata.normalize("NFKC", name).casefold().rstrip(".,;: ")
            spelling, where = spellings.setdefault((column, loosely), (name, row.where))
            if spelling != name:
                problem = f"{column} {name!r} is nearly {spelling!r} of {where}; spell them alike, or rename one"
                raise InputError(path, row.where, problem)


def _marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    return [mark for mark, number in _NUMBER.items() if number.fullmatch(text)]


def _decimal_mark(rows: list[_Row], separator: str) -> str | None:
    """The mark of the first score that can be read in only one way, or None if nothing settles it."""
    for row in rows:
        if len(marks := _marks(row.score)) == 1:
            return marks[0]
    # Spreadsheets separate with semicolons where 1.234 is a whole number.
    return None if separator == ";" else "."


def _score(path: Path, row: _Row, mark: str | None) -> float:
    text, marks = row.score, _marks(row.score)
    if not marks:
        raise InputError(path, row.where, f"score {text!r:.60} is not a finite number such as 0.25 or 1e-3")
    if (either := _THOUSANDS_OR_DECIMALS.fullmatch(text)) and either[1] != mark:
        whole, decimal = text.replace(either[1], ""), text.replace(",", ".")
        raise InputError(path, row.where, f"score {text!r} is ambiguous; write {whole} or {decimal}0")
    if mark and mark not in marks:
        problem = f"score {text!r:.60} does not use {mark!r} for decimals, as earlier rows do; use one mark throughout"
        raise InputError(path, row.where, problem)
    grouping = "." if mark == "," else ","
    score = float(re.sub(f"[{grouping} '\u2019]", "", text).replace(",", "."))
    if abs(score) > MAX_SCORE:
        raise InputError(path, row.where, f"score {text!r:.60} is past the limit of ±{MAX_SCORE:g}")
    return score
