"""The demo at its default thresholds: the one test whose policies deserve their release."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from envassay.manifests.signing.signers import load_key, public_line
from envassay.release.caveats import TOPICS

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("demo")]


@pytest.fixture(scope="module")
def demo(envassay, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "pick"
    return folder, envassay("demo", folder, "--json").json


def test_the_demo_is_released_under_gate_set_2_with_nothing_loosened(demo):
    _, result = demo
    assert (result["status"], result["gate_set"], result["loosened"]) == ("released", 2, {})
    assert [caveat["subject"] for caveat in result["caveats"]] == ["key"]
    figures = json.loads(Path(result["release"], "records/Evaluation.json").read_text())
    card = Path(result["release"], "cards/environment-card.md").read_text()
    assert f"{figures['overall']['successes']} of 640 episodes succeed" in card


def test_replay_lists_the_outcomes_that_were_counted(demo, envassay):
    folder, result = demo
    listed = envassay("replay", folder, "--list", "--json").json["episodes"]
    for seed in range(5):
        counted = json.loads(Path(result["release"], f"records/PolicyEpisodes.{seed}.json").read_text())
        assert listed[f"seed-{seed}"] == counted["outcomes"]


def test_strict_admits_it_only_once_a_person_has_signed(demo, key, envassay, tmp_path):
    folder, result = demo
    refused = envassay("verify", result["release"], "--signers", folder / "allowed_signers", "--strict", expect=1)
    assert "throwaway" in refused.stdout

    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("wandb", "prefect", "releases"))
    (copy / "allowed_signers").write_text(f"reviewer@example.com {public_line(load_key(key))}\n")
    release = envassay("approve", copy, "--key", key, "--json").json["release"]
    envassay("verify", release, "--strict", expect=1)
    envassay("verify", release, "--strict", "--signers", copy / "allowed_signers", "--junit", tmp_path / "gates.xml")
    cases = ElementTree.parse(tmp_path / "gates.xml").iter("testcase")
    assert [len(case) for case in cases if case.get("name").startswith("release:")] == [0] * len(TOPICS)
