import os
import random
import sys

import pytest

from tests.sources.making import touch, write

NAMES = ["in/a.pdf", "in/Smith, J; café.pdf", "in/b c.pdf"]
A, B, C = NAMES
CLEAN = f"{A}\n{B}\n{C}\n"

FORMS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "decomposed": CLEAN.replace("é", "e\u0301").encode(),
    "padded": f"\n  {A}\t\n\n{B}\xa0\n \n{C}".encode(),
    "quoted": f'"{A}"\n"{B}"\n\'{C}\'\n'.encode(),
    "comments": f"# batch 1\n{A}\n#in/not.pdf\n{B}\n{C}\n".encode(),
    "header": f'File name\n{A}\n"{B}"\n""\n{C}\n'.encode(),
    "fenced": f"```text\n{CLEAN}```\n".encode(),
    "total": f'{A},1\n"{B}",2\n{C},3\nTotal,6\n'.encode(),
    "empty columns": f'{A},,\n,,\n"{B}",,\n{C},,\n'.encode(),
    "table": f'Scans,,\n\nid,path,note\n1,{A},"two\nlines"\n2,"{B}",\n3,{C},x/y\n'.encode(),
    "semicolons": f'sep=;\nsize;path\n1,5;{A}\n2,5;"{B}"\nsize;path\n3;{C}\n'.encode(),
    "tabs": f"name\tfolder\tpath\na.pdf\tin\t{A}\nx.pdf\tin\t{B}\ny.pdf\tin\t{C}\n".encode(
        "utf-16"
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["list.txt", "LIST.CSV"])
def test_a_list_as_people_save_it(inputs, form, name):
    touch(*NAMES)
    write(name, FORMS[form])
    found = inputs.find(name)
    assert len(found) == len(NAMES)
    assert all(map(os.path.samefile, [source.location for source in found], NAMES))


def test_commas_in_every_name_do_not_make_a_table(inputs):
    touch("Doe, Jo.pdf", "Roe, Al.pdf", "Jo.pdf")
    write("list.txt", b"Doe, Jo.pdf\nRoe, Al.pdf\nPoe, Jo.pdf\n")
    found = [(source.name, bool(source.problem)) for source in inputs.find("list.txt")]
    assert found == [("Doe, Jo.pdf", False), ("Roe, Al.pdf", False), ("Poe, Jo.pdf", True)]


def test_a_missing_first_entry_is_a_row_and_a_heading_is_reported(inputs):
    touch("a.pdf", "#2.pdf")
    write("list.txt", b"path\ngone.pdf\na.pdf\n#2.pdf\nlost\n")
    found = [(source.name, bool(source.problem)) for source in inputs.find("list.txt")]
    assert found == [("gone.pdf", True), ("a.pdf", False), ("#2.pdf", False), ("lost", True)]
    assert inputs.skipped == ["list.txt: the line 'path'"]


def test_entries_are_sought_from_here_and_then_beside_the_list(inputs):
    touch("a.pdf", "job/a.pdf", "job/b.pdf", "job/sub/c.png", "job/more/d.pdf")
    write("job/list.txt", b"more\na.pdf\nb.pdf\nsub/*.png\n")
    assert inputs.names("job/list.txt") == ["job/more/d.pdf", "a.pdf", "job/b.pdf", "job/sub/c.png"]


def test_lists_that_name_each_other_end(inputs):
    touch("a.pdf", "b.pdf")
    write("one.txt", b"a.pdf\ntwo.txt\none.txt\n")
    write("two.txt", b"b.pdf\none.txt\n")
    assert inputs.names("one.txt") == ["a.pdf", "b.pdf"]


@pytest.mark.parametrize("data", [b"%PDF-1.7\n\0\1\2", b"Dear Sir,\nthank you.\n", b"x" * 200_000])
def test_what_is_not_a_list_is_one_row(inputs, data):
    write("list.txt", data)
    (row,) = inputs.find("list.txt")
    assert (row.name, row.problem[:10]) == ("list.txt", "not a list")


def test_an_unclosed_quote_does_not_swallow_rows_in_silence(inputs):
    touch("a.pdf", "b.pdf", "c.pdf")
    write("list.csv", b'a.pdf,fine\nb.pdf,"oops\nc.pdf,fine\n')
    assert "quote" in inputs.find("list.csv")[-1].problem


@pytest.mark.parametrize("data", [b"", b"path,pages\n"])
def test_an_empty_list_or_folder_is_nothing_to_do(inputs, data):
    write("list.txt", data)
    os.mkdir("inbox")
    assert inputs.find("list.txt", "inbox") == []
    assert inputs.counter.sentences()[-1] == "Passed over 1 empty list: list.txt."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_no_short_list_is_taken_for_another_encoding(inputs, encoding):
    chance, words = random.Random(0), ["a", "É", "€5", "©±×", "naïve’s", "Müller", "çà"]
    words += ["日本語", "Привет", "ก"] * (encoding != "cp1252")
    for _ in range(30):
        names = [f"in/{word}.pdf" for word in chance.sample(words, chance.randint(1, 3))]
        write("list.txt", "\n".join(names).encode(encoding))
        assert [source.name for source in inputs.find("list.txt")] == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_comes_late(inputs, encoding):
    write("list.txt", ("# " + "x" * 998 + "\n").encode() * 300 + B.encode(encoding))
    assert inputs.find("list.txt")[0].name == B


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only UTF-8 names")
def test_a_list_of_names_as_the_disk_has_them(inputs):
    names = [b"caf\xe9.pdf", "é.pdf".encode()]
    for name in names:
        write(os.fsdecode(name), name)
    write("list.txt", b"\n".join(names))
    assert inputs.contents(inputs.find("list.txt")) == names
