"""What differs between two sets of records, in the words of the files that a person edits."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from envassay.manifests.inputs import folders
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.inputs.measurements import Measurements
from envassay.manifests.inputs.request import Request
from envassay.manifests.inputs.robot import Embodiment, Safety
from envassay.manifests.record import Record

Flat = dict[str, Any]
SHOWN_CHANGES = 3
USERS_OF_CODE = ("RewardDesign", "ObservationDesign", "TaskDesign")


class Change(Record):
    kind: Literal["input", "verdict", "figure", "record"]
    what: str
    before: Any
    after: Any
    """None where one side has no such entry."""

    def __str__(self) -> str:
        before, after = self.shown()
        if self.before is None or self.after is None:
            return f"{self.what} was {'added' if self.before is None else 'removed'}"
        return f"{self.what} changed" + ("" if _is_digest(self.after) else f" from {before} to {after}")

    def shown(self) -> tuple[str, str]:
        return _shown(self.before), _shown(self.after)


@dataclass(frozen=True)
class Snapshot:
    """A run or a release. Records are read as plain JSON, so that any two versions compare."""

    name: str
    digests: Mapping[str, str]
    load: Callable[[str], Any]
    verdicts: Mapping[str, str]

    def record(self, name: str) -> Any:
        return self.load(name) if name in self.digests else {}


def compare(before: Snapshot, after: Snapshot) -> list[Change]:
    """List the changes between two snapshots. A result that only one has, as when it is a `check`, is none."""
    return [
        *input_changes(before, after),
        *_in_both("verdict", before.verdicts, after.verdicts),
        *_in_both("figure", _figures(before), _figures(after)),
        *(change for change in _in_both("record", before.digests, after.digests) if change.what != "Decision"),
    ]


def input_changes(before: Snapshot, after: Snapshot) -> list[Change]:
    return differences("input", _inputs(before), _inputs(after))


def differences(kind: Any, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Change]:
    return [
        Change(kind=kind, what=name, before=before.get(name), after=after.get(name))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def summarised(changes: Sequence[object]) -> str:
    more = len(changes) - SHOWN_CHANGES
    return "; ".join(map(str, changes[:SHOWN_CHANGES])) + (f"; and {more} more" if more > 0 else "")


def flattened(value: Any, prefix: str = "") -> Flat:
    """Flatten a record to dotted keys.

    A mapping's order of keys is an entry too where it counts: that of terms is the order of a policy's inputs.
    """
    return dict(_leaves(value, prefix))


def _leaves(value: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        if len(value) > 1 and all(isinstance(item, dict) and "term" in item for item in value.values()):
            yield f"{prefix[:-1]} (order)", list(value)
        for key, item in value.items():
            yield from _leaves(item, f"{prefix}{key}.")
    elif value is not None:
        yield prefix[:-1], value


def _inputs(snapshot: Snapshot) -> Flat:
    robot = snapshot.record("RobotFiles")
    task = snapshot.record("TaskDesign")
    code = [snapshot.record(name).get("code", {}) for name in USERS_OF_CODE]
    outside = [snapshot.record(name).get("outside", {}) for name in USERS_OF_CODE]
    oracle = task.get("oracle")
    identity = snapshot.record("Identity")
    further = snapshot.record("FurtherFiles").get("packages", {})
    checkpoints = [snapshot.record(name) for name in snapshot.digests if name.startswith("CheckpointDesign.")]
    return {
        **flattened(_with_defaults(snapshot.record("Request"), Request), f"{folders.REQUEST}: "),
        **flattened(_with_defaults(snapshot.record("ExternalRequest"), ExternalRequest), f"{folders.REQUEST}: "),
        **identity.get("files", {}),
        **flattened(identity.get("versions"), "the version of "),
        **{each["checkpoint"]["policy"]: each["file"] for each in checkpoints},
        **flattened(_with_defaults(snapshot.record("Measurements"), Measurements), f"{folders.MEASUREMENTS}: "),
        **{name: digest for files in (*code, *outside) for name, digest in files.items()},
        **flattened(_with_defaults(robot.get("embodiment"), Embodiment), f"robot/{folders.EMBODIMENT}: "),
        **flattened(_with_defaults(robot.get("safety"), Safety), f"robot/{folders.SAFETY}: "),
        **flattened(robot.get("files"), "robot/"),
        **flattened(snapshot.record("AssetFiles").get("files"), "asset/"),
        **flattened({name: package["files"] for name, package in further.items()}, "the package of "),
        "the oracle's policy": oracle["policy"] if isinstance(oracle, dict) else None,
        "the backends": snapshot.record("Backends").get("names"),
    }


def _with_defaults(record: Any, kind: type[Record]) -> Any:
    """Fill in the keys that a later version added, since nobody edited those."""
    if not record:
        return record
    try:
        return kind.model_validate(record).model_dump(mode="json")
    except ValidationError:
        return record  # a later version wrote it


def _figures(snapshot: Snapshot) -> Flat:
    evaluation = snapshot.record("Evaluation")
    figures = {f"training range of {axis['name']}": axis["range"] for axis in snapshot.record("Scene").get("axes", ())}
    figures |= {
        f"success {label}": evaluation[key] for key, label in (("iqm", "IQM"), ("interval", "interval")) if evaluation
    }
    figures["success interval over seeds"] = evaluation.get("interval_over_seeds")
    figures["safety violations"] = (evaluation.get("any_violation") or {}).get("violations")
    figures |= {f"successes of seed {seed}": rate["successes"] for seed, rate in evaluation.get("by_seed", {}).items()}
    for name in snapshot.digests:
        kind, _, backend = name.partition(".")
        if kind == "RuntimeIdentity":
            figures |= flattened(snapshot.record(name)["versions"], "version of ")
        if kind == "ScriptedEpisodes":
            oracle = next(policy for policy in snapshot.record(name)["policies"] if policy["name"] == "oracle")
            figures[f"successes of the oracle on {backend}"] = oracle["successes"]
    return figures


def _in_both(kind: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Change]:
    return [change for change in differences(kind, before, after) if None not in (change.before, change.after)]


def _is_digest(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 64 and not value.strip("0123456789abcdef")


def _shown(value: Any) -> str:
    if value is None or _is_digest(value):
        return value[:12] if value else "none"
    return json.dumps(
        json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.6g}")), ensure_ascii=False
    )
