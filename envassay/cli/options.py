"""Arguments that several commands share."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

if TYPE_CHECKING:
    from envassay.manifests.inputs.objective import Objective
    from envassay.manifests.record import Backend


class BackendName(StrEnum):
    mujoco = "mujoco"
    warp = "mujoco-warp"


class Activation(StrEnum):
    elu = "elu"
    relu = "relu"
    tanh = "tanh"
    silu = "silu"


Folder = Annotated[Path, Argument(metavar="DIR", help="The project's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object; progress goes to standard error.")]
Backends = Annotated[
    list[BackendName] | None,
    Option("--backend", help="Simulate with this backend, whatever request.yaml says. Repeat it for several."),
]
Rerun = Annotated[list[str] | None, Option(metavar="STAGE", help="Run this stage even if its result is stored.")]
Expect = Annotated[str | None, Option(metavar="DIGEST", help="Refuse unless the project's inputs have this digest.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write the verdicts as JUnit XML, for CI.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run the stages on this Dask scheduler's workers.")]
Server = Annotated[str | None, Option(metavar="URL", help="Use this Prefect API instead of starting a server.")]
ObjectiveTerm = Annotated[
    str | None,
    Option(
        "--objective",
        metavar="MODULE:CALLABLE",
        help="For a task without a success flag: "
        "a function f(env, observation, info) that scores each step from 0 to 1.",
    ),
]
PassMark = Annotated[float | None, Option(help="An episode succeeds if its mean score reaches this. By default 0.8.")]
Key = Annotated[
    Path | None, Option(metavar="FILE", help="The reviewer's OpenSSH Ed25519 private key. Without it, you are asked.")
]


def _writable_video(path: Path | None) -> Path | None:
    if path:
        from envassay.films.video import require_format

        require_format(path)
    return path


Video = Annotated[
    Path | None,
    Option(metavar="FILE", help="Also write the replay as a .gif, .webp or .mp4 file.", callback=_writable_video),
]


def backend_names(chosen: list[BackendName] | None) -> list["Backend"]:
    return [cast("Backend", name.value) for name in chosen or ()]


def keywords_of(text: str) -> dict[str, Any]:
    from envassay.manifests.errors import InputError

    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("--kwargs", None, """should be a JSON object, such as '{"env_name": "reach-v3"}'""")
    return given


def objective_of(term: str | None, pass_mark: float | None) -> "Objective":
    from envassay.manifests.errors import InputError
    from envassay.manifests.inputs.objective import Objective
    from envassay.manifests.inputs.reading import validate

    if pass_mark is None:
        return validate("--objective", {"term": term}, Objective)
    if not term:
        raise InputError("--pass-mark", None, "needs an --objective")
    return validate("--objective", {"term": term, "pass_mark": pass_mark}, Objective)
