"""The loaders, with their frameworks' own splitters and indexes."""

import json

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.schema import MetadataMode

from tests.repair.checking import coast
from tests.support import command
from tests.support.manual import examples


@pytest.fixture
def paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (page := coast()).canvas.save()
    (tmp_path / "paper.pdf").write_bytes(page.file.getvalue())
    return tmp_path / "paper.pdf"


def loaded_by(framework):
    [example] = [code for code in examples("agents.md", "python") if framework in code]
    exec(example, names := {})
    for document in names["documents"]:
        assert json.loads(json.dumps(document.metadata)) == document.metadata
        assert document.metadata["section"] == ["Notes from the coast"]
        assert {box["page"] for box in document.metadata["boxes"]} == {*document.metadata["pages"]}
    return names["documents"]


def test_langchain_splits_and_indexes_a_file(paper):
    splitter = RecursiveCharacterTextSplitter(chunk_size=200, chunk_overlap=0)
    pieces = splitter.split_documents(loaded_by("langchain"))
    store = InMemoryVectorStore.from_documents(pieces, DeterministicFakeEmbedding(size=8))
    [rows] = [piece.page_content for piece in pieces if "|Southsea|" in piece.page_content]
    [hit] = store.similarity_search(rows, k=1)
    assert (hit.page_content, hit.metadata["source"]) == (rows, "paper.pdf")


@pytest.mark.slow
def test_llamaindex_splits_and_indexes_a_workspace(paper, pagemill_home):
    command.pagemill(pagemill_home, paper.parent / "out", "--pdfs", paper, "--engine", "cpu")
    documents = loaded_by("llamaindex")
    assert all(each.get_content(MetadataMode.EMBED) == each.text for each in documents)
    splitter = TokenTextSplitter(chunk_size=80, chunk_overlap=0, tokenizer=str.split)
    index = VectorStoreIndex(splitter(documents), embed_model=MockEmbedding(embed_dim=4))
    hits = index.as_retriever(similarity_top_k=9).retrieve("dues")
    assert [hit.metadata["pages"] for hit in hits if "|Southsea|" in hit.text] == [[1]]
