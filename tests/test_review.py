"""Rejections, what `verify` says of a release that holds, and releases as they travel."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from envassay.commands.status import status
from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.learning import PolicyEpisodes
from envassay.manifests.signing.signers import load_key, public_line
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.replays import find_episode
from envassay.pipeline.runner import InProcess, Runner
from envassay.release.review import decide
from envassay.release.verification import verify
from tests.support.short_project import run_in_process


@pytest.fixture
def rejected(ran):
    """A project whose evidence a second reviewer has refused."""
    other = Ed25519PrivateKey.generate()
    with (ran / "allowed_signers").open("a") as signers:
        signers.write(f"safety@example.com {public_line(other)}\n")
    decide(ran, other, "reject", "the <b>force</b> limit is wrong")
    return ran


def card(folder):
    (path,) = folder.glob("out/releases/*/cards/environment-card.html")
    return path.read_text()


def marks(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): case[0].tag for case in cases if len(case) and case.get("name").startswith("release:")}


@pytest.mark.long
def test_another_signer_cannot_just_approve_what_was_rejected(rejected, key, envassay):
    refused = envassay("approve", rejected, "--key", key, "--reason", "fine by me", expect=1)
    assert "safety@example.com: the <b>force</b> limit is wrong" in refused.stderr and "--overrule" in refused.stderr
    assert "--reason" in envassay("approve", rejected, "--key", key, "--overrule", expect=2).stderr
    assert not (rejected / "out/releases").exists()
    page = (rejected / "out/reports/run.html").read_text()
    assert " --overrule</code>" in page and "The threshold min_seeds" in page


@pytest.mark.long
def test_an_overruled_rejection_is_in_the_release_and_on_the_card(rejected, key, envassay):
    done = envassay("approve", rejected, "--key", key, "--overrule", "--reason", "measured it again", "--json").json
    assert "overrules a rejection of the same evidence by safety@example.com" in card(rejected)
    assert "&lt;b&gt;force" in card(rejected) and "measured it again" in card(rejected)
    verified = envassay("verify", done["release"], "--signers", rejected / "allowed_signers", "--json").json
    assert verified["status"] == "passed" and verified["decision"]["rejections"][0]["reviewer"] == "safety@example.com"
    for output in (done, verified, envassay("status", rejected, "--json").json):
        assert any("overruled that (measured it again)" in note for note in output["notes"])
    (envelope,) = rejected.glob("out/releases/*/review/*")
    assert envelope.read_bytes() in {path.read_bytes() for path in rejected.glob("out/review/decisions/*")}


def test_a_rejection_outlives_its_signers_listing(rejected, key):
    (rejected / "allowed_signers").write_text(f"reviewer@example.com {public_line(load_key(key))}\n")
    state = status(open_project(rejected))
    assert state.status == "rejected" and "limit is wrong" in state.notes[0]
    with pytest.raises(RefusedError, match="was rejected"):
        decide(rejected, load_key(key), "approve", "")


def test_a_damaged_rejection_does_not_vanish(rejected, key):
    (signed,) = rejected.glob("out/review/decisions/*")
    signed.write_bytes(signed.read_bytes()[:-1])
    with pytest.raises(RefusedError, match="may have been a rejection"):
        decide(rejected, load_key(key), "approve", "")


def test_a_new_name_does_not_wipe_a_rejection_from_the_card(rejected, key):
    update_yaml(rejected / "request.yaml", {"name": "fresh start"})
    assert run_in_process(rejected).status == "review_required"
    with pytest.raises(InputError, match="nobody has rejected"):
        decide(rejected, load_key(key), "approve", "why not", overrule=True)
    decide(rejected, load_key(key), "approve", "")
    assert "was rejected by safety@example.com" in card(rejected)


@pytest.mark.long
def test_verify_shows_each_caveat_and_strict_refuses_it(ran, key, envassay, tmp_path):
    release = decide(ran, load_key(key), "approve", "", throwaway=True).release
    junit = ("--junit", tmp_path / "gates.xml")
    signers = ("--signers", ran / "allowed_signers")
    caveats = ("release:signer", "release:key", "release:thresholds")

    printed = envassay("verify", release, *junit).stdout
    assert all(text in printed for text in ("untrusted", "throwaway", "min_success_iqm 0 (default 0.8)"))
    assert marks(junit[1]) == dict.fromkeys(caveats, "skipped")

    result = envassay("verify", release, "--strict", "--json", *junit, expect=1).json
    assert [caveat["subject"] for caveat in result["caveats"]] == ["signer", "key", "thresholds"]
    assert result["loosened"]["min_seeds"] == [2, 5] and len(result["problems"]) == 3
    assert marks(junit[1]) == dict.fromkeys(caveats, "failure")

    envassay("verify", release, "--strict", *signers, *junit, expect=1)
    assert marks(junit[1]) == dict.fromkeys(caveats[1:], "failure")


@pytest.mark.long
def test_replay_calls_an_episode_what_the_evaluation_does(ran, monkeypatch):
    from envassay.probes.built import evaluation

    monkeypatch.setattr(evaluation, "outcomes", lambda episodes, _: ["success"] * 3 + ["penetration"] * 13)
    project = open_project(ran)
    Runner(project, InProcess(), ["evaluate:0"]).advance([*graph.CHECK, *graph.TRAIN, graph.BY_NAME["evaluate"]])
    played = project.ledger.require(PolicyEpisodes, 0)
    assert played.tape.outcomes[: len(played.outcomes)] == played.outcomes
    assert find_episode(project.ledger, "seed-0", None).number == 3


@pytest.mark.long
def test_what_a_file_browser_leaves_breaks_nothing(after_release, envassay):
    (release,) = after_release.glob("out/releases/*")
    for folder in (release, release / "cards", release.parent, after_release / "out/review/decisions"):
        for name in (".DS_Store", "Thumbs.db", "._signature.dsse.json"):
            (folder / name).write_bytes(b"\0\0\0\1Bud1")
    verified = verify(release, after_release / "allowed_signers")
    assert verified.status == "passed" and ".DS_Store" in verified.notes[-1]
    assert envassay("status", after_release, "--json").json["status"] == "released"
    assert envassay("run", after_release, "--json").json["status"] == "released"
    (release / ".hidden.py").touch()
    assert verify(release).problems == (".hidden.py is not covered by the signature",)


@pytest.mark.long
def test_no_command_writes_into_a_release(released, envassay, tmp_path):
    release = shutil.copytree(released, tmp_path / "release")
    before = set(release.rglob("*"))
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    envassay("status", release / "project", **cache)
    envassay("smoke", ".", cwd=release / "project", **cache)
    assert set(release.rglob("*")) == before and verify(release).problems == ()


def test_a_release_survives_a_clone_with_autocrlf(released, tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    shutil.copytree(released, tmp_path / "origin/release")
    git("init", "origin")
    git("-C", "origin", "add", ".")
    git("-C", "origin", "commit", "-m", "Release")
    git("clone", "-c", "core.autocrlf=true", "origin", "clone")
    assert verify(tmp_path / "clone/release").problems == ()


def test_converted_line_ends_are_named_as_the_cause(released, tmp_path):
    release = shutil.copytree(released, tmp_path / "release")
    for path in release.glob("records/*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (problem,) = verify(release).problems
    assert "line ends" in problem and "core.autocrlf=false" in problem
