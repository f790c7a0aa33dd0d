"""A project around a team's own environment goes through the same stages, review and release as any other."""

import json
import shutil
from pathlib import Path

import pytest

import envassay as api
from envassay.commands.status import collect_stored, status
from envassay.drafting.documents import update_yaml
from envassay.manifests.evidence.learning import PolicyEpisodes
from envassay.manifests.signing.signers import load_key, public_line
from envassay.pipeline.project import open_project
from tests.external.planted_mujoco import SCENE
from tests.support.browser import check_layout, first_screen, opened
from tests.support.short_project import run_in_process

EXTERNAL = Path(__file__).parent / "external"
FRICTION = {"field": "geom_friction", "of": "cube", "index": 0, "provenance": "evidence", "source": "an example value"}
REQUEST = {
    "checkpoints": [f"team.py:seed_{seed}" for seed in range(5)],
    "ranges": {"friction": FRICTION | {"range": [0.3, 0.9]}},
    "safety": {"speed": {"field": "qvel", "of": "pivot", "max": 20, "unit": "rad/s"}},
    "probes": {"resets": 64, "steps": 250},
}

pytestmark = pytest.mark.xdist_group("external projects")


def lay_out_team(folder):
    folder.mkdir()
    for name in ("team.py", "planted_mujoco.py", "planted.py"):
        shutil.copy(EXTERNAL / name, folder)
    (folder / "scene.xml").write_text('<mujoco><include file="parts.xml"/></mujoco>')
    (folder / "parts.xml").write_text(SCENE)
    (folder / "settings.json").write_text('{"bonus": 1.0}')
    (folder / "late.json").write_text("{}")
    (folder / "unused.py").write_text("TOKEN = 'not for a release'\n")


@pytest.fixture(scope="session")
def team_release(shared, key, envassay):
    """A team's folder, with a project that was made, run and approved from it."""

    def make(folder):
        lay_out_team(folder)
        envassay("init", "project", "--environment", "team.py:Lever", "--policy", "team.py:seed_0", cwd=folder)
        project = folder / "project"
        update_yaml(project / "request.yaml", REQUEST)
        (project / "allowed_signers").write_text(f"reviewer@example.com {public_line(load_key(key))}\n")
        assert run_in_process(project).status == "review_required"
        assert envassay("approve", project, "--key", key, "--json").json["status"] == "released"

    return shared("team", make)


@pytest.fixture
def team(team_release, tmp_path):
    return shutil.copytree(team_release, tmp_path / "team")


def release_of(team):
    (release,) = (team / "project/out/releases").iterdir()
    return release


def checked(team, **changes):
    update_yaml(team / "project/request.yaml", {key.replace("__", "."): value for key, value in changes.items()})
    return api.check(team / "project")


def failed(outcome):
    return {(gate.id, finding.check) for gate in outcome.gates for finding in gate.findings}


@pytest.mark.long
def test_the_release_verifies_and_names_what_its_profile_leaves_out(team_release, envassay):
    release = release_of(team_release)
    signers = ("--signers", team_release / "project/allowed_signers")
    result = envassay("verify", release, *signers, "--json").json
    assert result["status"] == "passed"
    assert {"profile", "reward-audit", "safety", "evaluation", "review"} <= {gate["id"] for gate in result["gates"]}
    (caveat,) = result["caveats"]
    assert caveat["subject"] == "profile" and "attested" in caveat["message"]
    envassay("verify", release, *signers, "--strict", expect=1)
    envassay("verify", release, *signers, "--strict", "--accept-profile", "external-opaque", expect=1)
    envassay("verify", release, *signers, "--strict", "--accept-profile", "external-physics")

    card = (release / "cards/environment-card.md").read_text()
    opening, *sections = card.split("\n## ")
    assert "external-physics" in opening and "questions stay open" in opening
    assert any(section.startswith("Not assessed") and "attested" in section for section in sections)


@pytest.mark.long
def test_the_card_shows_the_environment_on_every_screen(team_release, browser):
    card = release_of(team_release) / "cards/environment-card.html"
    check_layout(browser, card)
    with opened(browser, card) as page:
        assert page.locator(".summary img").is_visible() and "640 of 640" in first_screen(page)


@pytest.mark.long
def test_an_evaluated_episode_can_be_replayed(team, envassay):
    assert envassay("replay", team / "project", "--list", "--json").json["episodes"]["seed-3"] == ["success"]
    assert 'class="poster"' in Path(envassay("replay", team / "project", "seed-3", "--json").json["report"]).read_text()


