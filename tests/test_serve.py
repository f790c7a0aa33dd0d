"""flows.yaml, and a schedule on a real server."""

import json
import os
import re
import signal
import time
from datetime import timedelta
from uuid import uuid4

import httpx
import pytest
from filelock import FileLock

from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.flows import read_flows
from envassay.release.verification import verify
from tests.support.browser import check_layout, opened
from tests.support.short_project import forget, orphans, start

PATIENCE = 400


def flows_file(folder, text):
    (folder / "p").mkdir(exist_ok=True)
    (folder / "p/request.yaml").touch()
    (folder / "flows.yaml").write_text(text)
    return folder / "flows.yaml"


@pytest.mark.parametrize("interval", ["1800", "1.8e3", "30m", "30 min", "0.5H"])
def test_schedules_as_people_type_them(tmp_path, interval):
    text = f"projects:\n- path: p/\n  schedules: [{{interval: {interval}, timezone: europe/berlin}}]"
    (project,) = read_flows(flows_file(tmp_path, text)).projects
    assert (project.name, project.path) == ("p", str(tmp_path / "p"))
    assert (project.schedules[0].interval, project.schedules[0].timezone) == (timedelta(minutes=30), "Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("projects: [{path: q}]", "projects.0.path: .* is not a project"),
        ("projects: [{path: p}, {path: ./p}]", "projects.1.path: is listed twice"),
        ("projects: [{path: p, schedule: []}]", "projects.0.schedule: unknown key; did you mean 'schedules'"),
        ("projects: [{path: p, schedules: [{interval: 1}]}]", "projects.0.schedules.0.interval: should be from"),
        ("projects: [{path: p, schedules: [{}]}]", "projects.0.schedules.0: should have either"),
        ("projects: [{path: p, schedules: [{interval: 1h, timezone: Mars}]}]", "0.timezone: should be an IANA"),
        ("projects: [{path: p, backends: [physx]}]", "projects.0.backends.0"),
        ("projects: [{path: p}]\ntask_runner: {dask: yes please}", "task_runner.dask: should be"),
    ],
)
def test_a_mistake_is_reported_with_its_field(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_flows(flows_file(tmp_path, text))


@pytest.mark.long
def test_a_wrong_cron_is_reported_before_any_server_starts(tmp_path, envassay):
    path = flows_file(tmp_path, "projects: [{path: p, schedules: [{cron: 61 2 * * *}]}]")
    assert "projects.0.schedules.0.cron" in envassay("serve", path, expect=2, PREFECT_HOME=str(tmp_path)).stderr
    assert not (tmp_path / ".envassay-serve").exists()


@pytest.fixture
def schedules():
    return "[{interval: 30s}]"


@pytest.fixture
def api(ran, tmp_path, monkeypatch, schedules):
    """Of a server on which `ran` is due, with two stages to do."""
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "no-profile"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    forget(ran, "context-prior", "card")
    (tmp_path / "flows.yaml").write_text(f"projects: [{{path: {ran.name}, schedules: {schedules}}}]")
    log = tmp_path / "serve.log"
    mark = uuid4().hex
    with log.open("w") as errors, start("serve", "--port", 0, mark=mark, cwd=tmp_path, stderr=errors) as serve:
        try:
            until(lambda: "serving" in log.read_text() or serve.poll() is not None)
            with httpx.Client(
                base_url=re.search(r"http://\S+", log.read_text())[0], trust_env=False, timeout=60
            ) as client:
                yield client
            os.killpg(serve.pid, signal.SIGINT)
            serve.wait(PATIENCE)
        finally:
            serve.kill()
    assert orphans(mark) == [] and "Traceback" not in log.read_text(), log.read_text()


def until(found):
    deadline = time.monotonic() + PATIENCE
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return result


def listed(api, kind, **filters):
    """Nothing while the server is too busy to answer."""
    reply = api.post(f"/api/{kind}/filter", json=filters)
    return reply.json() if reply.is_success else []


def runs(api, state):
    return listed(api, "flow_runs", flow_runs={"state": {"name": {"any_": [state]}}})


def waiting_run(folder):
    return json.loads((folder / "out/review/waiting.json").read_text())["flow_run"]


@pytest.mark.long
def test_a_schedule_fires_suspends_at_review_and_releases_after_approve(api, ran, key, envassay):
    assert "<html" in api.get("/", follow_redirects=True).text
    assert "access-control-allow-origin" not in api.get("/api/health", headers={"Origin": "http://a.example"}).headers
    (first,) = until(lambda: runs(api, "Suspended"))
    assert first["auto_scheduled"]
    until(lambda: {task["name"] for task in listed(api, "task_runs")} == {"context-prior", "card"})
    tables = {artifact["key"]: artifact["data"] for artifact in until(lambda: listed(api, "artifacts"))}
    assert '"gate": "reward-audit:mujoco", "verdict": "pass"' in tables["moved-gates"]

    until(lambda: api.post(f"/api/flow_runs/{first['id']}/resume").is_success)
    until(lambda: [run for run in runs(api, "Suspended") if run["state_id"] != first["state_id"]])
    assert not (ran / "out/releases").exists()

    envassay("approve", ran, "--key", key)
    until(lambda: waiting_run(ran) in [run["id"] for run in runs(api, "Released")])
    (release,) = ran.glob("out/releases/*")
    assert verify(release, ran / "allowed_signers").status == "passed"


@pytest.mark.slow
def test_later_runs_wait_once_and_say_what_went_stale(api, ran, key, envassay):
    until(lambda: runs(api, "Unchanged"))
    assert len(runs(api, "Suspended")) == 1
    update_yaml(ran / "request.yaml", {"out_of_scope": ["first"]})
    until(lambda: runs(api, "Superseded") and runs(api, "Suspended"))
    assert "--evidence" in envassay("approve", ran, "--key", key, expect=1).stderr
    evidence = until(lambda: re.search(r"--evidence (\w+)", (ran / "out/reports/run.html").read_text()))[1]
    envassay("approve", ran, "--key", key, "--evidence", evidence)
    until(lambda: runs(api, "Released") and not runs(api, "Suspended"))
    update_yaml(ran / "request.yaml", {"out_of_scope": ["second"]})
    until(lambda: runs(api, "Suspended"))
    envassay("reject", ran, "--key", key, "--reason", "no")
    assert "is stale: request.yaml: out_of_scope" in until(lambda: runs(api, "Rejected"))[0]["state"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("schedules", ["[]"])
def test_a_run_leads_from_its_log_to_its_page_however_it_ends(api, ran, key, envassay, browser):
    (deployment,) = until(lambda: listed(api, "deployments"))

    def start_run():
        return until(lambda: api.post(f"/api/deployments/{deployment['id']}/create_flow_run", json={}).json().get("id"))

    def follow(run_id, state, *expected):
        """Wait for the state, check its line in the log, and give the address and the banner of its page."""
        (run,) = until(lambda: [run for run in runs(api, state) if run["id"] == run_id])
        lines = until(lambda: listed(api, "logs", logs={"flow_run_id": {"any_": [run_id]}}, sort="TIMESTAMP_ASC"))
        assert run["name"].startswith("moved ") and lines[-1]["message"] == f"{state}: {run['state']['message']}"
        assert all(text in "\n".join(line["message"] for line in lines) for text in expected), lines
        address = re.search(r"Page: (\S+)", lines[-1]["message"])[1]
        with opened(browser, address) as page:
            return address, page.inner_text(".banner")

    def served_index(address):
        root = address.partition("/moved/")[0] + "/"
        check_layout(browser, root)
        with opened(browser, root) as page:
            return {section.get_attribute("id") for section in page.locator("section:has(table)").all()}

    first = start_run()
    address, banner = follow(first, "Suspended", "[card] done", f"envassay approve {ran} --evidence")
    assert banner.startswith("Awaiting review") and "awaiting-review" in served_index(address)
    for outside in ("allowed_signers", "../request.yaml", "reports/%2e%2e/standing.json"):
        assert httpx.get(address.replace("reports/run.html", outside), trust_env=False).status_code == 404
    assert httpx.get(address, headers={"Host": "a.example"}, trust_env=False).status_code == 400
    assert follow(start_run(), "Unchanged")[1].startswith("Awaiting review")
    with FileLock(ran / "out/served.lock"):
        assert follow(start_run(), "Skipped")[1].startswith("Awaiting review")

    update_yaml(ran / "request.yaml", {"out_of_scope": ["wet floors"]})
    second = start_run()
    follow(second, "Suspended")
    follow(first, "Superseded")
    evidence = re.search(r"--evidence (\w+)", (ran / "out/reports/run.html").read_text())[1]
    envassay("reject", ran, "--key", key, "--evidence", evidence, "--reason", "too few seeds")
    _, banner = follow(second, "Rejected", "reviewer@example.com rejected this evidence: too few seeds")
    assert banner.startswith("Rejected by")

    envassay("approve", ran, "--key", key, "--evidence", evidence, "--overrule", "--reason", "enough")
    address, banner = follow(start_run(), "Released")
    assert address.endswith("environment-card.html") and banner.startswith("Approved by")

    (stray := next(ran.glob("out/releases/*")) / "stray").touch()
    assert "no longer verifies" in follow(start_run(), "Refused", "stray")[1]
    stray.unlink()
    (history := ran / "out/runs").rename(ran / "out/aside")
    history.touch()
    assert follow(start_run(), "Failed", "The run broke")[1].startswith("Incomplete")
    history.unlink()
    (ran / "out/aside").rename(history)

    update_yaml(ran / "request.yaml", {"thresholds.max_term_share": 0})
    blocked = start_run()
    assert follow(blocked, "Blocked", "reward-audit:mujoco: ", "Fix: ")[1].startswith("Blocked by reward-audit")
    assert {"blocked", "stale-releases", "releases"} <= served_index(address)
    own = {each["key"]: each["data"] for each in listed(api, "artifacts") if each["flow_run_id"] == blocked}
    assert json.loads(own["moved-gates"])[0]["gate"] == "reward-audit:mujoco" and "run.html" in own["moved-page"]

    update_yaml(ran / "request.yaml", {"task": "juggle"})
    assert "juggle" in follow(start_run(), "BadInput", "request.yaml")[1]
