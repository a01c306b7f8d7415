"""A Parquet table as a folder, with a part for each shard."""

from collections.abc import Container, Iterable
from contextlib import closing
from typing import Any

from pagemill.document import Document
from pagemill.document.frames import Record
from pagemill.exporters.protocol import Exporter

_GROUP_RECORDS = 2000  # all that is held in memory, beside one document


class PartsExporter(Exporter):
    _writer: Any = None
    _records: list[Record] | None = None

    @staticmethod
    def schema() -> Any:
        raise NotImplementedError

    def records(self, document: Document) -> Iterable[Record]:
        raise NotImplementedError

    def is_missing(self, present: Container[str]) -> bool:
        return self._path not in present

    def add(self, document: Document) -> None:
        self._records = [*(self._records or ()), *self.records(document)]
        if len(self._records) >= _GROUP_RECORDS:
            self._flush()

    def finish(self) -> None:
        self._flush()

    @property
    def _path(self) -> str:
        return f"{self.folder}/part-{self.shard.number:06d}.parquet"

    def _flush(self) -> None:
        import pyarrow as pa  # slow to import, and not needed by a run that changes nothing
        import pyarrow.parquet as parquet

        if self._writer is None:
            file = self.shard.open(self._path)
            self._writer = parquet.ParquetWriter(file, self.schema(), compression="zstd")
            self.shard.open_files.enter_context(closing(self._writer))
        if self._records:
            self._writer.write_table(pa.Table.from_pylist(self._records, self.schema()))
        self._records = None
