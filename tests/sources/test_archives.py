import errno
import gzip
import os
import random
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from pagemill.errors import DocumentError, WorkspaceError
from pagemill.settings import Settings
from pagemill.sources import readers, restat
from pagemill.storage.disk import Disk
from tests.sources.making import content, tarball, write, zipped

PACKERS = {
    "a.tar": partial(tarball, compression=""),
    "a.TAR.GZ": tarball,
    "a.tar.bz2": partial(tarball, compression="bz2"),
    "a.tar.xz": partial(tarball, compression="xz"),
    "plain.tgz": partial(tarball, compression=""),
    "a.zip": zipped,
}


def documents(count, largest=3000):
    rng = random.Random(count)
    return [(f"d/{n:03}.pdf", rng.randbytes(rng.randrange(largest))) for n in range(count)]


@pytest.fixture
def opened(monkeypatch):
    """Each opening of an input."""
    calls, real = [], Disk.open

    def counted(self, location, **options):
        calls.append(location)
        return real(self, location, **options)

    monkeypatch.setattr(Disk, "open", counted)
    return calls


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", PACKERS)
def test_members_are_separate_inputs_whatever_their_names(inputs, name):
    kept = ["x/a.pdf", "y/a.pdf", "../up.pdf", "/abs.PNG", "é" * 200 + ".pdf", "x/a.pdf"]
    other = ["notes.txt", "__MACOSX/x/._a.pdf", "inner.zip"]
    write(f"in/{name}", PACKERS[name]([(n, b"%d" % i) for i, n in enumerate(kept + other)]))
    found = inputs.find("in")
    assert [source.name for source in found] == [f"in/{name}::{n}" for n in kept[:5]] + [
        f"in/{name}::x/a.pdf#2"
    ]
    assert inputs.skipped == [f"in/{name}::{n}" for n in other]
    assert inputs.contents(found) == [b"%d" % i for i in range(6)]
    assert inputs.find(found[1].name) == [found[1]]
    assert list(inputs.spool.iterdir()) == []


@pytest.mark.parametrize("name", PACKERS)
def test_any_order_from_any_thread_is_right(inputs, name, monkeypatch):
    monkeypatch.setattr(readers, "REWIND_BYTES", 7001)
    monkeypatch.setattr(readers, "CHUNK", 1500)
    members = documents(30, 9000)
    write(name, PACKERS[name](members))
    pairs = list(zip(inputs.find(name), members, strict=True)) * 2
    random.Random(1).shuffle(pairs)
    with inputs.fetcher() as fetcher, ThreadPoolExecutor(4) as pool:
        fetched = list(pool.map(partial(content, fetcher), [source for source, _ in pairs]))
    assert fetched == [data for _, (_, data) in pairs]


def test_nearly_listed_order_costs_one_pass(inputs, opened):
    write("a.tgz", tarball(documents(200)))
    rng = random.Random(2)
    found = sorted(inputs.find("a.tgz"), key=lambda source: source.offset + rng.randrange(30_000))
    opened.clear()
    with inputs.fetcher() as fetcher, ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(content, fetcher), found))
    assert len(opened) == 1


def test_two_batches_far_apart_do_not_rewind_each_other(inputs, opened, monkeypatch):
    monkeypatch.setattr(readers, "REWIND_BYTES", 10_000)
    write("a.tgz", tarball(documents(200)))
    found = inputs.find("a.tgz")
    opened.clear()
    inputs.contents([s for pair in zip(found[:100], found[100:], strict=True) for s in pair])
    assert len(opened) == 2


def test_many_archives_take_few_descriptors(inputs):
    for number in range(40):
        write(f"in/{number}.tgz", tarball(documents(1)))
    before = psutil.Process().num_fds()
    with inputs.fetcher() as fetcher:
        for source in inputs.find("in"):
            fetcher.fetch(source)
        assert psutil.Process().num_fds() <= before + 2 * readers.OPEN_READERS
    assert psutil.Process().num_fds() <= before
    assert list(inputs.spool.iterdir()) == []


def test_an_unchanged_archive_is_listed_once(inputs, opened):
    write("a.tgz", tarball([*documents(3), ("notes.md", b"")]))
    first = inputs.find("a.tgz")
    assert (inputs.find("a.tgz"), inputs.skipped, len(opened)) == (first, ["a.tgz::notes.md"], 1)
    (cache,) = inputs.workspace.list("state/archives")
    inputs.workspace.write(f"state/archives/{cache}", b'{"basis": ')
    assert inputs.find("a.tgz") == first
    write("a.tgz", tarball(documents(4)))
    assert len(inputs.find("a.tgz")) == 4


