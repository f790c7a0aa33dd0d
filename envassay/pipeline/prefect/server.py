"""A Prefect server of our own. It is on loopback, and ends when this process does, however that happens."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

from envassay.manifests.errors import InputError
from envassay.pipeline.progress import Progress

START_SECONDS = 180
QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
}


class Server(NamedTuple):
    api_url: str
    wait_until_ready: Callable[[], None] = lambda: None


@contextmanager
def own_server(home: Path, ui_port: int | None = None) -> Iterator[str]:
    """Start the server, and yield the API's address once it answers."""
    with starting_server(home, ui_port) as server:
        server.wait_until_ready()
        yield server.api_url


@contextmanager
def starting_server(home: Path, ui_port: int | None = None) -> Iterator[Server]:
    """Start the server and set up Prefect's environment, without waiting for it.

    Only a server with a UI fires schedules.
    """
    Progress("prefect").say("starting the server")
    home = home.absolute()
    before = dict(os.environ)
    home.mkdir(parents=True, exist_ok=True)
    # Only `serve` keeps a history, and not from a first start that was killed: that database would never open.
    if ui_port is None or not (home / "migrated").exists():
        for remnant in home.glob("prefect.db*"):
            remnant.unlink()
    with _listen(ui_port or 0) as listener, (home / "server.log").open("w") as log:
        port = listener.getsockname()[1]
        origin = f"http://127.0.0.1:{port}"
        bypass = f"127.0.0.1,{os.environ.get('no_proxy', '')}"
        url = f"{origin}/api"
        os.environ.update(QUIET, PREFECT_HOME=str(home), PREFECT_API_URL=url, no_proxy=bypass)
        # The API has no password, so no page of another origin may call it from the user's browser.
        settings = {"PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin, "PREFECT_SERVER_UI_API_URL": url}
        # Never the user's database. The path is relative, since a `?` or `%` in a folder's name would break a URL.
        settings["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = "sqlite+aiosqlite:///prefect.db"
        settings["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"  # none is used, and it takes seconds
        settings["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(home / "ui")
        mode = "embedded" if ui_port is None else "full"
        # The server reads its standard input, which only this process holds open. Its own session spares it a Ctrl-C.
        server = subprocess.Popen(
            [sys.executable, "-m", "envassay.pipeline.prefect.server_process", str(listener.fileno()), mode],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=home,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        listener.close()
        try:
            yield Server(url, partial(_wait_until_healthy, server, port, home))
        finally:
            assert server.stdin
            server.stdin.close()
            server.wait()
            os.environ.clear()
            os.environ.update(before)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError("--port", None, f"{port} cannot be used: {os.strerror(error.errno or 0)}") from None


def _wait_until_healthy(server: subprocess.Popen[bytes], port: int, home: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        connection = HTTPConnection("127.0.0.1", port, timeout=5)
        try:
            connection.request("GET", "/api/health")
            is_healthy = connection.getresponse().status == 200
        except (OSError, HTTPException):
            is_healthy = False
        finally:
            connection.close()
        if is_healthy:
            (home / "migrated").touch()
            return
        time.sleep(0.2)
    raise RuntimeError(f"the Prefect server did not start; see {home / 'server.log'}. Its folder holds no evidence")
