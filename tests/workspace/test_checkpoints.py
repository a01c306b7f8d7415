import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.config.recipe import CPU_VERSION, REPAIR_VERSION
from pagemill.document import ASSEMBLY_VERSION, Page, Reading, parse_blocks
from pagemill.settings import Settings
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Result
from pagemill.workspace.store import Store

CONTENT = "ab" * 32
texts = st.lists(st.text(max_size=25), min_size=1, max_size=4)
quick = settings(derandomize=True, max_examples=15, deadline=None)


def page(number, text="", status="ok", run=1, recipe="r"):
    return Page(
        number=number,
        recipe=recipe,
        status=status,
        reading=Reading(blocks=parse_blocks(text)),
        run=run,
    )


@pytest.fixture(params=["disk", "object store"])
def store(request, tmp_path):
    prefix = "" if request.param == "disk" else "memory://"
    return Store(f"{prefix}{tmp_path}", Settings())


@quick
@given(texts=texts)
def test_cut_at_any_byte_it_loses_only_the_record_that_was_cut(tmp_path_factory, texts):
    store = Store(str(tmp_path_factory.mktemp("cut")), Settings())
    written, ends = Checkpoints.load(store, CONTENT), []
    pages = [page(number, text) for number, text in enumerate(texts, 1)]
    for checkpoint in pages:
        written.add(checkpoint)
        segment = store.local / written.log.names[0]
        ends.append(segment.stat().st_size)
    whole = segment.read_bytes()
    for cut in range(len(whole) + 1):
        segment.write_bytes(whole[:cut])
        survivors = sum(end - 1 <= cut for end in ends)  # the newline is no part of a record
        found = Checkpoints.load(store, CONTENT).pages(["r"])
        assert list(found.values()) == pages[:survivors]


@quick
@given(texts=texts, bit=st.integers(0, 7))
def test_a_flipped_bit_never_gives_a_wrong_record(texts, bit):
    pages = [page(number, text) for number, text in enumerate(texts, 1)]
    whole = segments.encode(pages)
    for at in range(len(whole)):
        damaged = whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]
        found = list(segments.decode(damaged, Page))
        assert all(checkpoint in pages for checkpoint in found)
        assert len(found) >= len(pages) - 2  # a lost newline joins two


def test_a_retry_improves_a_page_but_never_worsens_it(store):
    for run, status in enumerate(["fallback", "suspect", "suspect", "failed"], 1):
        checkpoints = Checkpoints.load(store, CONTENT)
        checkpoints.add(page(1, f"run {run}", status, run))
        checkpoints.log.sync()
    assert Checkpoints.load(store, CONTENT).pages(["r"])[1].reading.text == "run 3"


def test_compaction_leaves_one_file_with_every_recipes_pages(store):
    checkpoints = Checkpoints.load(store, CONTENT)
    for number in range(1, 131):  # enough for an object store's pieces to be merged twice
        checkpoints.add(page(number, recipe="old" if number % 2 else "new"))
        checkpoints.log.sync()
    folder = f"state/pages/ab/{CONTENT}"
    assert len(store.list(folder)) <= 52
    Checkpoints.load(store, CONTENT).compact()
    assert store.list(folder) == ["pages.seg"]
    found = Checkpoints.load(store, CONTENT, finished=True)
    assert (len(found.pages(["old"])), len(found.pages(["new", "old"]))) == (65, 130)


def test_fields_of_a_later_release_are_passed_over():
    later = msgspec.to_builtins(page(1, "text")) | {"confidence": 0.9}
    assert list(segments.decode(segments.encode([later]), Page)) == [page(1, "text")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("vlm", "suspect", 1), ("text", "ok", CPU_VERSION)),
        (("text", "ok", 1), ("text", "suspect", 2)),
        (("vlm", "ok", 0), ("vlm", "suspect", 1)),
    ],
)
def test_the_cpu_can_better_a_model_and_a_newer_engine_or_repair_an_older(store, old, new):
    checkpoints = Checkpoints.load(store, CONTENT)
    for engine, status, version in (new, old):
        reading = Reading(engine=engine)
        versions = {"repair_version" if engine == "vlm" else "cpu_version": version}
        checkpoints.add(Page(number=1, recipe="r", status=status, reading=reading, **versions))
    assert checkpoints.pages(["r"])[1].status == new[1]


@pytest.mark.parametrize(
    ("recipes", "facts", "is_outdated"),
    [
        (("vlm-a",), {}, True),
        (("vlm-a",), {"repair_version": REPAIR_VERSION}, False),
        (("vlm-a", "spared"), {"spared": 1, "blank": 1}, False),
        (("cpu",), {}, False),
        (("engine-other",), {}, False),
        (("adopted",), {}, False),
    ],
)
def test_an_older_repair_outdates_only_what_a_model_read(recipes, facts, is_outdated):
    current = {"assembly": ASSEMBLY_VERSION, "cpu_version": CPU_VERSION}
    result = Result(content=CONTENT, recipes=recipes, pages=2, **current, **facts)
    assert result.is_outdated == is_outdated
