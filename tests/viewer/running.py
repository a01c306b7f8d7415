"""A viewer in a thread of this process, and plain requests to it."""

import asyncio
import http.client
import re
import threading
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from pagemill.config.credentials import Credentials
from pagemill.settings import Settings
from pagemill.viewer.server import serving


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()


class Visitor:
    """It signs in as the page at / does."""

    def __init__(self, address_with_secret):
        parts = urlsplit(address_with_secret)
        self.address, self.port, self.secret = address_with_secret, parts.port, parts.fragment
        self.origin = f"http://{parts.netloc}"
        self.cookie = self.root = ""
        answer = self.ask("POST", "/", self.secret)
        self.cookie, self.root = answer.headers["Set-Cookie"].partition(";")[0], answer.text

    @classmethod
    def from_output(cls, printed):
        """From what the command prints when its output is not a terminal."""
        file = Path(unquote(re.search(r"file://(\S+html)", printed)[1]))
        return cls(re.search(r'url=([^"]+)', file.read_text())[1])

    def ask(self, method, path, body=None, **headers):
        path = self.root + path if path.startswith("/documents") else path
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body, {"Cookie": self.cookie} | headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path, **headers):
        return self.ask("GET", path, **headers)


@contextmanager
def viewer(store, *passwords, **settings):
    address, stop = Future(), Future()

    async def serve():
        try:
            async with serving(
                store, Settings(**settings), Credentials(None, passwords), 0
            ) as access:
                address.set_result(access.address_with_secret)
                await asyncio.wrap_future(stop)
        except BaseException as error:
            address.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        yield Visitor(address.result())
    finally:
        stop.set_result(None)
        thread.join()
