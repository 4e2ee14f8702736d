"""Opening one Parquet file, and inspecting its schema and footer."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fisher_cli import limits
from fisher_cli.io.arrow import describe_field, get_list_lengths, is_number_type
from fisher_cli.io.formats.file_reading import translate_read_errors
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.io.storage import streams

# The read size for each column. With no buffer, Arrow reads a whole column chunk at once.
_BUFFER_BYTES = 2**16
_INTERVAL_TYPE = pa.binary(12)  # how Arrow reads DuckDB's INTERVAL
_LIST_SAMPLE_ROWS = 1_000  # the rows that must agree on the length of a list column
_LIST_TYPE_TESTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


@contextmanager
def open_file(path: str, min_size: int = 0, **keywords: Any) -> Iterator[tuple[Any, int]]:
    """Yield `path` as a `ParquetFile` that is created with `keywords`, and its size in bytes.

    `min_size` is its size when it was last opened, to detect that it has shrunk.
    """
    with translate_read_errors(path), streams.open_raw(path, random_access=True) as raw:
        size = streams.get_checked_size(raw, min_size, streams.get_display_name(path))
        local_path = streams.resolve_file_url(path)
        file = pq.ParquetFile(
            raw if streams.is_url(local_path) else pa.OSFile(local_path),  # which needs no GIL
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # nanoseconds would overflow after the year 2262
            **keywords,
        )
        yield file, size


def find_interval_columns(file: Any, schema: Any) -> list[int]:
    """Return the indices in the Arrow `schema` of the INTERVAL columns of `file`."""
    if _INTERVAL_TYPE not in schema.types:
        return []
    leaves = map(file.schema.column, range(len(file.schema)))
    paths = {leaf.path for leaf in leaves if str(leaf.logical_type) == "Interval"}
    return [j for j, name in enumerate(schema.names) if name in paths]


def describe_fields(fields: list[Any], pandas_metadata: dict[str, Any]) -> dict[int, ColumnSchema]:
    """Return the schema of `fields`. Only `pandas_metadata` has indexes and numeric categories."""
    categorical_names = {
        column.get("field_name")
        for column in pandas_metadata.get("columns", ())
        if column.get("pandas_type") == "categorical"
    }
    index_names = pandas_metadata.get("index_columns", ())
    schema = dict(enumerate(map(describe_field, fields)))
    for j, field in enumerate(fields):
        if field.name in categorical_names:
            schema[j] = ColumnSchema("category")
        if field.name in index_names:
            schema[j] = schema[j]._replace(role="index")
    return schema


def measure_lists(file: Any) -> dict[int, int]:
    """Return the length of each numeric list column of `file` whose first rows have one length."""
    lengths = {}
    for j, field in enumerate(file.schema_arrow):
        is_list = any(test(field.type) for test in _LIST_TYPE_TESTS)
        if not (is_list and is_number_type(field.type.value_type)):
            continue
        for batch in islice(file.iter_batches(_LIST_SAMPLE_ROWS, columns=[field.name]), 1):
            distinct_lengths = set(get_list_lengths(batch.column(0)).tolist()) - {-1}
            if len(distinct_lengths) == 1 and 0 < max(distinct_lengths) <= limits.MAX_COLUMNS:
                lengths[j] = distinct_lengths.pop()
    return lengths


def find_dictionary_columns(metadata: Any, schema: Any) -> list[str]:
    """Return the text columns of under two bytes a row, which are fastest read as dictionaries."""
    text_names = {field.name for field in schema if field.type in (pa.string(), pa.large_string())}
    if not (text_names and metadata.num_row_groups):
        return []
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    index_by_name = {
        chunk.path_in_schema: j
        for j, chunk in enumerate(chunks)
        if chunk.total_uncompressed_size < 2 * chunk.num_values
        and chunk.path_in_schema in text_names
    }

    def has_delta_pages(column: int) -> bool:  # which Arrow cannot read as a dictionary
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        return any("DELTA" in name for group in groups for name in group.column(column).encodings)

    return [name for name, column in index_by_name.items() if not has_delta_pages(column)]
