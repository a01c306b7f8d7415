"""Finds the Prefect server to use: the one that the user named, or else Pagemill's own.

Importing this module does not import Prefect, so that the server starts while Prefect loads.
"""

import base64
import logging
import os
import sys
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from pagemill.common import clock
from pagemill.common.home import NO_TELEMETRY
from pagemill.common.loopback import HOST, answers
from pagemill.errors import SetupError
from pagemill.orchestration.server import launch
from pagemill.orchestration.server.state import Address, PrefectHome

log = logging.getLogger(__name__)

START_SECONDS = 240
WATCH_SECONDS = 0.5
NAMED_SERVER_SECONDS = 10

# Prefect's settings for Pagemill as a client. The user's environment overrides these two.
_CLIENT = {
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",  # the least allowed; silence marks a crash
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_WORKER_QUERY_SECONDS": "3",
}
_CLOUD_CLIENT = {"PREFECT_WORKER_QUERY_SECONDS": "15"}  # its requests are rationed

LOCAL_CLIENT = {
    "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
}


def is_cloud_url(api_url: str) -> bool:
    return (urlsplit(api_url).hostname or "").endswith(".prefect.cloud")


def connect(*, keep: bool = False) -> "Connection":
    """Returns at once, with the local server started if it is the one to use.

    That stops once it has been idle for a while, or with `keep` only at `pagemill stop`.
    """
    url = _named_server()
    if url and not _is_ours(url):
        return Connection(url)
    folder = PrefectHome()
    address = launch.ensure_running(folder, keep=keep)
    return LocalConnection(address.api_url, folder, address, keep)