def test_a_changed_archive_never_gives_the_wrong_bytes(inputs, opened):
    write("a.tar", tarball([("a.pdf", b"A"), ("b.pdf", b"B"), ("c.pdf", b"C")], ""))
    old = inputs.find("a.tar")
    write("a.tar", tarball([("b.pdf", b"b"), ("a.pdf", b"a")], ""))
    os.utime("a.tar", ns=(1, 1))
    with pytest.raises(DocumentError, match="changed") as caught:
        inputs.contents(old)
    assert not caught.value.lasting
    opened.clear()
    *new, gone = [restat(source, Settings()) for source in old]
    assert len(opened) == 1
    assert inputs.contents(new) == [b"a", b"b"]
    assert "missing" in gone.problem


def test_links_in_a_tarball_give_their_targets(inputs):
    def link(name, kind, target):
        info = tarfile.TarInfo(name)
        info.type, info.linkname = kind, target
        return info

    members = [link("d/soft.pdf", tarfile.SYMTYPE, "../a.pdf"), ("./a.pdf", b"A")]
    members += [link("hard.pdf", tarfile.LNKTYPE, "./a.pdf")]
    members += [link("out.pdf", tarfile.SYMTYPE, os.path.abspath("outside.pdf"))]
    write("outside.pdf")
    write("a.tgz", tarball(members))
    *inside, outside = inputs.find("a.tgz")
    assert inputs.contents(inside) == [b"A"] * 3
    assert "link" in outside.problem


@pytest.mark.parametrize("name", PACKERS)
def test_damage_anywhere_loses_nothing_in_silence(inputs, name):
    members = documents(5)
    whole, rng = PACKERS[name](members), random.Random(3)
    cuts = [whole[:size] for size in range(0, len(whole), 1024)]
    places = rng.sample(range(len(whole)), 15)
    flips = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    for number, data in enumerate(cuts + flips):
        write(f"{number}/{name}", data)
        found = inputs.find(f"{number}/{name}")
        assert len(found) + len(inputs.skipped) >= len(members) or "damaged" in found[-1].problem
        for source in found:
            try:
                (fetched,) = inputs.contents([source])
            except DocumentError:
                continue
            assert len(fetched) == source.size


def test_a_tarball_with_a_bad_checksum_or_a_second_archive_says_so(inputs):
    whole = tarball(documents(2))
    write("sum.tgz", whole[:-8] + bytes(4) + whole[-4:])
    write("two.tgz", whole + whole)
    for name in ("sum.tgz", "two.tgz"):
        *members, row = inputs.find(name)
        assert (len(members), row.name, row.problem[:22]) == (2, name, "the archive is damaged")


@pytest.mark.parametrize("name", ["a.TAR.GZ", "a.zip"])
def test_limits(inputs, name):
    write(name, PACKERS[name]([("big.pdf", bytes(2 << 20)), *documents(3)]))
    assert "--max-archive-members" in inputs.find(name, max_archive_members=3)[-1].problem
    (row,) = inputs.find(name, max_archive_gb=0.001)
    assert "--max-archive-gb" in row.problem
    big, *small = inputs.find(name, max_file_mb=1)
    assert "--max-file-mb" in big.problem
    assert len(inputs.contents([*small, restat(big, Settings())])) == 4


def test_a_huge_header_is_refused_unread(inputs):
    info = tarfile.TarInfo("pax")
    info.type, info.size = tarfile.XHDTYPE, 4 << 30
    write("a.tgz", gzip.compress(info.tobuf(tarfile.USTAR_FORMAT)))
    assert "too large" in inputs.find("a.tgz")[0].problem


def test_zip_files_from_other_systems(inputs):
    windows = zipfile.ZipInfo("dir\\a.pdf")
    windows.create_system = 0
    data = bytearray(zipped([(windows, b"A"), ("cafXX.pdf", b"B"), ("secret.pdf", b"C")]))
    data[data.rindex(b"PK\1\2") + 8] |= 1
    write("a.zip", data.replace(b"cafXX", "café".encode()))
    *plain, secret = inputs.find("a.zip")
    assert [source.member for source in plain] == ["dir/a.pdf", "café.pdf"]
    assert inputs.contents(plain) == [b"A", b"B"]
    assert "encrypted" in secret.problem


@pytest.mark.parametrize("call", ["write", "pwrite"])
def test_a_full_spool_stops_the_run_and_blames_no_input(inputs, monkeypatch, call):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    write("a.tgz", tarball([("a.pdf", b"A")]))
    (source,) = inputs.find("a.tgz")
    with inputs.fetcher() as fetcher:
        with monkeypatch.context() as patch, pytest.raises(WorkspaceError, match="no space"):
            patch.setattr(os, call, full)
            fetcher.fetch(source)
        assert list(inputs.spool.iterdir()) == []
        assert content(fetcher, source) == b"A"
