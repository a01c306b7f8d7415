"""Lists whose rows are records with named fields: JSON Lines and Parquet."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import IO

from pagemill.sources.columns import encode_columns
from pagemill.sources.lists import SAMPLE_ROWS, ListError, Row, fitness, no_path_column

Record = dict[str, object]
_BATCH_ROWS = 4096


def rows_of(
    records: Iterable[Record], exists: Callable[[str], bool], skip_row: Callable[[str], None]
) -> Iterator[Row]:
    """A record that names nothing goes to `skip_row`."""
    records = iter(records)
    sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        return
    column = _path_column(sample, exists)
    for record in chain(sample, records):
        name = record.pop(column, None)
        if isinstance(name, str) and name.strip():
            yield Row(name, encode_columns(record))
        else:
            skip_row(encode_columns(record))


def jsonl_rows(
    file: IO[str], exists: Callable[[str], bool], skip_row: Callable[[str], None]
) -> Iterator[Row]:
    """A line may be just a name, as a string. Bad lines are an error once the rest are read."""
    bad: list[int] = []

    def records() -> Iterator[Record]:
        for number, line in enumerate(file, 1):
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = None
            if isinstance(value, dict | str):
                yield {"path": value} if isinstance(value, str) else value
            elif line.strip():
                bad.append(number)

    yield from rows_of(records(), exists, skip_row)
    if bad:
        more = f" (and {len(bad) - 1:,} more)" if len(bad) > 1 else ""
        raise ListError(f"line {bad[0]:,}{more} is not a JSON object, and was not read")


def parquet_records(file: IO[bytes]) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    with ExitStack() as stack:
        if not file.seekable():  # its index is at its end
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        try:
            for batch in parquet.ParquetFile(file).iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.to_pylist()
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise ListError(f"not a Parquet file that can be read: {error}") from None


def _path_column(sample: list[Record], exists: Callable[[str], bool]) -> str:
    names = list(dict.fromkeys(chain.from_iterable(sample)))
    cells = {n: [v for record in sample if isinstance(v := record.get(n), str)] for n in names}
    if cells.get("path"):
        return "path"
    scores = {name: fitness(name, cells[name], exists) for name in names}
    best = max(names, key=scores.__getitem__, default="")
    if not best or not scores[best].is_plausible:
        raise no_path_column(names)
    return best
