"""Makes a server on loopback seem far away."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def delayed(url: str, round_trip: float) -> Iterator[str]:
    """The URL of a relay that holds back all bytes, each way, for half of `round_trip` seconds."""
    loop, port = asyncio.new_event_loop(), urlsplit(url).port

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                loop.call_later(round_trip / 2, writer.write, data)
        loop.call_later(round_trip / 2, writer.close)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

    listener = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1"))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield url.replace(f":{port}", f":{listener.sockets[0].getsockname()[1]}")
    finally:
        loop.call_soon_threadsafe(listener.close)
