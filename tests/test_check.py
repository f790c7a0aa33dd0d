"""`check` and `replay` on an exploitable reward, through the command line."""

import shutil
import subprocess
import sys

import pytest

from tests.faults.harness import Case, plant
from tests.faults.reward_faults import term

pytestmark = pytest.mark.xdist_group("check")


@pytest.mark.long
def test_the_json_follows_the_contract(blocked):
    result = blocked[1]
    assert (result["status"], result["release"]) == ("blocked", None)
    (audit,) = (gate for gate in result["gates"] if gate["verdict"] == "fail")
    assert (audit["id"], audit["backend"]) == ("reward-audit", "mujoco")
    stall = next(finding for finding in audit["findings"] if finding["check"] == "stall")
    assert stall["measured"] > stall["limit"] > 0 and "<b>high</b>" in stall["message"] and "potential" in stall["fix"]
    assert any(finding["check"] == "search" for finding in audit["findings"])
    assert {"name": "scripted:mujoco", "reused": True, "seconds": 0.0} in result["stages"]


@pytest.mark.long
def test_the_report_keeps_names_as_text(blocked):
    folder, result = blocked
    page = (folder / result["report"]).read_text()
    assert "<b>high" not in page and "&lt;b&gt;high" in page and "Over the oracle" in page


@pytest.mark.long
def test_each_reward_iteration_leaves_its_records(blocked):
    (folder,) = (blocked[0] / "out/proposals").iterdir()
    assert sorted(path.name for path in folder.iterdir()) == ["evidence.json", "proposal.json", "report.html"]
    assert '"status": "failed"' in (folder / "evidence.json").read_text()


@pytest.mark.long
def test_a_blocked_run_trains_nothing_and_cannot_be_approved(blocked, envassay, tmp_path):
    folder = shutil.copytree(blocked[0], tmp_path / "copy")
    result = envassay("run", folder, "--json", expect=1).json
    assert not any(stage["name"].startswith("train") for stage in result["stages"])
    assert not (folder / "out/review").exists()


@pytest.mark.long
def test_an_unchanged_check_imports_no_simulator(blocked, tmp_path):
    folder = shutil.copytree(blocked[0], tmp_path / "copy")
    code = "import sys, pathlib, envassay.cli.main, envassay.commands.check as c, envassay.pipeline.project as p\n"
    code += "c.check(p.open_project(pathlib.Path(sys.argv[1])))\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "mujoco", "prefect"} & set(loaded.split())


@pytest.mark.long
def test_replay_lists_what_it_has_and_names_it_in_an_error(blocked, envassay):
    assert set(envassay("replay", blocked[0], "--list", "--json").json["episodes"]["oracle"]) == {"success"}
    assert "break-hold" in envassay("replay", blocked[0], "seed-0", expect=2).stderr
    assert "0 to 3" in envassay("replay", blocked[0], "stall", "--episode", 9, expect=2).stderr


@pytest.mark.slow
def test_a_term_that_raises_is_bad_input_and_replaces_the_old_report(blocked, envassay, tmp_path):
    folder = plant(Case("raises", request={"rewards": {"r": term("broken:f", 1)}}), blocked[0], tmp_path / "copy")
    (folder / "broken.py").write_text("def f(state):\n    return 1 / 0\n")
    assert "broken.py: line 2: ZeroDivisionError" in envassay("check", folder, "--json", expect=2).json["error"]
    assert "Incomplete" in (folder / "out/reports/check.html").read_text()


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "nowhere"], "is not a project"),
        (["verify", "."], "is not a release"),
        (["init", "new"], "either --example"),
        (["stats", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_arguments_exit_with_2(envassay, tmp_path, arguments, message):
    assert message in envassay(*arguments, cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_stats_reproduces_the_published_table(envassay, data):
    methods = envassay("stats", data / "scores/atari100k.csv", "--json").json["methods"]
    assert [methods[name]["iqm"] for name in ("SPR", "SimPLe")] == pytest.approx([0.3366, 0.1296], abs=5e-5)
    assert methods["SPR"]["interval"] == pytest.approx([0.326, 0.348], abs=0.002)
