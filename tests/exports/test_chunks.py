import json
import random
import re

import pandas as pd
import pytest
from msgspec.structs import replace

import pagemill
from pagemill.common.tokenizer import length_in
from pagemill.document import Block, BoundingBox, Document, parse_blocks
from pagemill.document.chunking import ChunkSize, split_into_chunks
from pagemill.document.frames import chunk_records
from pagemill.errors import UsageError
from pagemill.workspace.exports import ChosenExports
from tests.support import command
from tests.support.corpus import write_pdf
from tests.support.manual import examples
from tests.support.stored import pages_of

BOX = BoundingBox(0.1, 0.2, 0.9, 0.4)
HEADER = "<tr><th>Port</th><th>Tons</th></tr>"
ROW = "<tr><td>Leith</td><td>1</td></tr>"
HEAD = "|Port|Tons|\n|-|-|\n"


def chunks(*pages, size):
    return list(split_into_chunks(Document("a.pdf", pages_of(*pages)), ChunkSize(size)))


def texts(*pages, size):
    return [chunk.text for chunk in chunks(*pages, size=size)]


def table(*rows):
    return "\n".join(["<table>", *rows, "</table>"])


def test_chunks_follow_sections():
    found = chunks("Preface.\n\n# A\n\n## B\n\nOne.\n\n- x\n- y\n\n## C\n\n## D\n\nTwo.", size=500)
    assert [(chunk.section, chunk.text) for chunk in found] == [
        ((), "Preface."),
        (("A", "B"), "# A\n\n## B\n\nOne.\n\n- x\n- y"),
        (("A", "D"), "## C\n\n## D\n\nTwo."),
    ]


@pytest.mark.parametrize(
    "sentences",
    [
        [
            "It rose, says Dr. Lee, by 3.5 m.",
            "See Fig. 2, e.g. by J. Roe.",
            "“Is that so?” he asked.",
        ],
        [
            "港口在冬天疏浚了两次，泥沙被运到了沙洲之外。",
            "没有人料到航道会在春潮之前再次淤塞起来。",
        ],
    ],
)
def test_a_long_paragraph_is_split_at_sentences(sentences):
    sentences = [sentence.replace("3.5 m.", "3.5 feet.") for sentence in sentences]
    paragraph = " ".join(sentences) if sentences[0].isascii() else "".join(sentences)
    assert texts(paragraph, size=max(map(len, sentences)) + 14) == sentences


def test_a_heading_stays_with_the_start_of_its_text():
    sentence = "The channel filled again."
    assert texts(f"# Tides\n\n{sentence} {sentence}", size=55) == [
        f"# Tides\n\n{sentence}",
        sentence,
    ]


def test_each_piece_of_a_table_has_the_header_and_what_spans_into_it():
    rows = [
        '<tr><td rowspan="3">Leith</td><td>1</td></tr>',
        *(f"<tr><td>{n}</td></tr>" for n in (2, 3)),
    ]
    assert texts(table(HEADER, *rows), size=40) == [
        f"{HEAD}|Leith|1|\n|Leith|2|",
        f"{HEAD}|Leith|3|",
    ]


def test_a_row_that_is_too_long_stays_whole():
    row = f"<tr><td>{'word ' * 40}</td><td>1</td></tr>"
    assert texts(table(HEADER, row, row), size=60) == [f"{HEAD}|{'word ' * 39}word|1|"] * 2


def test_a_piece_of_a_table_across_pages_has_only_its_own_page():
    rows = [f"<tr><td>Port {n}</td><td>{n}</td></tr>" for n in range(4)]
    pages = ([Block("table", table(HEADER, *own), (BOX,))] for own in (rows[:2], rows[2:]))
    document = Document.assemble("a.pdf", pages_of(*pages))
    found = list(chunk_records(document, ChunkSize(40)))
    assert [chunk["pages"] for chunk in found] == [(1,), (2,)]
    assert found[1]["boxes"] == [{"page": 2, **BOX._asdict()}]


def test_a_table_is_compact_and_keeps_its_meaning():
    written = table(
        '<tr><th rowspan="2">Port</th><th></th><th colspan="2">Tons</th></tr>',
        "<tr><th></th><th>In</th><th>Out</th></tr>",
        r"<tr><td><b>A|B</b> *</td><td></td><td>10<sup>3</sup></td><td>\(|x|_1\)</td></tr>",
        "<tr><td></td><td></td><td></td><td></td></tr>",
    )
    rows = "|Port|Tons In|Tons Out|", "|-|-|-|", r"|A\|B \*|10<sup>3</sup>|\(\|x\|_1\)|"
    assert texts(written, size=500) == ["\n".join(rows)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One.\n\n# The end", [((), "One.\n\n# The end")]),
        (
            f"# {'Long ' * 8}\n\n{table(HEADER, ROW)}",
            [(("Long " * 7 + "Long",), f"{HEAD}|Leith|1|")],
        ),
        ("# All there is", [(("All there is",), "# All there is")]),
    ],
    ids=["at the end", "too long for its table", "alone"],
)
def test_a_heading_is_no_chunk_of_its_own_unless_it_would_be_lost(text, expected):
    assert [(chunk.section, chunk.text) for chunk in chunks(text, size=60)] == expected


