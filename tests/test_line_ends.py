"""Files whose line ends git has converted."""

import pytest

from envassay.manifests.line_ends import differs_only_in_line_ends
from envassay.manifests.record import sha256


@pytest.mark.parametrize(
    ("recorded", "found", "expected"),
    [
        (b"a\nb\n", b"a\r\nb\r\n", True),
        (b"a\r\nb\r\n", b"a\nb\n", True),
        (b"a\nb\n", b"a\r\nb\n", True),
        (b"a\nb\n", b"a\nb\n", False),
        (b"a\nb\n", b"a\r\nc\r\n", False),
        (b"a\nb\n", b"a\nb\n\n", False),
    ],
)
def test_converted_line_ends_are_told_from_an_edit(recorded, found, expected):
    assert differs_only_in_line_ends(found, sha256(recorded)) is expected
