"""Ports and health checks for the servers that Pagemill starts on this machine."""

import errno
import http.client
import random
import socket
from contextlib import closing

HOST = "127.0.0.1"
# Below the ports that systems give to outgoing connections, which could take it during a restart.
PORTS = range(20_000, 32_000)


def listen(port: int) -> socket.socket | None:
    """None if the port is taken."""
    try:
        return socket.create_server((HOST, port), backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return None
        raise


def listen_anywhere() -> socket.socket:
    for port in random.SystemRandom().sample(PORTS, 1000):
        if listener := listen(port):
            return listener
    raise OSError(errno.EADDRINUSE, "no port is free")


def free_port() -> int:
    with listen_anywhere() as listener:
        return int(listener.getsockname()[1])


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def answers(port: int, path: str, timeout: float, **headers: str) -> bool:
    # http.client knows nothing of proxies, and loads in a few milliseconds.
    with closing(http.client.HTTPConnection(HOST, port, timeout=timeout)) as connection:
        try:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