def test_the_release_ships_what_was_loaded_and_nothing_else(team_release):
    release = release_of(team_release)
    names = {path.name for path in release.rglob("*")}
    assert {"team.py", "planted_mujoco.py", "scene.xml", "parts.xml", "settings.json"} <= names
    assert not names & {"unused.py", "planted.py", "late.json"}
    records = "".join(path.read_text() for path in release.glob("records/*.json"))
    assert str(team_release) not in records


@pytest.mark.parametrize("name", ["team.py", "planted_mujoco.py", "parts.xml", "settings.json"])
def test_editing_a_file_that_it_loaded_makes_the_release_stale(team, name):
    with (team / name).open("a") as file:
        file.write("\n")
    state = status(open_project(team / "project"))
    assert (state.status, state.release) == ("incomplete", None)
    assert name in " ".join(state.notes)
    assert not any(stage.fresh for stage in state.stages if stage.name.startswith(("survey", "evaluate")))


def test_moving_the_team_or_editing_another_file_leaves_the_release_standing(team):
    (team / "unused.py").write_text("TOKEN = 'another'\n")
    assert status(open_project(team / "project")).status == "released"


@pytest.mark.long
def test_a_file_that_is_first_read_after_a_success_is_keyed_too(team):
    assert checked(team, environment__kwargs={"faults": ["reads a file late"]}).status == "passed"
    assert all(stage.reused for stage in api.check(team / "project").stages)
    (team / "late.json").write_text("[]")
    assert not any(stage.reused for stage in api.check(team / "project").stages if stage.name == "survey")


@pytest.mark.long
@pytest.mark.parametrize(
    ("stated", "check"),
    [([0.3, 1.5], "distribution"), ([0.5, 0.9], "within-record")],
    ids=["never reached", "exceeded"],
)
def test_a_declared_range_is_read_back(team, stated, check):
    outcome = checked(team, ranges={"friction": FRICTION | {"range": stated}})
    assert outcome.status == "blocked" and check in {check for _, check in failed(outcome)}


@pytest.mark.long
def test_a_declared_range_that_is_never_drawn_fails(team):
    damping = FRICTION | {"field": "dof_damping", "of": "pivot", "range": [0.1, 0.3]}
    assert ("randomisation-realised", "frozen-across-resets") in failed(checked(team, ranges={"damping": damping}))


@pytest.mark.long
def test_a_limit_that_the_policies_break_blocks_the_run(team):
    update_yaml(team / "project/request.yaml", {"safety.speed.max": 0.5})
    outcome = run_in_process(team / "project")
    assert (outcome.status, failed(outcome) - {("review", "decision")}) == ("blocked", {("evaluation", "violations")})


@pytest.mark.long
def test_a_limit_that_watches_nothing_does_not_pass(team):
    assert failed(checked(team, safety={"push": {"field": "xfrc_applied", "max": 1}})) == {("safety", "monitor")}


@pytest.mark.long
def test_one_weak_checkpoint_blocks_the_run(team):
    update_yaml(team / "project/request.yaml", {"checkpoints": [*REQUEST["checkpoints"][:4], "team.py:gives_up"]})
    outcome = run_in_process(team / "project")
    assert outcome.status == "blocked" and ("evaluation", "worst-seed") in failed(outcome)


@pytest.mark.long
def test_one_checkpoint_listed_five_times_is_not_five_seeds(team):
    update_yaml(team / "project/request.yaml", {"checkpoints": ["team.py:seed_0"] * 5})
    assert ("evaluation", "distinct") in failed(run_in_process(team / "project"))


@pytest.mark.long
def test_without_a_policy_the_best_checkpoint_is_the_reference(team):
    outcome = checked(team, policy=None, environment__kwargs={"faults": ["pays for waiting"]})
    assert outcome.status == "passed" and "reward-audit waits" in " ".join(outcome.notes)
    outcome = run_in_process(team / "project")
    (audit,) = (gate for gate in outcome.gates if gate.id == "reward-audit")
    assert (outcome.status, audit.verdict) == ("blocked", "fail")
    assert "reward_waiting" in audit.findings[0].message


def test_a_readable_simulator_cannot_take_the_opaque_profile(team):
    assert failed(checked(team, profile="external-opaque")) == {("profile", "profile")}


@pytest.mark.long
def test_hiding_the_simulator_does_not_earn_the_opaque_profile(team):
    outcome = checked(team, profile="external-opaque", environment__target="team.py:Hidden", ranges={}, safety={})
    assert outcome.status == "blocked" and ("profile", "hidden-simulator") in failed(outcome)


@pytest.mark.long
def test_an_environment_without_a_simulator_passes_the_opaque_profile(team):
    reach = {"environment__target": "planted.py:Reach", "policy": "planted.py:towards_the_goal"}
    outcome = checked(team, profile="external-opaque", ranges={}, safety={}, checkpoints=[], **reach)
    assert outcome.status == "passed"
    assert not {"reset-feasibility", "runtime-binding"} & {gate.id for gate in outcome.gates}
    assert ("profile", "profile") in failed(checked(team, profile="external-physics"))


