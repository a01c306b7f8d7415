"""markdown/: a file for each document. It is written at once, and not with the document's shard."""

from pagemill.document import Document
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store


def write_markdown(store: Store, entry: Entry, document: Document) -> None:
    store.write(entry.markdown, document.text.encode())
