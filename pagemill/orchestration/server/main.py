"""The local server's process. It runs in its folder, on the socket that it is handed."""

import asyncio
import gc
import os
import socket
import sys
from pathlib import Path

from pagemill.orchestration.server import database as server_database
from pagemill.orchestration.server.state import PrefectHome
from pagemill.orchestration.server.tuning import server_settings


def main() -> None:
    gc.disable()  # until the server has started: collecting is a third of the cost of imports
    os.umask(0o077)
    folder = PrefectHome(Path.cwd())
    address = folder.read_address()
    if address is None:
        sys.exit("This server is started by `pagemill`, which gives it its address.")
    os.environ.update(server_settings(folder, address))
    server_database.prepare(folder)
    server_database.limit_memory()

    from pagemill.orchestration.server.app import (
        LocalServer,  # Prefect reads its settings on import
    )

    asyncio.run(LocalServer(folder, address).serve(socket.socket(fileno=int(sys.argv[1]))))


if __name__ == "__main__":
    main()
