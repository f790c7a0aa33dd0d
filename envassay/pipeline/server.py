"""The one Prefect server of a run. It is on loopback, and ends when this process does, however that happens."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

START_SECONDS = 180
QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
}


@contextmanager
def embedded_server(home: Path) -> Iterator[str]:
    """Sets up the environment, so enter it before importing Prefect. Yields the API's address."""
    home.mkdir(parents=True, exist_ok=True)
    before = dict(os.environ)
    with socket.create_server(("127.0.0.1", 0)) as listener, (home / "server.log").open("w") as log:
        port = listener.getsockname()[1]
        url, bypass = f"http://127.0.0.1:{port}/api", f"127.0.0.1,{os.environ.get('no_proxy', '')}"
        os.environ.update(QUIET, PREFECT_HOME=str(home.resolve()), PREFECT_API_URL=url, no_proxy=bypass)
        # The server reads its standard input, which only this process holds open. Its own session spares it a Ctrl-C.
        server = subprocess.Popen(
            [sys.executable, "-m", "envassay.pipeline.server_process", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=home,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        listener.close()
        try:
            _wait_until_healthy(server, port, home)
            yield url
        finally:
            assert server.stdin
            server.stdin.close()
            server.wait()
            os.environ.clear()
            os.environ.update(before)


def _wait_until_healthy(server: subprocess.Popen[bytes], port: int, home: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        connection = HTTPConnection("127.0.0.1", port, timeout=5)
        try:
            connection.request("GET", "/api/health")
            if connection.getresponse().status == 200:
                return
        except (OSError, HTTPException):
            time.sleep(0.2)
        finally:
            connection.close()
    raise RuntimeError(f"the Prefect server did not start; see {home / 'server.log'}")
