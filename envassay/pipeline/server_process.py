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
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = create_app(ephemeral=sys.argv[2] == "embedded", final=True)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])  # against DNS rebinding
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    server.run(sockets=[socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
