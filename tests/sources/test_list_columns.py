"""Lists in other formats than text, and what a list says besides the paths."""

import gzip
import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from pagemill.sources.columns import encode_columns, typed_columns
from pagemill.sources.lists import fitness
from tests.sources.making import touch, write, zipped

ROWS = [{"id": "007", "file": "a.pdf", "note": "é, x"}, {"id": "8", "file": "b.pdf", "note": None}]
CSV = 'Exported today,,\nid,file,note\n007,a.pdf,"é, x"\n8,b.pdf,\n'


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def columns(sources):
    return [json.loads(source.columns) for source in sources]


LISTS = {
    "l.csv": CSV.encode(),
    "excel.csv": CSV.encode("cp1252"),
    "l.csv.gz": gzip.compress(CSV.encode()),
    "l.jsonl": jsonl(ROWS),
    "powershell.jsonl": jsonl(ROWS).decode().replace("\n", "\r\n").encode("utf-16"),
    "marked.jsonl": jsonl(ROWS).decode().encode("utf-8-sig"),
    "l.JSONL.gz": gzip.compress(jsonl(ROWS)),
    "l.parquet": as_parquet(ROWS),
}


@pytest.mark.parametrize("name", LISTS)
def test_every_format_gives_the_same_inputs_and_columns(inputs, name):
    touch("a.pdf", "b.pdf")
    write(name, LISTS[name])
    found = inputs.find(name)
    assert [(source.name, source.problem) for source in found] == [("a.pdf", ""), ("b.pdf", "")]
    assert columns(found) == [{"id": "007", "note": "é, x"}, {"id": "8"}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#,path\n1,a.pdf\n", {"#": "1"}),
        ("id,path\n0,unknown\n1,a.pdf\n", {"id": "1"}),
        ("id,scan\n# checked, twice\n1,a.pdf\n", {"id": "1"}),
        ("id,path,id,\n1,a.pdf,2,3\n", {"id": "1", "column_3": "2", "column_4": "3"}),
        ("a.pdf,1\n", {"column_2": "1"}),
    ],
)
def test_which_row_is_the_header(inputs, text, expected):
    touch("a.pdf")
    write("l.csv", text.encode())
    assert columns(inputs.find("l.csv")) == [expected]


def test_a_parquet_list_on_s3(inputs, s3):
    bucket = s3.bucket()
    s3.put(f"{bucket}/a.pdf", b"%PDF")
    s3.put(f"{bucket}/l.parquet", as_parquet([{"n": 1, "key": f"{bucket}/a.pdf"}]))
    assert columns(inputs.find(f"{bucket}/l.parquet")) == [{"n": 1}]


def test_a_row_speaks_for_all_that_it_names(inputs):
    touch("in/a.pdf", "b.pdf")
    write("set.zip", zipped([("c.pdf", b"%PDF")]))
    write("inner.jsonl", jsonl([{"path": "b.pdf", "set": "inner", "n": 1}]))
    write("l.tsv", b"path\tset\tby\nin\tone\tme\nset.zip\ttwo\tme\ninner.jsonl\tthree\tme\n")
    assert columns(inputs.find("l.tsv")) == [
        {"set": "one", "by": "me"},
        {"set": "two", "by": "me"},
        {"set": "inner", "by": "me", "n": 1},
    ]


def test_bad_lines_lose_no_good_one(inputs):
    touch("a.pdf", "b.pdf")
    write("l.jsonl", b'{"path": "a.pdf"}\n{"path": \n\n{"path": null, "id": 3}\n[1]\n"b.pdf"')
    *found, row = inputs.find("l.jsonl")
    assert [source.name for source in found] == ["a.pdf", "b.pdf"]
    assert row.problem.startswith("line 2 (and 1 more) is not a JSON object")
    assert inputs.skipped == ["l.jsonl: the line '{\"id\":3}'"]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("l.parquet", as_parquet([{"id": 1, "title": "A"}]), "(id, title) names a file. Give"),
        ("l.jsonl", jsonl([{"id": 1, "title": "A"}]), "in a column called `path`"),
        ("l.csv", b"id,title\n1,A\n", "in a column called `path`"),
        ("l.parquet", b"PAR1 and no more", "not a Parquet file"),
        ("l.parquet", as_parquet(ROWS)[:-30], "not a Parquet file"),
        ("l.txt.gz", gzip.compress(b"a.pdf\n" * 9)[:-12], "damaged"),
        ("l.txt.gz", b"a.pdf\n", "damaged"),
    ],
    ids=range(7),
)
def test_a_list_that_cannot_be_used_is_one_row_that_says_why(inputs, name, data, words):
    write(name, data)
    (row,) = inputs.find(name)
    assert row.name == name
    assert words in row.problem


def test_no_web_server_is_asked_which_column_has_the_paths():
    asked = []

    def score(title, cell):
        return fitness(title, [cell], lambda cell: asked.append(cell) or cell == "here.pdf")

    origin = score("url", "https://example.org/a.pdf")
    assert score("name", "gone.pdf") < origin < score("path", "gone.pdf") < score("f", "here.pdf")
    assert score("page", "https://example.org/1") < score("pdf_url", "https://example.org/2")
    assert asked == ["gone.pdf", "gone.pdf", "here.pdf"]


def test_columns_get_one_type_and_a_name_of_their_own():
    rows = [
        {"Title": "A", "n": 2**62 + 1, "x": 1, "odd": 1, "on": True, "day": date(2024, 5, 1)},
        {"list_Title": "B", "x": 0.5, "odd": "a", "tags": ["é"], "n": float("nan"), "raw": b"1"},
        {"link": "https://example.org/a?token=hunter2"},
    ]
    typed = typed_columns([*map(encode_columns, rows), ""], taken=["title"])
    assert {name: (kind, *values) for name, kind, values in typed} == {
        "list_list_Title": ("string", "A", None, None, None),
        "n": ("int64", 2**62 + 1, None, None, None),
        "x": ("float64", 1, 0.5, None, None),
        "odd": ("string", "1", "a", None, None),
        "on": ("bool", True, None, None, None),
        "day": ("string", "2024-05-01", None, None, None),
        "list_Title": ("string", None, "B", None, None),
        "tags": ("string", None, '["é"]', None, None),
        "link": ("string", None, None, "https://example.org/a?***", None),
    }


def test_files_that_are_passed_over_are_counted_by_kind(inputs):
    touch("in/a.pdf", "in/a.epub", "in/b.EPUB", "in/c.txt", "in/d/README", "in/d/._a.pdf")
    write("in/set.zip", zipped([("x.epub", b"")]))
    inputs.find("in")
    assert inputs.counter.sentences() == [
        "Passed over 6 files (3 .epub, 1 .txt, 1 macOS metadata, 1 without an extension), "
        "such as in/a.epub, in/b.EPUB, in/c.txt."
    ]
