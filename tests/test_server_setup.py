"""Schedules that would fire without pause, and folders whose names a URL cannot hold."""

import sqlite3

import httpx
import pytest

from envassay.manifests.inputs.flows import Schedule
from envassay.pipeline.prefect.server import own_server


@pytest.mark.parametrize("cron", ["0 2 * * * *", "0 0 2 * * ?", "0 0 2 * * * 2030"])
def test_a_cron_with_seconds_is_refused(tmp_path, envassay, cron):
    (tmp_path / "flows.yaml").write_text(f'projects: [{{path: absent, schedules: [{{cron: "{cron}"}}]}}]')
    refusal = envassay("serve", tmp_path / "flows.yaml", expect=2, PREFECT_HOME=str(tmp_path)).stderr
    assert "projects.0.schedules.0.cron: should be five fields" in refusal


@pytest.mark.parametrize("cron", ["0 2 * * *", " 0  2 * * MON-FRI ", "@daily"])
def test_a_cron_without_seconds_is_taken(cron):
    assert Schedule(cron=cron).cron == cron


@pytest.mark.long
@pytest.mark.parametrize("ui_port", [None, pytest.param(0, marks=pytest.mark.slow)], ids=["run", "serve"])
def test_the_database_is_in_its_folder_whatever_that_is_called(tmp_path, ui_port):
    home = tmp_path / "why? #1 at 100%25 for $HOME ${x} é" / "prefect"
    with own_server(home, ui_port) as url:
        httpx.post(f"{url}/flows/", json={"name": "stored"}, trust_env=False, timeout=60).raise_for_status()
    assert list(tmp_path.iterdir()) == [home.parent]
    with sqlite3.connect(home / "prefect.db") as database:
        assert database.execute("select name from flow").fetchall() == [("stored",)]
