"""Serves Prefect's API on an inherited socket until standard input closes."""

import os
import socket
import sys
import threading


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)  # SQLite's journal makes this safe, and the evidence is not in its database


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    server.run(sockets=[socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
