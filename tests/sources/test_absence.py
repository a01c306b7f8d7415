"""A deleted input, or a disk that is away?"""

import os
import shutil
import zipfile
from types import SimpleNamespace

import pytest

from pagemill import sources
from pagemill.settings import Settings
from pagemill.sources.absence import Absence, AbsenceCheck, note_folders
from pagemill.workspace.store import Store
from tests.sources.making import tarball, zipped
from tests.support.s3 import s3  # noqa: F401
from tests.support.warc import crawl, response

GONE = Absence()


@pytest.fixture
def inbox(tmp_path):
    for name in "a.pdf", "sub/b.pdf":
        path = tmp_path / "in" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("%PDF")
    return tmp_path / "in"


@pytest.fixture
def discover(tmp_path):
    """Notes the inputs as a run does. Gives a function that checks each, by its file's name."""
    store, settings = Store(str(tmp_path / "out"), Settings()), Settings()

    def discover(*inputs):
        inputs = list(map(str, inputs))
        found = list(sources.discover(inputs, settings, workspace=store, skipped=lambda _: None))
        note_folders(store, inputs, [source.location for source in found])

        def check(*deleted):
            absent = AbsenceCheck(store, settings, list(map(str, deleted)))
            return {s.name.rpartition("/")[2]: absent(s, has_text=s.was_found) for s in found}

        return check

    return discover


def test_files_and_folders_that_are_deleted_from_a_named_folder(inbox, discover):
    check = discover(inbox, inbox.with_name("typo") / "c.pdf")
    assert check() == {"a.pdf": None, "b.pdf": None, "c.pdf": GONE}
    shutil.rmtree(inbox / "sub")
    (inbox / "a.pdf").unlink()
    assert set(check().values()) == {GONE}


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_named_folder_that_is_away_until_the_user_vouches(inbox, discover, leaves_mount_point):
    check = discover(inbox)
    inbox.rename(inbox.with_name("away"))
    if leaves_mount_point:
        inbox.mkdir()
    discover(inbox)  # a run meanwhile must not take the bare folder for the real one
    assert all(each.doubt and each.place == str(inbox) for each in check().values())
    assert check(inbox / "sub")["a.pdf"].doubt
    assert set(check(inbox).values()) == {GONE}


def test_a_disk_that_was_mounted_inside_and_has_stray_files_in_its_place(
    inbox, discover, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("os.path.ismount", lambda folder: folder == str(inbox / "sub"))
        check = discover(inbox)
    (inbox / "sub/b.pdf").rename(inbox / "sub/stray.pdf")
    discover(inbox)
    assert check()["b.pdf"] == Absence("has nothing mounted on it", str(inbox / "sub"))


def test_files_from_a_list_and_links(inbox, discover, tmp_path):
    (inbox / "link.pdf").symlink_to(inbox / "sub/b.pdf")
    listing = tmp_path / "lists/all.txt"
    listing.parent.mkdir()
    listing.write_text("".join(f"{inbox / name}\n" for name in ("a.pdf", "sub/b.pdf", "link.pdf")))
    check = discover(listing)
    (inbox / "a.pdf").unlink()
    (inbox / "sub/b.pdf").unlink()
    found = check()
    assert found["a.pdf"] == GONE
    assert "is empty" in found["b.pdf"].doubt
    assert "links" in found["link.pdf"].doubt


def test_an_archive_that_loses_a_member_or_is_damaged(inbox, discover):
    def pack(*members):
        with zipfile.ZipFile(inbox / "z.zip", "w") as archive:
            for name in members:
                archive.writestr(name, "%PDF")

    pack("x.pdf", "y.pdf")
    check = discover(inbox / "z.zip")
    pack("y.pdf")
    assert check() == {"z.zip::x.pdf": GONE, "z.zip::y.pdf": None}
    (inbox / "z.zip").write_text("half a download")
    assert set(check().values()) == {None}
    (inbox / "z.zip").unlink()
    assert set(check().values()) == {GONE}


def test_a_bind_mount_from_the_same_disk_that_is_away(inbox, discover, monkeypatch):
    with monkeypatch.context() as patch:  # its device is its parent's, so only the table tells
        mount = SimpleNamespace(mountpoint=str(inbox / "sub"))
        patch.setattr("psutil.disk_partitions", lambda all: [mount] * all)
        check = discover(inbox)
    (inbox / "sub/b.pdf").unlink()
    assert check()["b.pdf"] == Absence("has nothing mounted on it", str(inbox / "sub"))


@pytest.mark.parametrize("name", ["z.tar", "z.tgz", "z.zip", "z.warc", "z.warc.gz"])
def test_an_archive_that_is_being_copied_has_lost_no_member(inbox, discover, name):
    def pack(*names):
        members = [(each, b"%PDF-1.7") for each in names]
        if "warc" in name:
            return crawl([response(*member) for member in members], name)
        return zipped(members) if "zip" in name else tarball(members, "gz" * ("tgz" in name))

    whole, first = pack("x.pdf", "y.pdf"), pack("x.pdf")
    (inbox / name).write_bytes(whole)
    check = discover(inbox / name)
    for cut in {0, min(len(first), 1024), *range(0, len(whole), len(whole) // 7)}:
        for data in whole[:cut], whole[:cut].ljust(len(whole), b"\0"):
            (inbox / name).write_bytes(data)
            os.utime(inbox / name, (cut, len(data)))
            assert GONE not in check().values(), cut
    (inbox / name).write_bytes(pack("w.pdf", "x.pdf"))
    assert check()[f"{name}::y.pdf"] == GONE
    (inbox / name).write_bytes(first)
    assert list(check(inbox / name).values()) == [None, GONE]


def test_on_s3_only_a_bucket_that_answers_can_say_that_a_key_is_gone(s3, discover):  # noqa: F811
    bucket = s3.bucket()
    for name in "a.pdf", "b.pdf":
        s3.put(f"{bucket}/in/{name}", b"%PDF")
    check = discover(f"{bucket}/in/")
    Store(bucket, Settings()).delete("in/a.pdf")
    assert check() == {"a.pdf": GONE, "b.pdf": None}
    s3.proxy.inject(404, times=10)  # as from a gateway with nothing behind it
    assert all(each.doubt for each in check().values())
