"""Files whose line ends git has converted."""

import shutil
import subprocess

import pytest

from envassay.drafting.attestation import attest_project
from envassay.drafting.example import create_example
from envassay.gates.lineage import lineage
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.line_ends import differs_only_in_line_ends
from envassay.manifests.record import sha256
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.upstream.writing.package import source_model

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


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


@pytest.fixture
def origin(shared, tmp_path):
    return shutil.copytree(shared("attested", lambda folder: create_example(folder, "pick")), tmp_path / "origin")


def git(folder, *arguments):
    settings = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *settings, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def commit(folder, autocrlf):
    git(folder, "init")
    git(folder, "config", "core.autocrlf", autocrlf)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Add the project")


def clone(origin, name, autocrlf):
    git(origin.parent, "clone", "-c", f"core.autocrlf={autocrlf}", origin, name)
    return origin.parent / name


def protect(origin):
    """Follows the finding's fix."""
    (origin / ".gitattributes").write_text("* -text\n")
    git(origin, "add", ".gitattributes")
    git(origin, "add", "--renormalize", ".")
    git(origin, "commit", "-m", "Keep line ends")


def findings(folder):
    project = open_project(folder)
    Runner(project, InProcess()).advance([stage for stage in graph.LOAD if stage.name != "load-check"])
    result = lineage.judge(project.ledger, None)
    assert result.verdict == ("fail" if result.findings else "pass"), result.reason
    return result.findings


@needs_git
def test_a_new_project_survives_a_clone_with_autocrlf(origin):
    commit(origin, "true")
    assert not findings(clone(origin, "clone", "true"))


@needs_git
def test_converted_line_ends_are_named_and_both_fixes_work(origin):
    (origin / ".gitattributes").unlink(missing_ok=True)
    commit(origin, "false")
    converted = clone(origin, "converted", "true")
    (finding,) = findings(converted)
    assert "line ends" in finding.message
    assert "* -text" in finding.fix
    with pytest.raises(InputError, match="only in its line ends"):
        attest_project(converted, "Ada")
    with pytest.raises(InputError, match="only in its line ends"):
        source_model(converted / "asset")
    assert not findings(clone(origin, "unconverted", "false"))
    protect(origin)
    assert not findings(clone(origin, "protected", "true"))


@needs_git
def test_a_robot_that_was_attested_with_crlf_and_committed_with_lf(origin):
    (origin / ".gitattributes").unlink(missing_ok=True)
    model = origin / "robot/arm.xml"
    model.write_bytes(model.read_bytes().replace(b"\n", b"\r\n"))
    attest_project(origin, "Ada")
    commit(origin, "input")
    (finding,) = findings(clone(origin, "converted", "false"))
    assert "line ends have changed in robot/arm.xml." in finding.message
    protect(origin)
    assert not findings(clone(origin, "protected", "false"))


def test_an_edit_beside_converted_line_ends_is_still_an_edit(origin):
    model = origin / "robot/arm.xml"
    usd = origin / "asset/assets/block/block.usda"
    model.write_bytes(model.read_bytes().replace(b"\n", b"\r\n").replace(b'kp="3000"', b'kp="300"'))
    usd.write_bytes(usd.read_bytes().replace(b"\n", b"\r\n"))
    assert [finding.check for finding in findings(origin)] == ["line-ends", "attestation"]
