"""The commands that deal with the Prefect server: ui, env, stop, serve and worker."""

import shlex
import sys
import webbrowser

from pagemill.deployments import server_launch
from pagemill.deployments.local_server import connect
from pagemill.deployments.server_state import ServerFolder
from pagemill.errors import ExitCode


def ui() -> ExitCode:
    connection = connect()
    connection.wait()
    print(f"Prefect's UI is at {connection.ui_url}")
    if connection.is_local:
        if sys.stdout.isatty():
            print(f"Log in with: {connection.access['PREFECT_API_AUTH_STRING']}")
        else:  # this output may be going to a log
            print("Log in with the value of PREFECT_API_AUTH_STRING that `pagemill env` prints.")
    if sys.stdout.isatty():
        webbrowser.open(connection.ui_url)
    return ExitCode.OK


def env() -> ExitCode:
    connection = connect()
    connection.wait()
    for name, value in connection.access.items():
        print(f"export {name}={shlex.quote(value)}")
    return ExitCode.OK


def stop() -> ExitCode:
    folder = ServerFolder()
    if not server_launch.stop(folder):
        print("The local Prefect server is not running.")
    elif folder.is_used():
        print(
            "Stopped the local Prefect server. A run or a worker is using it, and will restart it."
        )
    else:
        print("Stopped the local Prefect server.")
    return ExitCode.OK