@dataclass(frozen=True)
class Connection:
    """A Prefect server that somebody else runs."""

    api_url: str
    is_local: ClassVar[bool] = False

    @property
    def ui_url(self) -> str:
        cloud = self.api_url.replace("//api.prefect.cloud/api/", "//app.prefect.cloud/")
        if cloud != self.api_url:
            return cloud.replace("/accounts/", "/account/").replace("/workspaces/", "/workspace/")
        return os.environ.get("PREFECT_UI_URL") or self.api_url.removesuffix("/api")

    @property
    def access(self) -> dict[str, str]:
        """What any Prefect client needs in its environment to reach this server."""
        variables = {"PREFECT_API_URL": self.api_url}
        host = urlsplit(self.api_url).hostname
        if host in (HOST, "localhost", "::1"):
            exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
            if exempt != "*":
                hosts = dict.fromkeys(filter(None, [*exempt.split(","), host]))
                variables["no_proxy"] = variables["NO_PROXY"] = ",".join(hosts)
        return variables

    @property
    def environment(self) -> dict[str, str]:
        """What Pagemill's own processes need in their environment before they import Prefect."""
        wanted = _CLIENT | (_CLOUD_CLIENT if is_cloud_url(self.api_url) else {})
        tuned = {name: os.environ.get(name, value) for name, value in wanted.items()}
        return tuned | NO_TELEMETRY | self.access

    def announce(self) -> None:
        """A profile that was made active for other work is easily forgotten."""
        if not self.is_local:
            log.warning(
                "Reporting to the Prefect server at %s, which PREFECT_API_URL or your Prefect "
                "profile names. It gets the settings and the names of the files, but not their "
                "text.",
                self._shown,
            )

    def wait(self) -> None:
        """Returns when the server answers, and accepts this client."""
        import httpx

        with self.in_use():
            from prefect.client.orchestration import get_client
            from prefect.settings import temporary_settings

            try:
                with (
                    temporary_settings({"client.max_retries": 1}),
                    get_client({"timeout": NAMED_SERVER_SECONDS}, sync_client=True) as client,
                ):
                    client.hello()
            except httpx.HTTPStatusError as error:
                status = error.response.status_code
                advice = (
                    "Set PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
                    if status in (401, 403)
                    else "Check PREFECT_API_URL, which usually ends in /api."
                )
                raise SetupError(
                    f"The Prefect server at {self._shown} answers {status}. {advice}"
                ) from error
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise SetupError(
                    f"The Prefect server at {self._shown} does not answer ({error}). Start it, or "
                    "unset PREFECT_API_URL, also in your Prefect profile, to use Pagemill's own."
                ) from error

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Points Prefect at this server, whether or not it is imported yet."""
        environment = self.environment
        with ExitStack() as stack:
            # A test harness's address must not outlive it, as if the user had named it.
            before = {k: os.environ.get(k) for k in environment if k.startswith("PREFECT_")}
            stack.callback(_restore, before)
            os.environ.update(environment)
            if "prefect" in sys.modules:
                stack.enter_context(_prefect_settings(environment))
            yield

    @property
    def _shown(self) -> str:
        parts = urlsplit(self.api_url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


@dataclass(frozen=True)
class LocalConnection(Connection):
    """The server of PAGEMILL_HOME."""

    folder: PrefectHome
    address: Address = field(repr=False)
    keep: bool = False
    is_local: ClassVar[bool] = True

    @property
    def ui_url(self) -> str:
        return f"{self.address.ui_url}/v2"  # links without it lead to Prefect's older UI

    @property
    def access(self) -> dict[str, str]:
        return super().access | {"PREFECT_API_AUTH_STRING": self.address.secret}

    @property
    def environment(self) -> dict[str, str]:
        return super().environment | LOCAL_CLIENT | {"PREFECT_UI_URL": self.ui_url}

    def wait(self) -> None:
        deadline = clock.now() + START_SECONDS
        restarts = 2  # it may have been stopping, or have found its database damaged
        while not self._answers():
            if not launch.is_running(self.folder):
                if not restarts:
                    raise self._failure("exits as it starts")
                restarts -= 1
                self._ensure_running()
            if clock.now() > deadline:
                raise self._failure(f"does not answer after {START_SECONDS} s")
            time.sleep(0.05)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Also keeps the server from stopping for lack of use, and starts it again if it dies."""
        done = threading.Event()
        watchdog = threading.Thread(
            target=self._watch, args=(done,), name="prefect-server-watchdog", daemon=True
        )
        with self.folder.used(), super().in_use():
            self._ensure_running()  # it may have begun to stop since `connect`
            watchdog.start()
            try:
                yield
            finally:
                done.set()
                watchdog.join()

    def _ensure_running(self) -> None:
        launch.ensure_running(self.folder, self.address, keep=self.keep)

    def _watch(self, done: threading.Event) -> None:
        pause = WATCH_SECONDS
        while not done.wait(pause):
            try:
                if launch.is_running(self.folder):
                    pause = WATCH_SECONDS
                    continue
                log.warning("The local Prefect server has stopped. Starting it again.")
                self._ensure_running()
            except (SetupError, OSError) as error:
                log.warning("%s", error)
            pause = min(2 * pause, 30)

    def _answers(self) -> bool:
        credentials = base64.b64encode(self.address.secret.encode()).decode()
        return answers(self.address.port, "/api/health", 10, Authorization=f"Basic {credentials}")

    def _failure(self, what: str) -> SetupError:
        return SetupError(
            f"The local Prefect server {what}. Its log, {self.folder.log}, ends:\n"
            f"{self.folder.log_tail()}\n"
            f"To start afresh, run `pagemill stop` and delete {self.folder.path}. "
            "No converted page is kept there."
        )


@contextmanager
def _prefect_settings(environment: dict[str, str]) -> Iterator[None]:
    from prefect import settings

    updates = {getattr(settings, k): v for k, v in environment.items() if hasattr(settings, k)}
    with settings.temporary_settings(updates):
        yield


def _restore(before: dict[str, str | None]) -> None:
    for name, value in before.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _is_ours(url: str) -> bool:
    """True after `eval "$(pagemill env)"`, and in the runs that `pagemill serve` starts."""
    if urlsplit(url).hostname != HOST:
        return False
    address = PrefectHome().read_address()
    return address is not None and url == address.api_url


def _named_server() -> str | None:
    url = None
    if "prefect" in sys.modules:  # such as under prefect_test_harness
        from prefect.settings import get_current_settings

        url = get_current_settings().api.url
    url = url or os.environ.get("PREFECT_API_URL") or _server_of_profile()
    return url.strip().rstrip("/") if url else None


def _server_of_profile() -> str | None:
    prefect_home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    path = Path(os.environ.get("PREFECT_PROFILES_PATH") or prefect_home / "profiles.toml")
    try:
        profiles = tomllib.loads(path.expanduser().read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise SetupError(f"Prefect's profiles in {path} cannot be read: {error}") from error
    active = os.environ.get("PREFECT_PROFILE") or profiles.get("active")
    url: str | None = profiles.get("profiles", {}).get(active, {}).get("PREFECT_API_URL")
    return url
