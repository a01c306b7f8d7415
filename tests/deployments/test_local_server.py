import lzma
import os
import socket
import sqlite3
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest

from pagemill.errors import SetupError
from pagemill.orchestration.server import launch, state
from pagemill.orchestration.server.app import Retention
from pagemill.orchestration.server.state import PrefectHome
from tests.support.prefect_server import Home, eventually

pytestmark = pytest.mark.slow

LIMITS = "/v2/concurrency_limits"
RELEASE_DATABASE = Path(__file__).parents[1] / "fixtures/prefect-0.1.db.xz"
# Only Pagemill's own import fails: Prefect's modules still get their storage.
WITHOUT_LEASE_LISTING = """
import builtins

def refusing(name, globals=None, *rest, real=builtins.__import__, **options):
    if "lease_storage" in name and (globals or {}).get("__name__", "").startswith("pagemill"):
        raise ImportError(name)
    return real(name, globals, *rest, **options)

builtins.__import__ = refusing
"""


def test_only_this_account_can_drive_it(pagemill_home):
    folder, process = pagemill_home.folder, psutil.Process(pagemill_home.pid)
    address = folder.read_address()
    password = address.secret.partition(":")[2]

    listening = [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", address.port)]
    with httpx.Client(base_url=address.api_url, trust_env=False, timeout=60) as client:
        assert client.post("/flows/filter").status_code == 401
        assert client.post("/flows/filter", auth=("pagemill", "guess")).status_code == 401
        assert client.post("/flows/filter", auth=("pagemill", password)).status_code == 200
        page = {"Origin": "http://example.com", "Access-Control-Request-Method": "POST"}
        reply = client.options("/flows/filter", headers=page)
        assert "access-control-allow-origin" not in reply.headers
    assert stat.S_IMODE(folder.path.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder.path / "address.json").stat().st_mode) == 0o600
    assert password not in " ".join(process.cmdline()) + folder.log.read_text() + repr(address)


@pytest.fixture(scope="module")
def spare(tmp_path_factory):
    """A home for the tests that end its server. Each leaves one running, for the next to use."""
    home = Home(tmp_path_factory.mktemp("spare")).seeded()
    yield home
    home.kill()


def test_racing_commands_get_one_server_that_inherits_no_secret(spare, monkeypatch):
    spare.kill()
    monkeypatch.setenv("PAGEMILL_API_KEY", "key")
    monkeypatch.setenv("PREFECT_API_DATABASE_CONNECTION_URL", "sqlite+aiosqlite:///theirs.db")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "key")
    monkeypatch.setenv("OTHER_PROGRAMS_TOKEN", "key")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:key@db")
    monkeypatch.setenv("INHERITED", "yes")
    with ThreadPoolExecutor(8) as pool:
        addresses = set(pool.map(launch.ensure_running, [spare.folder] * 8))
    assert len(addresses) == 1
    here = {"cwd": str(spare.folder.path.resolve())}
    servers = [p for p in psutil.process_iter(["cwd"]) if p.info == here]
    assert [server.pid for server in servers] == [spare.pid]
    environment = servers[0].environ()
    assert environment["INHERITED"] == "yes"
    assert environment["PATH"] == os.environ["PATH"]
    assert "key" not in environment.values() and "DATABASE_URL" not in environment
    assert "PREFECT_API_DATABASE_CONNECTION_URL" not in environment


def test_the_address_is_kept_unless_another_program_takes_the_port(own_home):
    first = launch.ensure_running(own_home.folder)
    assert launch.stop(own_home.folder)
    assert not launch.stop(own_home.folder)
    assert launch.ensure_running(own_home.folder) == first
    own_home.stop()
    with socket.create_server(("127.0.0.1", first.port)):
        with pytest.raises(SetupError, match=f"took port {first.port}"):
            launch.ensure_running(own_home.folder, first)
        second = launch.ensure_running(own_home.folder)
    assert second.port != first.port
    assert second.secret != first.secret


def test_a_server_that_cannot_start_shows_its_log(own_home):
    (own_home.folder.path / state.INCOMPLETE).touch()
    own_home.folder.memo.mkdir()
    with pytest.raises(SetupError, match=r"(?s)exits as it starts.*memo_store"):
        own_home.start()


def test_a_killed_server_comes_back_leaks_no_slot_and_prunes(spare):
    def lease(slots):
        body = {"names": ["tag:gpu"], "slots": slots, "lease_duration": 3600}
        return spare.api("POST", f"{LIMITS}/increment-with-lease", body)["lease_id"]

    connection = spare.start()
    spare.api("POST", f"{LIMITS}/", {"name": "tag:gpu", "limit": 20})
    kept, lost = lease(3), lease(5)
    # As if the kill had come after the count was written, and before the lease was.
    (spare.folder.leases / f"{lost}.json").unlink()
    flow = spare.api("POST", "/flows/", {"name": "batch"})["id"]
    for _ in range(Retention.batches + 2):
        spare.api("POST", "/flow_runs/", {"flow_id": flow, "state": {"type": "COMPLETED"}})
    with closing(sqlite3.connect(spare.folder.database, timeout=60)) as database, database:
        database.execute("UPDATE flow_run_state SET timestamp = '2020' || substr(timestamp, 5)")
    with connection.in_use():
        spare.kill()
        eventually(lambda: spare.pid)
    assert spare.api("GET", f"{LIMITS}/tag:gpu")["active_slots"] == 3
    spare.api("POST", f"{LIMITS}/leases/{kept}/renew", {"lease_duration": 60})
    batches = {"flows": {"id": {"any_": [flow]}}}
    eventually(lambda: spare.api("POST", "/flow_runs/count", batches) == Retention.batches)


