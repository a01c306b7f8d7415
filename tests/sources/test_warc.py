import gzip
import json
import random
import threading
import zlib
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate, pairwise
from pathlib import Path

import pytest

from pagemill.workspace.paths import MarkdownPaths
from tests.sources.making import write
from tests.support.warc import crawl, record, response, revisit

NAMES = ["c.warc", "c.warc.gz"]
SITE = "https://example.org"


def pdf(seed, size=3000):
    return b"%PDF-1.7\n" + random.Random(seed).randbytes(size)


def chunked(data):
    pieces = [data[at : at + 700] for at in range(0, len(data), 700)]
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])


@pytest.mark.parametrize("name", NAMES)
def test_every_pdf_is_a_member_and_the_rest_is_counted(inputs, name):
    both = {"Content-Encoding": "gzip", "Transfer-Encoding": "Chunked"}
    records = [
        record("warcinfo", "", b"software: test\r\n"),
        record("request", f"{SITE}/a.pdf", b"GET /a.pdf HTTP/1.1\r\n\r\n"),
        response(f"{SITE}/a.pdf", pdf(1)),
        response(f"{SITE}/", b"<html>It starts with %PDF-1.4", "text/html; charset=utf-8"),
        response(f"{SITE}/get?id=2", pdf(2), "text/html"),
        response(f"{SITE}/packed", chunked(gzip.compress(pdf(3))), http=both),
        response(f"{SITE}/deflated", zlib.compress(pdf(4)), http={"Content-Encoding": "deflate"}),
        response(
            f"{SITE}/unpacked", pdf(5), http=both
        ),  # a crawler decoded it, and left the headers
        record("resource", "file:///b.pdf", pdf(6)),
        response(f"{SITE}/a.pdf", pdf(7)),
        response(f"{SITE}/gone.pdf", b"Not found", status="404 Not Found"),
        revisit(f"{SITE}/again.pdf", pdf(1)),
        revisit(f"{SITE}/old.pdf", pdf(99)),
        response(f"{SITE}/s.pdf?token=hunter2", pdf(8)),
        response(f"{SITE}/login.pdf", b"<html>"),
    ]
    write(f"in/{name}", crawl(records, name))
    found = inputs.find("in")
    assert [source.member.removeprefix(SITE) for source in found] == [
        *("/a.pdf", "/get?id=2", "/packed", "/deflated", "/unpacked", "file:///b.pdf", "/a.pdf#2"),
        *("/again.pdf", "/s.pdf?***", "/login.pdf"),
    ]
    bodies = [*map(pdf, (1, 2, 3, 4, 5, 6, 7, 1, 8)), b"<html>"]
    assert inputs.contents(found[::-1]) == bodies[::-1]
    assert [(s.size, s.damage) for s in found] == [(len(body), "") for body in bodies]
    assert json.loads(found[6].columns) == {
        "warc_url": f"{SITE}/a.pdf",
        "warc_date": "2024-05-01T10:00:00Z",
    }
    assert "hunter2" not in repr(found)
    assert MarkdownPaths().assign(found[0]) == "markdown/c/example.org/a.md"
    assert inputs.find("in") == found, "the kept listing gives the same"
    assert inputs.counter.sentences() == [
        "Passed over 3 crawl records "
        "(1 text/html, 1 redirect or error, 1 revisit of a PDF in another file)."
    ]
    assert inputs.find(found[1].name) == [found[1]]


def test_a_capture_that_is_not_whole_says_so(inputs):
    part = "206 Partial Content"
    records = [
        response(f"{SITE}/1", pdf(1), WARC_Truncated="length"),
        response(f"{SITE}/2", pdf(2), http={"Content-Length": 9000}),
        response(f"{SITE}/3", pdf(3), status=part, http={"Content-Range": "bytes 0-3008/9000"}),
        response(f"{SITE}/4", pdf(4), status=part, http={"Content-Range": "bytes 0-3008/3009"}),
        response(f"{SITE}/5", b"the middle", status=part),
        response(f"{SITE}/6", b"\x28\xb5\x2f\xfd", http={"Content-Encoding": "zstd"}),
    ]
    write("c.warc", crawl(records, "c.warc"))
    *readable, middle, packed = inputs.find("c.warc")
    assert ["only its start" in source.damage for source in readable] == [True, True, True, False]
    assert "without its start" in middle.problem
    assert "zstd" in packed.problem


