"""Inputs on a web server that is slow, silent, unsteady or behind a proxy."""

import random
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import pytest

from pagemill.errors import DocumentError
from tests.sources.making import zipped

DATA = random.Random(0).randbytes(300_000)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        site = self.server
        wanted = self.headers["Range"] if site.has_ranges else None
        start = int(wanted[6:].partition("-")[0]) if wanted else 0
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Length", len(site.data) - start)
        if wanted:
            self.send_header(
                "Content-Range", f"bytes {start}-{len(site.data) - 1}/{len(site.data)}"
            )
        if site.has_etags:
            self.send_header("ETag", f'"{hash(site.data)}"')
        self.end_headers()
        return start

    def do_GET(self):
        self.server.starts.append(start := self.do_HEAD())
        fault = self.server.faults.pop(0) if self.server.faults else lambda write, data: write(data)
        with suppress(OSError):
            fault(self.wfile.write, self.server.data[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(inputs, monkeypatch):
    """No name but its own address can be looked up."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "unknown host")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.data, site.faults, site.starts = DATA, [], []
        site.has_ranges = site.has_etags = True
        site.url, site.ended = f"http://127.0.0.1:{site.server_port}", threading.Event()
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.ended.set()
        site.shutdown()


def drop(write, data):
    write(data[:100_000])


def test_a_download_that_goes_on_has_no_time_limit(inputs, site, monkeypatch):
    def trickle(write, data):
        for start in range(0, len(data), 30_000):
            site.ended.wait(0.1)
            write(data[start : start + 30_000])

    # In place of aiohttp's five minutes.
    monkeypatch.setattr("aiohttp.client.DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.5))
    site.faults = [trickle]
    assert (inputs.contents(inputs.find(f"{site.url}/a.pdf")), site.starts) == ([DATA], [0])


def test_silence_is_given_up_and_the_rest_is_asked_for(inputs, site, monkeypatch):
    monkeypatch.setattr("pagemill.storage.web.SILENCE_SECONDS", 0.5)
    site.faults = [lambda write, data: (drop(write, data), site.ended.wait())]
    assert inputs.contents(inputs.find(f"{site.url}/a.pdf")) == [DATA]
    assert site.starts[-1] > 0


@pytest.mark.parametrize("lacks", ["", "has_ranges", "has_etags"])
def test_a_dropped_download_is_resumed_but_never_spliced(inputs, site, lacks):
    def drop_and_change(write, data):
        site.data = DATA[::-1]
        drop(write, data)

    setattr(site, lacks, False)
    (listed,) = inputs.find(f"{site.url}/a.pdf")
    site.faults = [drop, drop]
    with inputs.fetcher() as fetcher:
        fetched = fetcher.fetch(listed)
        assert (fetched.path.read_bytes(), fetched.source) == (DATA, listed)
        assert [start > 0 for start in site.starts] == [False, not lacks, not lacks]
        site.faults = [drop_and_change]
        with pytest.raises(DocumentError, match="changed while"):
            fetcher.fetch(listed)
        site.data = b"another"
        assert [fetcher.fetch(listed).source] == inputs.find(listed.name) != [listed]


def test_a_zip_file_is_read_by_ranges_through_breaks(inputs, site):
    bodies = [DATA, DATA[::-1]] * 3
    site.data = zipped([(f"{n}.pdf", body) for n, body in enumerate(bodies)])
    site.faults = [drop] * 5
    assert inputs.contents(inputs.find(f"{site.url}/a.zip")[::-1]) == bodies[::-1]


def test_a_proxy_is_used_for_all_but_this_machine(inputs, site, monkeypatch):
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", site.url)
    assert inputs.contents(inputs.find("http://files.invalid/a.pdf")) == [DATA]
    monkeypatch.setenv("http_proxy", "http://proxy.invalid")
    assert inputs.contents(inputs.find(f"{site.url}/a.pdf")) == [DATA]
