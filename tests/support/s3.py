"""A real S3 server (SeaweedFS) on loopback, behind a proxy that counts requests and injects faults.

Tests take the `s3` fixture. It sets the AWS environment for the test and its child processes.
"""

import http.client
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

SERVICES = ("master", "volume", "filer", "s3")


class Proxy(ThreadingHTTPServer):
    """`requests` holds (method, path) of each request. `inject` makes some of them fail."""

    request_queue_size = 128

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream_port = upstream_port
        self.requests = []
        self.faults = []
        self.refuses_quoted_etags = False  # as Ceph does
        self.mutex = threading.Lock()

    def inject(self, fault, times=1, *, method="", path=""):
        """Fail the next requests that have this method, and this text in their path.

        A fault is an HTTP status (503 is S3's throttling); "cut", for half a body; or "lost", for
        a request that is carried out but never answered.
        """
        with self.mutex:
            self.faults.append({"fault": fault, "times": times, "method": method, "path": path})

    def reset(self):
        with self.mutex:
            self.requests.clear()
            self.faults.clear()
            self.refuses_quoted_etags = False

    def admit(self, method, path):
        with self.mutex:
            self.requests.append((method, path))
            for rule in self.faults:
                if rule["times"] > 0 and rule["method"] in ("", method) and rule["path"] in path:
                    rule["times"] -= 1
                    return rule["fault"]
        return None

    def handle_error(self, request, client_address):
        """Clients are killed in mid-request on purpose."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.admit(self.command, self.path)
        if self.server.refuses_quoted_etags and '"' in self.headers.get("If-Match", ""):
            fault = 412
        if isinstance(fault, int):
            code = {503: "SlowDown", 403: "AccessDenied", 400: "ExpiredToken"}.get(
                fault, "Injected"
            )
            data = f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode()
            self.answer(fault, [("Content-Length", len(data))], data)
            return
        headers = {key: value for key, value in self.headers.items() if key.lower() != "expect"}
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port, timeout=120)
        try:
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            data = reply.read()
        finally:
            upstream.close()
        headers = [pair for pair in reply.getheaders() if pair[0].lower() != "transfer-encoding"]
        if reply.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(data)))
        self.close_connection |= fault in ("cut", "lost")
        if fault != "lost":
            self.answer(reply.status, headers, data[: len(data) // 2] if fault == "cut" else data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for key, value in headers:
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


class Weed:
    """The server's process, which can be started again on the same data and ports."""

    def __init__(self, launch):
        self._launch = launch
        self.start()

    def start(self):
        self.process = self._launch()

    def kill(self):
        self.process.kill()
        self.process.wait()


class S3:
    """`endpoint` leads through `proxy`. `client` and the helpers go round it, uncounted."""

    def __init__(self, weed, proxy, key, secret):
        import botocore.config
        import botocore.session

        self.weed, self.proxy = weed, proxy
        self.endpoint = f"http://127.0.0.1:{proxy.server_port}"
        self.env = {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        self.client = botocore.session.Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=f"http://127.0.0.1:{proxy.upstream_port}",
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            config=botocore.config.Config(proxies={}, retries={"total_max_attempts": 1}),
        )

    def bucket(self):
        """The URL of a fresh bucket."""
        name = f"test-{secrets.token_hex(6)}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def put(self, url, data):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self.client.put_object(Bucket=bucket, Key=key, Body=data)

    def get(self, url):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()


@contextmanager
def running_s3():
    """Start SeaweedFS, which must be on PATH as `weed`, and remove all of it afterwards."""
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    with ExitStack() as stack:
        # A short path, since it holds Unix sockets.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weed-", dir="/tmp")))
        credentials = [{"accessKey": key, "secretKey": secret}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = [f"{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
        ports = dict(zip(options, _free_ports(len(options)), strict=True))
        command = [
            *("weed", f"-logdir={folder}", "server", "-s3", f"-dir={folder}"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-s3.port.iceberg=0", f"-s3.config={folder}/s3.json"),
            *(f"-filer.localSocket={folder}/filer.sock", f"-s3.localSocket={folder}/s3.sock"),
            *("-master.raftHashicorp", "-master.electionTimeout=1s"),
            *("-volume.max=5000", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"),
            *(f"-{option}={port}" for option, port in ports.items()),
        ]
        env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # volumes to a bucket
        log = stack.enter_context(open(folder / "output", "wb"))
        weed = Weed(partial(subprocess.Popen, command, cwd=folder, env=env, stdout=log, stderr=log))
        stack.callback(weed.kill)
        proxy = stack.enter_context(Proxy(ports["s3.port"]))
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        stack.callback(proxy.shutdown)
        server = S3(weed, proxy, key, secret)
        _await_writes(server, weed.process, folder / "output")
        yield server


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def _await_writes(server, weed, log):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + 120
    while weed.poll() is None and time.monotonic() < deadline:
        with suppress(BotoCoreError, ClientError):
            # A new master holds up a bucket's first write for some seconds: not always the first's.
            for _ in range(2):
                server.put(f"{server.bucket()}/ready", b"ready")
            return
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text(errors='replace')[-3000:]}")


_shared = pytest.StashKey()


@pytest.fixture
def s3(request, monkeypatch):
    """The session's one server, with no request counted and no fault pending."""
    if not shutil.which("weed"):
        pytest.skip("the S3 tests need SeaweedFS: put `weed` on PATH (conda-forge has seaweedfs)")
    # Kept on the config: a session-scoped fixture would start once for each module that imports it.
    if _shared not in request.config.stash:
        stack = ExitStack()
        request.config.add_cleanup(stack.close)
        request.config.stash[_shared] = stack.enter_context(running_s3())
    server = request.config.stash[_shared]
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    server.proxy.reset()
    return server
