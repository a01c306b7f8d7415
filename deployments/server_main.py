"""The local server's process: Prefect's own application on the socket that it is handed."""

import asyncio
import gc
import os
import socket
import sys
from pathlib import Path

from pagemill.deployments.server_state import ServerFolder
from pagemill.deployments.tuning import server_settings


async def serve(listener: socket.socket) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(), log_level="warning", timeout_graceful_shutdown=2)
    gc.freeze()
    gc.enable()
    await uvicorn.Server(config).serve([listener])


def main() -> None:
    gc.disable()
    folder = ServerFolder(Path.cwd())
    address = folder.read_address()
    assert address
    os.environ.update(server_settings(folder, address))
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))


if __name__ == "__main__":
    main()
