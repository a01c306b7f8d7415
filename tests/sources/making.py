"""Small inputs, and the calls that every test of them makes."""

import hashlib
import io
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import msgspec

from pagemill.settings import Settings
from pagemill.sources import Fetcher, Source, discover
from pagemill.sources.skipped import SkipCounter
from pagemill.workspace.store import Store


class Inputs:
    def __init__(self, folder):
        self.workspace = Store(str(folder / "workspace"), Settings())
        self.spool = folder / "spool"
        self.skipped = []

    def find(self, *names, **settings):
        """The sources, as they come back from the ledger."""
        self.skipped.clear()
        self.counter = SkipCounter()
        found = discover(names, Settings(**settings), workspace=self.workspace, skipped=self._skip)
        return msgspec.json.decode(msgspec.json.encode(list(found)), type=list[Source])

    def _skip(self, skipped):
        self.skipped.append(skipped.name)
        self.counter.add(skipped)

    def names(self, *names, **settings):
        """The names of the sources, none of which may have a problem."""
        sources = self.find(*names, **settings)
        assert [source for source in sources if source.problem] == []
        return [source.name for source in sources]

    def fetcher(self, **settings):
        return closing(Fetcher(Settings(**settings), self.spool))

    def contents(self, sources, **settings):
        with self.fetcher(**settings) as fetcher:
            return [content(fetcher, source) for source in sources]


def content(fetcher, source):
    fetched = fetcher.fetch(source)
    data = fetched.path.read_bytes()
    assert fetched.sha256 == hashlib.sha256(data).hexdigest()
    fetched.release()
    return data


def write(name, data=b"%PDF"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)


def touch(*names):
    for name in names:
        write(name)


def tarball(members, compression="gz"):
    """Members are (name, bytes), or a TarInfo."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                info = tarfile.TarInfo(member[0])
                info.size = len(member[1])
                archive.addfile(info, io.BytesIO(member[1]))
    return buffer.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return buffer.getvalue()