def test_a_home_of_the_first_release_keeps_its_schedule_and_idles_out_only_without_it(
    own_home, monkeypatch
):
    def stays():
        with pytest.raises(psutil.TimeoutExpired):
            psutil.Process(own_home.pid).wait(3)

    def switch(action):
        own_home.api("POST", f"/deployments/{deployments['inbox']['id']}/{action}_deployment")

    own_home.folder.database.write_bytes(lzma.decompress(RELEASE_DATABASE.read_bytes()))
    monkeypatch.setenv("PAGEMILL_SERVER_IDLE_SECONDS", "0.5")
    with own_home.folder.used():
        own_home.start()
        deployments = {each["name"]: each for each in own_home.api("POST", "/deployments/filter")}
        assert set(deployments) == {"on-demand", "inbox", "failed-pages", "pagemill"}
        [schedule] = deployments["inbox"]["schedules"]
        assert schedule["active"]
        assert schedule["schedule"]["cron"] == "0 2 1 1 *"
        assert deployments["inbox"]["parameters"]["pdfs"] == ["/data/inbox"]
        secret = "/block_types/slug/secret/block_documents/name/model-key?include_secrets=true"
        assert own_home.api("GET", secret)["data"] == {"value": "the-model-servers-key"}
        switch("pause")
        stays()  # since it is in use
        switch("resume")
    stays()  # for its schedule
    switch("pause")
    eventually(lambda: own_home.pid is None)


def _overwrite(folder):
    with folder.database.open("r+b") as file:
        file.write(b"\xff" * 8192)


@pytest.mark.parametrize("damage", [_overwrite, lambda folder: folder.database.unlink()])
def test_the_loss_of_an_open_database_is_noticed(own_home, damage):
    watch = state.DatabaseWatch(own_home.folder.database)
    assert watch.is_intact()
    damage(own_home.folder)
    assert not watch.is_intact()


def test_a_lost_folder_is_replaced_during_a_run_even_if_lease_storage_has_moved(
    spare, tmp_path, monkeypatch
):
    connection = spare.start()
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_LEASE_LISTING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with connection.in_use():
        spare.api("POST", "/flows/", {"name": "before"})
        pid = spare.pid
        spare.folder.path.rename(spare.path / "gone")
        eventually(lambda: spare.pid not in (None, pid))
        assert spare.folder.read_address() == connection.address
        connection.wait()
        assert spare.api("POST", "/flows/filter") == []
        assert spare.api("GET", "/block_types/slug/secret")["name"] == "Secret"
    assert "Recounting slots failed" in spare.folder.log.read_text()
    assert spare.api("GET", "/work_pools/pagemill")["type"] == "process"


def _tables(folder):
    with closing(sqlite3.connect(folder.database)) as database:
        return database.execute("SELECT name FROM sqlite_master").fetchall()


@pytest.mark.parametrize("damage", ["empty", "junk", "cut", "inner page"])
def test_a_damaged_database_is_set_aside_at_the_start(own_home, damage):
    folder = own_home.folder
    sound = folder.database.read_bytes()
    folder.leases.mkdir()
    folder.memo.touch()
    damaged = {
        "empty": b"",
        "junk": b"not a database" * 1000,
        "cut": sound[: len(sound) // 2],
        "inner page": sound[:8192] + b"\xff" * 8192 + sound[16384:],
    }[damage]
    folder.database.write_bytes(damaged)
    state.prepare_database(folder)
    assert not _tables(folder)
    assert folder.database.with_suffix(".damaged").read_bytes() == damaged
    assert not folder.leases.exists()
    assert not folder.memo.exists()


@pytest.mark.parametrize("first_start_ended", [True, False])
def test_a_database_is_kept_only_if_its_first_start_ended(tmp_path, first_start_ended):
    folder = PrefectHome(tmp_path)
    state.prepare_database(folder)
    with closing(sqlite3.connect(folder.database)) as database:
        database.execute("CREATE TABLE migrated (id)")
    if first_start_ended:
        state.mark_database_complete(folder)
    state.prepare_database(folder)
    assert bool(_tables(folder)) == first_start_ended


def test_an_automation_on_task_runs_still_fires(pagemill_home):
    api, resource = pagemill_home.api, f"prefect.task-run.{uuid.uuid4()}"
    trigger = {
        "type": "event",
        "posture": "Reactive",
        "expect": ["prefect.task-run.Completed"],
        "match": {"prefect.resource.id": resource},
    }
    body = {"name": resource, "trigger": trigger, "actions": [{"type": "do-nothing"}]}
    automation = api("POST", "/automations/", body)["id"]

    def fired():
        event = {
            "id": str(uuid.uuid4()),
            "occurred": datetime.now(UTC).isoformat(),
            "event": "prefect.task-run.Completed",
            "resource": {"prefect.resource.id": resource},
        }
        api("POST", "/events", [event])
        query = {
            "event": {"name": ["prefect.automation.triggered"]},
            "resource": {"id": [f"prefect.automation.{automation}"]},
        }
        return api("POST", "/events/filter", {"filter": query})["events"]

    eventually(fired, every=1)
    api("DELETE", f"/automations/{automation}")
