"""WARC records, written by hand so that they can be as odd as a crawler's."""

import gzip
import hashlib


def record(kind, url, block, **headers):
    headers = {"WARC-Type": kind, "WARC-Date": "2024-05-01T10:00:00Z"} | _named(headers)
    headers |= {"WARC-Target-URI": url} if url else {}
    return _message("WARC/1.0", headers | {"Content-Length": len(block)}, block) + b"\r\n\r\n"


def response(url, body, kind="application/pdf", status="200 OK", http=None, **headers):
    block = _message(f"HTTP/1.1 {status}", {"Content-Type": kind} | (http or {}), body)
    return record("response", url, block, WARC_Payload_Digest=_digest(body), **headers)


def revisit(url, body):
    block = _message("HTTP/1.1 200 OK", {"Content-Type": "application/pdf"}, b"")
    return record("revisit", url, block, WARC_Payload_Digest=_digest(body))


def crawl(records, name):
    packed = (gzip.compress(each, 1, mtime=0) for each in records)
    return b"".join(packed if name.endswith(".gz") else records)


def _message(first_line, headers, body):
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def _named(headers):
    return {name.replace("_", "-"): value for name, value in headers.items()}


def _digest(body):
    return f"sha1:{hashlib.sha1(body).hexdigest()}"