@pytest.mark.long
def test_an_objective_that_random_actions_meet_is_refused(team):
    (team / "easy.py").write_text("def moved(env, observation, info):\n    return float(observation[1] != 0)\n")
    outcome = checked(team, objective={"kind": "held", "term": "easy.py:moved"})
    assert ("baselines", "random-success") in failed(outcome)


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"safety.speed.of": "elbow"}, "safety.speed", "no such joint"),
        ({"ranges.friction.field": "geom_fiction"}, "ranges.friction", "no array"),
        ({"checkpoints": ["missing.safetensors"]}, "checkpoints.0", "should be a file"),
        ({"checkpoints": ["team.py:seed_9"]}, "checkpoints.0", "no function named seed_9"),
        ({"objective": {"term": "team.py:seed_0"}}, "objective.term", "f(env, observation, info)"),
        ({"environment.target": "gone.py:Lever"}, "environment.target", "no file gone.py"),
        ({"environment.python": "/nowhere/python"}, "environment.python", "cannot be run"),
        ({"intended": [{"check": "penetration", "reason": "It is fine."}]}, "intended.0.check", "constant-channel"),
    ],
)
def test_a_mistake_in_the_request_names_its_key(team, changes, field, words):
    update_yaml(team / "project/request.yaml", changes)
    with pytest.raises(api.InputError) as caught:
        api.check(team / "project")
    assert (Path(caught.value.file).name, caught.value.field) == ("request.yaml", field)
    assert words in caught.value.message


@pytest.mark.long
@pytest.mark.parametrize("command", [("attest", "--by", "someone"), ("refine",)])
def test_a_command_for_built_environments_says_so(team, envassay, command):
    assert "external environment" in envassay(command[0], team / "project", *command[1:], expect=2).stderr


def test_the_manifest_signs_the_profile(team_release):
    manifest = json.loads((release_of(team_release) / "manifests/rl-environment-manifest.json").read_text())
    summary = manifest["extensions"]["envassay"]
    assert summary["profile"] == "external-physics"
    assert "collision-fidelity" in summary["unassessed"] and "mujoco" in summary["versions"]


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["rl:ppo", "imitation:behavior_cloning"])
def test_a_policy_is_trained_through_the_bridge_and_can_be_listed_as_a_checkpoint(team, strategy):
    project = team / "project"
    trained = {"checkpoints": [], "runtime": {"seeds": [0], "worlds": 16}, "training.strategy": strategy}
    update_yaml(project / "request.yaml", trained | {"training.steps": 60_000, "training.gamma": 0.9})
    # One seed cannot be released, and that has to be the only objection.
    outcome = run_in_process(project)
    assert failed(outcome) <= {("evaluation", "seeds"), ("evaluation", "success-rate")}
    opened = open_project(project)
    collect_stored(opened)
    own = opened.ledger.require(PolicyEpisodes, 0)
    assert own.starts_seen == 0 and own.outcomes.count("success") > 0.8 * len(own.outcomes)

    (team / "mine.safetensors").write_bytes(opened.store.get(own.policy))
    update_yaml(project / "request.yaml", {"checkpoints": ["mine.safetensors"]})
    run_in_process(project)
    opened = open_project(project)
    collect_stored(opened)
    assert opened.ledger.require(PolicyEpisodes, 0).outcomes == own.outcomes


@pytest.mark.slow
def test_the_commands_that_the_manifest_records_run(team, envassay):
    manifest = json.loads((release_of(team) / "manifests/rl-environment-manifest.json").read_text())
    commands = manifest["extensions"]["envassay"]["commands"]
    contracts = [commands[name]["argv"][1:] for name in ("smoke", "train", "evaluate")]
    for arguments in contracts:
        assert envassay(*arguments, "--json", cwd=team / "project").json["status"] == "passed"
    (team / "settings.json").write_text('{"bonus": 2.0}')
    envassay(*contracts[0], cwd=team / "project", expect=1)


@pytest.mark.long
def test_an_edit_is_refused_at_approval_shown_by_diff_and_survives_gc(team, envassay, key):
    project = team / "project"
    (team / "settings.json").write_text('{"bonus": 2.0}')
    envassay("approve", project, "--key", key, expect=1)
    assert run_in_process(project).status == "review_required"
    changes = envassay("diff", release_of(team), project, "--json").json["changes"]
    assert any("settings.json" in change["what"] for change in changes if change["kind"] == "input")
    envassay("gc", project, "--keep", 0)
    assert all(stage.reused for stage in run_in_process(project).stages)
