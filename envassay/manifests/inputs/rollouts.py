"""Reads logged rollouts from CSV or NPZ files: a row for each control step, and a named column for each number."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.delimited import read_table

MAX_LOG_BYTES = 32 * 2**20
MAX_EPISODES = 100
MIN_ROWS = 10
MAX_ROWS = 2001
PERIOD_SLACK = 0.02
"""The share of the control period by which an episode's mean step may differ from it."""
STEP_SLACK = 0.3
"""The share of the control period by which a single step may differ from it."""
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Rollout:
    file: Path
    name: str
    columns: Columns

    def __len__(self) -> int:
        return len(self.columns["time"])

    def error(self, column: str, message: str) -> InputError:
        return InputError(self.file, f"episode {self.name}, {column}", message)


class Logs(NamedTuple):
    rollouts: list[Rollout]
    unused_columns: list[str]


class _LogFile(NamedTuple):
    episodes: list[str]
    """The episode that each row belongs to."""
    columns: Columns
    unused_columns: list[str]


def read_rollouts(paths: Sequence[Path], required: Sequence[str], optional: Sequence[str], period: float) -> Logs:
    """Read the episodes of every log, and list the columns that were not used. Names are in lower case."""
    rollouts = list[Rollout]()
    unused = dict[str, None]()
    for path in paths:
        read = _read_npz if path.suffix.lower() == ".npz" else _read_csv
        episodes, columns, others = read(path, ["time", *required, *optional])
        missing = [name for name in ("time", *required) if name not in columns]
        if missing:
            raise InputError(path, None, f"lacks the columns {', '.join(missing)}")
        if not episodes:
            raise InputError(path, None, "holds no rows")
        if rollouts and set(columns) != set(rollouts[0].columns):
            differing = ", ".join(sorted(set(columns) ^ set(rollouts[0].columns)))
            raise InputError(path, None, f"differs from {rollouts[0].file} in the columns {differing}")
        if len(rollouts) + len(set(episodes)) > MAX_EPISODES:
            raise InputError(path, None, f"takes the logs past the limit of {MAX_EPISODES} episodes")
        rollouts += _episodes(path, episodes, columns, period)
        unused |= dict.fromkeys(others)
    return Logs(rollouts, list(unused))


def _read_csv(path: Path, wanted: Sequence[str]) -> _LogFile:
    table = read_table(path, ("episode", "time"), MAX_LOG_BYTES)
    names = [name for name in wanted if name in table.header]
    values = np.array(table.numbers(names)).reshape(-1, len(names))
    others = [name for name in table.header if name not in (*names, "episode", "")]
    episodes = [row.cells["episode"] for row in table.rows]
    return _LogFile(episodes, dict(zip(names, values.T, strict=True)), others)


def _read_npz(path: Path, wanted: Sequence[str]) -> _LogFile:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_LOG_BYTES:
                raise InputError(path, None, f"unpacks to more than the limit of {MAX_LOG_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as stored:
            keys = {key.strip().casefold(): key for key in stored.files}
            arrays = {name: np.asarray(stored[keys[name]]) for name in ("episode", *wanted) if name in keys}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(path, None, f"cannot be read as plain NumPy arrays: {error}") from None
    if "episode" not in arrays:
        raise InputError(path, None, "lacks the array episode")
    for name, values in arrays.items():
        if values.ndim != 1 or values.shape != arrays["episode"].shape:
            raise InputError(path, name, f"should hold one entry a row, as episode does, not the shape {values.shape}")
        if name != "episode" and not (values.dtype.kind in "fiub" and np.isfinite(values).all()):
            raise InputError(path, name, "should hold finite numbers")
    episodes = list(map(str, arrays.pop("episode").tolist()))
    others = [name for name in keys if name not in (*arrays, "episode")]
    return _LogFile(episodes, {name: values.astype(float) for name, values in arrays.items()}, others)


def _episodes(path: Path, episodes: list[str], columns: Mapping[str, np.ndarray], period: float) -> Iterator[Rollout]:
    labels = np.array(episodes, dtype=object)
    for name in dict.fromkeys(episodes):
        rows = np.flatnonzero(labels == name)
        rows = rows[np.argsort(columns["time"][rows], kind="stable")]
        rollout = Rollout(path, name, {column: values[rows] for column, values in columns.items()})
        if not MIN_ROWS <= len(rows) <= MAX_ROWS:
            raise rollout.error("time", f"has {len(rows)} rows; an episode may have {MIN_ROWS} to {MAX_ROWS}")
        steps = np.diff(rollout.columns["time"])
        if not abs(np.median(steps) / period - 1) < STEP_SLACK:
            message = f"advances by {np.median(steps):.4g} a row; log in seconds, once a control step of {period:g} s"
            raise rollout.error("time", message)
        if abs(steps / period - 1).max() > STEP_SLACK:
            after = rollout.columns["time"][abs(steps - period).argmax()]
            raise rollout.error("time", f"a row is missing or repeated after {after:.10g} s")
        if abs(steps.mean() / period - 1) > PERIOD_SLACK:
            raise rollout.error("time", f"advances by {steps.mean():.4g} s a row, but a control step is {period:g} s")
        yield rollout