@pytest.fixture
def tokenizer(tmp_path):
    vocabulary = {"[UNK]": 0, "tide": 1, ".": 2}
    own = {
        "version": "1.0",
        "truncation": {
            "max_length": 8,
            "strategy": "LongestFirst",
            "stride": 0,
            "direction": "Right",
        },
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(own))
    return str(tmp_path)


def test_a_tokenizer_counts_all_tokens_whatever_its_own_limit(tmp_path, tokenizer):
    document = Document("a.pdf", pages_of("Extraordinarily high tide. " * 30))
    found = document.chunks(60, tokenizer=tokenizer).text
    assert [text.count("tide") for text in found] == [15, 15]
    with pytest.raises(UsageError, match="cannot be loaded"):
        document.chunks(tokenizer=str(tmp_path / "a/b/c"))


def test_a_workspaces_size_does_not_pass_to_another_tokenizer():
    chosen = ChosenExports(chunk_size=2000)
    assert chosen.chunking(None, None) == (2000, None)
    assert chosen.chunking(None, "bert") == (None, "bert")


def test_an_id_is_unique_and_lasts_while_its_text_does():
    def ids(text, name="a.pdf"):
        return [
            chunk["id"] for chunk in chunk_records(Document(name, pages_of(text)), ChunkSize(500))
        ]

    twice = "# A\n\nSame.\n\n# A\n\nSame."
    assert len({*ids(twice), *ids(twice, "b.pdf")}) == 4
    assert ids(f"A new preface.\n\n{twice}")[1:] == ids(twice)


@pytest.mark.parametrize("seed", range(40))
def test_chunks_cover_the_body_in_order_and_keep_to_their_size(seed):
    chance, count = random.Random(seed), iter(range(10**6))

    def words(most):
        marks = (chance.choice(["", "", "", "."]) for _ in range(chance.randint(1, most)))
        return " ".join(f"W{next(count)}{mark}" for mark in marks)

    makers = [
        lambda: f"{'#' * chance.randint(1, 3)} {words(8)}",
        lambda: words(90),
        lambda: f"- {words(40)}",
        lambda: f"```\n{words(20)}\n{words(20)}\n```",
        lambda: table(
            HEADER, *(f"<tr><td>{words(2)}</td></tr>" for _ in range(chance.randint(1, 9)))
        ),
    ]
    pages = [parse_blocks("\n\n".join(chance.choice(makers)() for _ in range(6))) for _ in range(3)]
    boxed = ([replace(block, boxes=(BOX,)) for block in page] for page in pages)
    document, size = Document.assemble("a.pdf", pages_of(*boxed)), chance.randint(50, 400)
    length = chance.choice([len, lambda text: 3 * len(text.split()) + 2])
    found = list(split_into_chunks(document, ChunkSize(size, length)))
    numbered = re.compile(r"W\d+").findall
    written = [word for chunk in found for word in numbered(chunk.text)]
    in_sections = {word for chunk in found for word in numbered(" ".join(chunk.section))}
    assert written == [x for x in numbered(document.text) if x in written or x not in in_sections]
    for chunk in found:
        assert length(chunk.text) <= size
        assert numbered(document.text[chunk.start : chunk.end]) == numbered(chunk.text)
        assert {place.page for place in chunk.places} == set(chunk.pages) != set()


@pytest.mark.slow
def test_the_manuals_export_counts_tokens_and_the_workspace_keeps_the_tokenizer(
    tmp_path, pagemill_home, tokenizer
):
    pdf = write_pdf(tmp_path / "a.pdf", 1, 2)
    command.pagemill(pagemill_home, tmp_path / "out", "--pdfs", pdf, "--engine", "cpu")
    [line] = [x.split()[1:] for x in examples("exports.md", "sh") if "--chunk-tokenizer" in x]
    line[line.index("--chunk-tokenizer") + 1] = tokenizer  # so that no model is downloaded
    command.pagemill(pagemill_home, *line, cwd=tmp_path)
    texts = list(pd.read_parquet(tmp_path / "out/chunks.parquet").text)
    assert max(map(length_in(tokenizer), texts)) <= 256 and max(map(len, texts)) > 256
    assert list(pagemill.open_workspace(tmp_path / "out").chunks().text) == texts
