"""A message is a JSON object and the bytes of its numeric arrays. Nothing in one is ever run or unpickled."""

from __future__ import annotations

import json
import math
import struct
from typing import IO, Any

import numpy as np

LENGTH = struct.Struct("<I")
MOST_BYTES = 2**31


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    arrays = {name: value for name, value in message.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in message.items() if name not in arrays}
    header = json.dumps([plain, [[name, array.dtype.str, array.shape] for name, array in arrays.items()]]).encode()
    stream.write(b"".join([LENGTH.pack(len(header)), header, *(array.tobytes() for array in arrays.values())]))
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    message, arrays = json.loads(_read(stream, LENGTH.unpack(_read(stream, LENGTH.size))[0]))
    for name, code, shape in arrays:
        dtype = np.dtype(code)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} is not an array of numbers")
        message[name] = np.frombuffer(_read(stream, dtype.itemsize * math.prod(shape)), dtype).reshape(shape)
    return message


def _read(stream: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= MOST_BYTES:
        raise ValueError(f"a message of {size} bytes is too long")
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
