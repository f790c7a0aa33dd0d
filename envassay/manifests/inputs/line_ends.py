"""Tells a file whose line ends were converted, as git does with `core.autocrlf`, from one that was edited."""

from envassay.manifests.record import sha256

GIT_ATTRIBUTES = """\
# Files are identified by their digests, so git must not convert their line ends.
* -text
"""
RESTORE_LINE_ENDS = (
    "Where the project was attested, add the line `* -text` to its .gitattributes, run `git add .gitattributes` and "
    "`git add --renormalize .`, commit, and clone again. If git only added the carriage returns here, "
    "`git clone -c core.autocrlf=false URL` is enough."
)


def differs_only_in_line_ends(data: bytes, recorded: str) -> bool:
    """Say whether `data` misses the recorded SHA-256, but has it once all its lines end in LF, or all in CRLF."""
    if sha256(data) == recorded:
        return False
    with_lf = data.replace(b"\r\n", b"\n")
    with_crlf = with_lf.replace(b"\n", b"\r\n")
    return recorded in (sha256(with_lf), sha256(with_crlf))
