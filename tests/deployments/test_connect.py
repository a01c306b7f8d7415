"""Which server a command uses. Prefect reads its settings once, hence the new interpreters."""

import socket
import subprocess
import sys
import textwrap

import pytest

from pagemill.errors import SetupError
from tests.support import runs
from tests.support.prefect_server import eventually


def python(home, code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=home.environment | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def closed_url():
    """A port of our own that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


WHICH = """
    import sys
    from pagemill.cli import server
    connection = server.connect()
    print(connection.api_url, connection.is_local, "prefect" in sys.modules)
"""

WAIT = """
    from pagemill.orchestration.server.connection import connect
    from pagemill.errors import SetupError
    try:
        connect().wait()
        print("answers")
    except SetupError as error:
        print(error)
"""


def test_a_server_named_in_the_environment_is_used(own_home, closed_url):
    found = python(own_home, WHICH, PREFECT_API_URL=f"{closed_url}/api/")
    assert found == f"{closed_url}/api False False"
    assert own_home.pid is None


def test_a_server_named_in_the_active_profile_is_used(own_home, closed_url):
    (own_home.path / "prefect").mkdir()
    (own_home.path / "prefect/profiles.toml").write_text(
        f'active = "a"\n[profiles.a]\nPREFECT_API_URL = "{closed_url}/a"\n'
        f'[profiles.b]\nPREFECT_API_URL = "{closed_url}/b"\n'
    )
    assert python(own_home, WHICH) == f"{closed_url}/a False False"
    assert python(own_home, WHICH, PREFECT_PROFILE="b") == f"{closed_url}/b False False"
    assert own_home.pid is None


def test_a_named_server_that_is_down_is_an_error_that_hides_its_password(own_home, closed_url):
    url = closed_url.replace("//", "//me:hunter2@")
    message = python(own_home, WAIT, PREFECT_API_URL=f"{url}/api")
    assert f"{closed_url}/api does not answer" in message
    assert "hunter2" not in message


def test_a_named_server_needs_its_secret(own_home, pagemill_home):
    address = pagemill_home.folder.read_address()
    named = {"PREFECT_API_URL": address.api_url}
    assert "Set PREFECT_API_AUTH_STRING" in python(own_home, WAIT, **named)
    assert python(own_home, WAIT, **named, PREFECT_API_AUTH_STRING=address.secret) == "answers"


def test_env_lets_the_stock_command_in_and_the_server_stays_ours(pagemill_home, closed_url):
    script = """
        set -e
        eval "$("$0" -m pagemill env)"
        "$0" -m prefect variable set greeting hello --overwrite
        "$0" -c "$1" | tail -1
    """
    done = subprocess.run(
        ["sh", "-c", script, sys.executable, textwrap.dedent(WHICH)],
        env=pagemill_home.environment | {"HTTP_PROXY": closed_url, "NO_PROXY": "", "no_proxy": ""},
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith("/api True False\n"), done.stderr
    assert pagemill_home.api("GET", "/variables/name/greeting")["value"] == "hello"


def test_ui_keeps_the_secret_out_of_a_log(pagemill_home):
    address = pagemill_home.folder.read_address()
    output = python(pagemill_home, "from pagemill.cli.main import run; run(['ui'])")
    assert address.ui_url in output
    assert "pagemill env" in output
    assert address.secret not in output


def test_a_notebook_reaches_the_server_and_its_retries_show(pagemill_home, closed_url):
    run = python(
        pagemill_home,
        """
        import os
        from prefect import flow, runtime, task
        from pagemill.orchestration.server.connection import connect

        @task(retries=1)
        def flaky():
            assert runtime.task_run.run_count == 2

        @flow
        def notebook():
            flaky()
            print(runtime.flow_run.id)

        with connect().in_use():
            notebook()
        assert "PREFECT_API_URL" not in os.environ
        """,
        HTTP_PROXY=closed_url,
        NO_PROXY="",
        no_proxy="",
    )

    def states():
        tasks = pagemill_home.api(
            "POST", "/task_runs/filter", {"flow_runs": {"id": {"any_": [run]}}}
        )
        found = tasks and pagemill_home.api(
            "GET", f"/task_run_states/?task_run_id={tasks[0]['id']}"
        )
        return len(found) == 4 and [state["name"] for state in found]

    assert eventually(states) == ["Pending", "Running", "Retrying", "Completed"]


async def test_a_run_names_a_server_of_others_before_it_reports_to_it(
    in_process, closed_url, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("PREFECT_API_URL", closed_url.replace("//", "//me:hunter2@") + "/api")
    monkeypatch.setattr("pagemill.orchestration.server.connection.log.handlers", [caplog.handler])
    with pytest.raises(SetupError, match="does not answer"):
        await runs.convert(tmp_path / "out", tmp_path / "a.pdf")
    assert f"Reporting to the Prefect server at {closed_url}/api, which" in caplog.text
