"""The base of every record, and the digests that identify records and files."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Vec3 = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Quat = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Backend = Literal["mujoco", "mujoco-warp"]


class Record(BaseModel):
    """Immutable, closed to unknown keys, and able to store a measured NaN so that a gate can refuse it."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="strings", defer_build=True, use_attribute_docstrings=True
    )

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    def content_digest(self) -> str:
        return sha256(self.to_bytes())

    def stated_digest(self) -> str:
        """Digest what differs from the defaults, so that a new field leaves an attestation or a contract valid."""
        return sha256(self.model_dump_json(exclude_defaults=True).encode())


class Stored(Record):
    """A record that is a file of its own, and so names its format."""

    format_version: Literal[1] = 1

    def views(self) -> Iterable[Record]:
        """Give the measurements inside it that any kind of subject has, so that one rule can judge them."""
        return ()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def canonical_json(value: Any) -> bytes:
    """Sorted keys, no spaces, ASCII, no NaN: the form that upstream digests and seals too."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()
