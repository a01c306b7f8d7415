"""`pagemill mcp`, through the SDK's own client."""

import base64
import io
import json
import os
import re
import sys

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from pagemill.config.credentials import Credentials
from pagemill.service import mcp
from pagemill.settings import Settings
from tests.repair.checking import coast
from tests.support.corpus import write_pdf
from tests.support.manual import examples


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("mcp") / "papers").mkdir()
    (page := coast()).canvas.save()
    (folder / "coast.pdf").write_bytes(page.file.getvalue())
    write_pdf(folder / "long.pdf", 1, 35, sparse=True)
    (folder / "link.pdf").symlink_to(write_pdf(folder.parent / "private.pdf", 2, 1))
    return folder


@pytest.fixture
def server(papers):
    return mcp.build_server(mcp.Library([papers], Settings(), Credentials()))


async def text(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def test_an_agent_finds_its_way_as_the_manual_sets_it_up(papers):
    given = json.loads(examples("agents.md", "json")[0])["mcpServers"]["pagemill"]
    line = ["-m", given["command"], *given["args"]]
    started = StdioServerParameters(
        command=sys.executable, args=line, cwd=papers.parent, env={**os.environ}
    )
    async with Client(started) as client:
        path, _ = (await text(client, "list_documents")).splitlines()
        assert (await text(client, "outline", path=path)).splitlines() == [
            "1 pages",
            "# Notes from the coast (page 1)",
            "[Table 1: 5 rows, page 1]",
        ]
        assert "page 1: …Southsea | 240 |" in await text(
            client, "search", path=path, words="SOUTHSEA"
        )
        assert "|Westbay|53|1,472|-12.5|" in await text(client, "table", path=path, number=1)
        read = await text(client, "read_pages", path="long.pdf", pages="3-5")
        assert re.findall(r"<!-- page (\d+) -->", read) == ["3", "4", "5"]
        [picture] = (await client.call_tool("page_image", {"path": path, "page": 1})).content
        assert Image.open(io.BytesIO(base64.b64decode(picture.data))).height == 1400


@pytest.mark.parametrize(
    "path", ["../private.pdf", "link.pdf", "{}/private.pdf", "file://{}/private.pdf", "a\0"]
)
async def test_nothing_outside_the_folders_is_read(server, papers, path):
    async with Client(server) as client:
        result = await client.call_tool("read_pages", {"path": path.format(papers.parent)})
    assert result.is_error and "There is no such file under" in result.content[0].text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("read_pages", {}), ("search", {"words": "the"}), ("table", {"number": 1})],
)
async def test_a_long_answer_says_how_to_get_the_rest(server, monkeypatch, tool, arguments):
    async with Client(server) as client:
        whole = await text(client, tool, path="coast.pdf", **arguments)
        monkeypatch.setattr(mcp, "MOST_CHARACTERS", most := 60 if tool == "table" else 300)
        pieces, offset = [], 0
        while offset is not None:
            answer = await text(client, tool, path="coast.pdf", offset=offset, **arguments)
            piece, _, more = answer.partition("[There is more. Call again with offset=")
            pieces.append(piece.rstrip("\n"))
            offset = int(more.rstrip(".]")) if more else None
    assert len(pieces) > 1 and max(map(len, pieces)) <= 2 * most
    joined = "".join("".join(pieces).split())
    assert all("".join(line.split()) in joined for line in whole.splitlines())


async def test_many_pages_come_thirty_at_a_time_and_a_mistake_is_named(server):
    async with Client(server) as client:
        assert "from page 31" in await text(client, "read_pages", path="long.pdf", pages="1-")
        assert "ends at page 35" in await text(client, "page_image", path="long.pdf", page=36)
        assert "neither a page" in await text(client, "read_pages", path="long.pdf", pages="x")
        assert "has 0 tables" in await text(client, "table", path="long.pdf", number=1)
