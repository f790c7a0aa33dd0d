"""Serves Prefect's API on an inherited socket until standard input closes."""

import asyncio
import gc
import os
import socket
import sys
import threading


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)  # SQLite's journal makes this safe, and the evidence is not in its database


async def _create_tables() -> None:
    """Create the tables in their present form, which is many seconds quicker than by way of every migration."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    engine = await database.engine()
    async with engine.begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:  # one is declared twice
                await connection.execute(CreateIndex(index, if_not_exists=True))
    await engine.dispose()


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    descriptor, mode = sys.argv[1:]
    embedded = mode == "embedded"
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = str(not embedded)
    gc.disable()  # the imports make many objects and no garbage
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = create_app(ephemeral=embedded, final=True)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])  # against DNS rebinding
    if embedded:
        asyncio.run(_create_tables())
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    server.run(sockets=[socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main()
