"""flows.yaml: which projects `envassay serve` runs, when, and where."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, field_validator, model_validator

from envassay.manifests.errors import InputError
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.reading import read_yaml
from envassay.manifests.record import Backend, Record, Stored

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
CRON_FIELDS = 5
SHORTEST = timedelta(seconds=10)
LONGEST = timedelta(days=366)


def dask_address(text: str) -> str:
    if not re.fullmatch(r"((tcp|tls)://)?[^\s/]+:\d{1,5}", text):
        raise ValueError("should be a Dask scheduler's address, such as tcp://127.0.0.1:8786")
    return text


class Schedule(Record):
    cron: str | None = None
    """Minute, hour, day, month and weekday, or a name such as @daily."""
    interval: timedelta | None = None
    """Seconds, or a number with s, m, h or d."""
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _without_seconds(cls, given: str | None) -> str | None:
        # Prefect reads a sixth field as seconds, where other schedulers put them first or mean years.
        if given and len(given.split()) > CRON_FIELDS:
            raise ValueError('should be five fields, such as "0 2 * * *", with no seconds or years')
        return given

    @field_validator("interval", mode="before")
    @classmethod
    def _with_unit(cls, given: Any) -> Any:
        if given is None or isinstance(given, timedelta):
            return given
        found = re.fullmatch(r"(\d+(?:\.\d+)?) *(s|m|min|h|d)?", str(given).strip().lower())
        seconds = float(found[1]) * SECONDS[found[2] or "s"] if found else 0
        if not SHORTEST.total_seconds() <= seconds <= LONGEST.total_seconds():
            raise ValueError("should be from 10s to 366d, in seconds or with the unit s, m, h or d")
        return timedelta(seconds=seconds)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, given: str) -> str:
        zones = {name.lower(): name for name in available_timezones()}
        if given.lower() not in zones:
            raise ValueError("should be an IANA time zone, such as Europe/Berlin")
        return zones[given.lower()]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("should have either cron or interval")
        return self


class ServedProject(Record):
    path: str
    """Relative to the file."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")] | None = None
    """The deployment's. The folder's name by default."""
    backends: tuple[Backend, ...] = ()
    """Instead of the request's."""
    schedules: Annotated[tuple[Schedule, ...], Field(max_length=10)] = ()


class TaskRunner(Record):
    dask: Annotated[str, AfterValidator(dask_address)] | None = None
    """A scheduler's address. Without one, stages run in local processes."""
    processes: Annotated[int, Field(ge=1, le=256)] | None = None
    """For each run. By default about one a core, and at most 8."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.dask and self.processes:
            raise ValueError("should have either dask or processes")
        return self


class Flows(Stored):
    projects: Annotated[tuple[ServedProject, ...], Field(min_length=1, max_length=100)]
    task_runner: TaskRunner = Field(default_factory=TaskRunner)


def read_flows(path: Path) -> Flows:
    """Read flows.yaml, and give every project a name and an absolute path."""
    flows = read_yaml(path, Flows)
    projects = list[ServedProject]()
    for index, given in enumerate(flows.projects):
        folder = (path.parent / Path(given.path).expanduser()).resolve()
        if not (folder / folders.REQUEST).is_file():
            raise InputError(path, f"projects.{index}.path", f"{folder} is not a project: it has no {folders.REQUEST}")
        name = given.name or re.sub(r"[^A-Za-z0-9_]+", "-", folder.name).strip("-")[:60] or "project"
        if any(other.path == str(folder) for other in projects):
            raise InputError(path, f"projects.{index}.path", "is listed twice; one entry can have several schedules")
        if any(other.name == name for other in projects):
            raise InputError(path, f"projects.{index}.name", f"{name} is taken; give this project a name of its own")
        projects.append(given.model_copy(update={"path": str(folder), "name": name}))
    return flows.model_copy(update={"projects": tuple(projects)})
