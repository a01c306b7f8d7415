"""The commands that deal with the Prefect server: ui, env, stop, serve and worker."""

import os
import shlex
import sys
import webbrowser
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from pagemill.cli.arguments import Invocation
from pagemill.errors import ExitCode, UsageError
from pagemill.orchestration.server import launch
from pagemill.orchestration.server.connection import Connection, connect
from pagemill.orchestration.server.state import PrefectHome

if TYPE_CHECKING:
    from prefect.client.orchestration import PrefectClient


def ui(_: Invocation) -> ExitCode:
    connection = connect(keep=True)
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


def env(_: Invocation) -> ExitCode:
    connection = connect(keep=True)
    connection.wait()
    for name, value in connection.access.items():
        print(f"export {name}={shlex.quote(value)}")
    return ExitCode.OK


def stop(_: Invocation) -> ExitCode:
    folder = PrefectHome()
    if not launch.stop(folder):
        print("The local Prefect server is not running.")
    elif folder.is_used():
        print(
            "Stopped the local Prefect server. A run or a worker is using it, and will restart it."
        )
    else:
        print("Stopped the local Prefect server.")
    return ExitCode.OK


def serve(call: Invocation) -> ExitCode:
    settings, options = call.settings, call.options
    cron = options.cron and " ".join(options.cron.split())
    _check_inbox(options.inbox, options.workspace, cron)
    paths = _absolute(options.workspace), _absolute(options.inbox)
    connection = connect(keep=True)
    with connection.in_use():
        from pagemill.deployments import automations, provision
        from pagemill.deployments.inbox import describe_schedules

        async def set_up(client: "PrefectClient") -> str:
            pool = await provision.provision_conversions(client, settings, *paths, cron, _say)
            _say(f"The deployments are at {connection.ui_url}/deployments")
            if connection.is_local:
                _say("`pagemill ui` opens the UI, and says how to log in.")
            scheduled = await client.read_deployment_by_name(provision.INBOX.full_name)
            page = f"{connection.ui_url}/deployments/deployment/{scheduled.id}"
            for line in describe_schedules(scheduled, page):
                _say(line)
            if alert_block := options.alert_block:
                await automations.ensure_alerts(client, alert_block)
                _say(f"Each new problem is sent to {alert_block}.")
            return pool

        return _work(connection, set_up)


def worker(call: Invocation) -> ExitCode:
    connection = connect()
    with connection.in_use():
        from pagemill.deployments import provision

        if connection.is_local:
            _say("This is this machine's own server. To join a cluster, set PREFECT_API_URL.")
        return _work(connection, partial(provision.provision_pool, settings=call.settings))


def _check_inbox(inbox: str | None, workspace: str | None, cron: str | None) -> None:
    if inbox is not None and not (inbox and workspace):
        raise UsageError("--inbox needs a folder to watch, and a --workspace for the results.")
    if cron is None:
        return
    if inbox is None:
        raise UsageError("--cron says when to convert an inbox. Give --inbox and --workspace.")
    from prefect.client.schemas.schedules import CronSchedule

    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise UsageError(
            f"--cron {cron!r} is not a schedule. Give five fields in quotes: '0 2 * * *' is "
            "two o'clock each night."
        ) from None


def _absolute(path: str | None) -> str | None:
    """A run may start days later, from another folder."""
    return os.path.abspath(os.path.expanduser(path)) if path and "://" not in path else path


def _work(connection: Connection, set_up: Callable[["PrefectClient"], Awaitable[str]]) -> ExitCode:
    import asyncio

    from pagemill.deployments.worker import work

    connection.announce()
    connection.wait()
    asyncio.run(work(set_up, _say))
    return ExitCode.INTERRUPTED


def _say(line: str) -> None:
    print(line, flush=True)
