"""Reads a table of method, task, run and score as people save it, and summarises each method."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.delimited import read_table
from envassay.stats.aggregate import Floats, iqm, mean, median_of_task_means, optimality_gap
from envassay.stats.bootstrap import iqm_interval

MAX_TABLE_BYTES = 4 * 2**20
COLUMNS = ("method", "task", "run", "score")


class MethodSummary(TypedDict):
    iqm: float
    interval: list[float]
    mean: float
    median: float
    optimality_gap: float
    runs: int
    """The number of runs of the task that has the fewest."""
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
    """Return each method's point estimates, and the 95% interval of its IQM."""
    methods = read_scores(path)
    all_tasks = {task for scores in methods.values() for task in scores}
    return {"methods": {name: _summarise_method(scores, all_tasks) for name, scores in methods.items()}}


def _summarise_method(scores: dict[str, Floats], all_tasks: set[str]) -> MethodSummary:
    return {
        "iqm": iqm(scores),
        "interval": list(iqm_interval(scores)),
        "mean": mean(scores),
        "median": median_of_task_means(scores),
        "optimality_gap": optimality_gap(scores),
        "runs": min(map(len, scores.values())),
        "tasks": len(scores),
        "notes": list(_notes(scores, all_tasks)),
    }


def read_scores(path: Path) -> dict[str, dict[str, Floats]]:
    """Read one score a run, by method and then by task.

    Tasks are sorted by name, so the order of the rows changes no result.
    """
    table = read_table(path, COLUMNS, MAX_TABLE_BYTES)
    rows = [_Row(where, *(cells[column] for column in COLUMNS)) for where, cells in table.rows]
    if not rows:
        raise InputError(path, table.header_line, "no scores follow the header")
    _refuse_repeats(path, rows)
    methods: dict[str, dict[str, list[float]]] = {}
    for row, (score,) in zip(rows, table.numbers(["score"]), strict=True):
        methods.setdefault(row.method, {}).setdefault(row.task, []).append(score)
    return {name: _sorted_by_task(tasks) for name, tasks in methods.items()}


def _sorted_by_task(tasks: dict[str, list[float]]) -> dict[str, Floats]:
    return {task: np.array(tasks[task]) for task in sorted(tasks)}


def _notes(scores: dict[str, Floats], all_tasks: set[str]) -> Iterator[str]:
    fewest = min(scores, key=lambda task: len(scores[task]))
    most = max(scores, key=lambda task: len(scores[task]))
    if len(scores[fewest]) != len(scores[most]):
        yield (
            f"runs differ in number, from {len(scores[fewest])} ({fewest}) to {len(scores[most])} ({most}); "
            "tasks with more runs weigh more in the IQM and the optimality gap"
        )
    if len(scores[fewest]) == 1:
        yield f"a task with one run ({fewest}) shows no spread, so the interval is too narrow"
    if len(scores) < len(all_tasks):
        yield f"covers {len(scores)} of the file's {len(all_tasks)} tasks, so it is not comparable with every method"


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