@pytest.mark.parametrize("name", NAMES)
def test_a_cut_file_keeps_its_whole_records_and_gets_a_row(inputs, name, capfd):
    bodies = [pdf(seed, 200) for seed in range(3)]
    pieces = [crawl([response(f"{SITE}/{n}", body)], name) for n, body in enumerate(bodies)]
    data, ends = b"".join(pieces), list(accumulate(map(len, pieces)))
    for cut in range(3, len(data), 11):
        write(name, data[:cut])
        found = inputs.find(name)
        members = [source for source in found if source.archive]
        assert inputs.contents(members) == bodies[: len(members)]
        assert len(members) >= sum(end <= cut for end in ends)
        only_blank_lines_lost = any(0 <= end - cut <= 4 for end in ends)
        assert only_blank_lines_lost or "damaged" in found[-1].problem, cut
    assert capfd.readouterr().err == ""


def test_a_corrupt_record_is_never_taken_for_the_end(inputs):
    bodies = [pdf(seed, 40_000) for seed in range(3)]
    data = bytearray(crawl([response(f"{SITE}/{n}", b) for n, b in enumerate(bodies)], ".gz"))
    data[len(data) // 2] ^= 0xFF
    write("c.warc.gz", data)
    *members, row = inputs.find("c.warc.gz")
    assert inputs.contents(members) == bodies[:1]
    assert "damaged after 1 files" in row.problem


def test_what_cannot_be_read_by_offset_says_what_to_do(inputs):
    write("whole.warc.gz", gzip.compress(record("warcinfo", "", b"") + response(SITE, pdf(1))))
    write("junk.warc", b"hello\nworld\n")
    whole, junk = inputs.find("whole.warc.gz", "junk.warc")
    assert "gunzip it" in whole.problem
    assert "damaged" in junk.problem


BIG = [pdf(seed, 400_000) for seed in range(4)]
BIG_CRAWL = crawl([response(f"{SITE}/{n}", body) for n, body in enumerate(BIG)], ".gz")


def test_on_s3_a_member_is_read_at_its_offset(inputs, s3):
    s3.put(url := f"{s3.bucket()}/c.warc.gz", BIG_CRAWL)
    found = inputs.find(url)
    s3.proxy.requests.clear()
    assert inputs.contents(found[-1:]) == BIG[-1:]
    assert len(s3.proxy.requests) <= 3


@contextmanager
def web_server(ranges):
    starts = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            data = Path(self.path[1:]).read_bytes()
            wanted = self.headers["Range"] if ranges else None
            start, end = map(int, wanted[6:].split("-")) if wanted else (0, len(data))
            starts.append(start)
            self.send_response(206 if wanted else 200)
            self.send_header("Content-Length", len(data[start : end + 1]))
            self.end_headers()
            self.wfile.write(data[start : end + 1])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", starts
        finally:
            server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_on_the_web_no_member_costs_a_scan_of_its_own(inputs, ranges):
    write("c.warc.gz", BIG_CRAWL)
    with web_server(ranges) as (root, starts):
        found = inputs.find(f"{root}/c.warc.gz")
        starts.clear()
        assert inputs.contents([found[n] for n in (2, 3, 1)]) == [BIG[n] for n in (2, 3, 1)]
    if ranges:
        assert min(starts) == found[1].offset
    else:
        assert starts == [0, 0], "one try at a range, and one pass"


@pytest.mark.parametrize(
    "http",
    [
        {"Transfer-Encoding": "gzip, chunked"},
        {"Transfer-Encoding": "gzip", "transfer-encoding": "chunked"},
        {"Content-Encoding": "x-gzip", "Transfer-Encoding": "chunked"},
        {"Content-Encoding": "gzip"},
        {"Content-Encoding": "deflate, gzip"},
    ],
    ids=range(5),
)
def test_any_stack_of_codings_and_any_number_of_gzip_members(inputs, http):
    stated, chance = str(http), random.Random(0)

    def coded(body):
        data = zlib.compress(body) if "deflate" in stated else body
        # A stored member of 16,361 bytes ends exactly where one of warcio's blocks does.
        cuts = sorted([0, *chance.choices([0, 10, 677, 16_361, 30_000], k=chance.randrange(4))])
        pieces = (data[start:end] for start, end in pairwise([*cuts, None]))
        data = b"".join(gzip.compress(piece, 0) for piece in pieces)
        return chunked(data) if "chunked" in stated else data

    bodies = [pdf(seed, 40_000) for seed in range(20)]
    records = [response(f"{SITE}/{n}", coded(body), http=http) for n, body in enumerate(bodies)]
    write("c.warc", crawl(records, "c.warc"))
    assert inputs.contents(inputs.find("c.warc")) == bodies
