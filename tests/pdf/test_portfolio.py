"""Reading a portfolio's files: their order, which workspaces keep, and the limit on their size."""

import base64
import zlib

import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name
from pikepdf.settings import get_qpdf_limits

from pagemill.errors import DocumentError
from pagemill.pdf import attachments
from pagemill.pdf.attachments import Portfolio


def file(pdf, data, **entries):
    return Dictionary(EF=Dictionary(F=pdf.make_stream(data, **entries)))


def opened(pdf, tree, folder):
    pdf.add_blank_page()
    pdf.Root.Names, pdf.Root.Collection = Dictionary(EmbeddedFiles=tree), Dictionary()
    pdf.save(folder / "a.pdf", compress_streams=False)
    return Portfolio(folder / "a.pdf")


def test_files_keep_their_order_even_if_unsorted_or_of_one_name(tmp_path):
    pdf = pikepdf.new()
    named = file(pdf, b"3", Params=Dictionary(Size=1))
    named.UF = "é.pdf"
    first = Dictionary(Names=["z.pdf", file(pdf, b"1"), "z.pdf", file(pdf, b"2"), "gone", None])
    tree = pdf.make_indirect(Dictionary(Kids=[first, Dictionary(Names=["a.pdf", named])]))
    tree.Kids.append(tree)  # a cycle
    portfolio = opened(pdf, tree, tmp_path)
    found = [(each.name, each.size) for each in portfolio.attachments]
    assert found == [("z.pdf", 0), ("z.pdf", 0), ("é.pdf", 1)]
    assert [portfolio.read(at) for at in range(3)] == [b"1", b"2", b"3"]


def test_a_file_that_unpacks_to_too_much_fails_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(attachments, "_MOST_BYTES", 100_000)
    pdf, limits, large = pikepdf.new(), get_qpdf_limits(), bytes(1_000_000)
    encoded = base64.a85encode(zlib.compress(b"small")) + b"~>"
    files = [
        file(pdf, zlib.compress(large), Filter=Name.FlateDecode),
        file(pdf, large),
        file(pdf, b"\x80\x0b\x60\x50\x22\x0c\x0c\x85\x01", Filter=Name.LZWDecode),
        file(pdf, encoded, Filter=Array([Name.ASCII85Decode, Name.FlateDecode])),
    ]
    portfolio = opened(pdf, Dictionary(Names=[x for each in files for x in ("a", each)]), tmp_path)
    for at, cause in enumerate(["memory limit", "unpacks to over", "LZW"]):
        with pytest.raises(DocumentError, match=cause):
            portfolio.read(at)
    assert portfolio.read(3) == b"small"
    assert get_qpdf_limits() == limits


def test_a_file_without_its_stream_is_damage(tmp_path):
    with pytest.raises(DocumentError, match="portfolio is damaged"):
        opened(pikepdf.new(), Dictionary(Names=["a", Dictionary(F="a.pdf")]), tmp_path)
