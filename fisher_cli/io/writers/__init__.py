"""The writers of typed formats. Each is a module here, named for its format in the registry.

Rows reach an output as chunks: first one with the header and no rows, then one for each block.
Workers encode the chunks, and one thread writes them in order. A chunk of CSV is just its bytes.
"""

import io
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol, cast, override

from fisher_cli.io.column import Column
from fisher_cli.io.format_registry import FILE_FORMATS, PARQUET, get_file_format
from fisher_cli.io.formats import create_missing_pyarrow_error
from fisher_cli.io.storage.outputs import Output, resolve_output_format
from fisher_cli.io.storage.streams import get_display_name, get_format_suffix, infer_compression
from fisher_cli.messages.errors import UsageError

_ROW_FORMATS = tuple(entry.name for entry in FILE_FORMATS if entry.is_writable)
TYPED_FORMATS = tuple(name for name in _ROW_FORMATS if not get_file_format(name).is_text)

type EncodedChunk = Any
type ChunkWriter = Callable[[EncodedChunk], None]


class TypedFormat(Protocol):
    """The functions that each writer module defines."""

    def check_size(self, row_count: int, column_count: int) -> None:
        """Raise a `LimitError` if the format cannot hold a table of this shape."""

    def encode_chunk(
        self, names: Sequence[str], columns: Sequence[Column], source: str
    ) -> EncodedChunk:
        """Encode `columns`, which were read from the input `source`, as a picklable chunk."""

    def open_writer(self, output: Output) -> AbstractContextManager[ChunkWriter]:
        """Open a writer of chunks to `output`. It finalises the file only if nothing is raised."""


def load_typed_format(name: str) -> TypedFormat:
    """Import the writer module for `name`, which is one of `TYPED_FORMATS`."""
    if name == PARQUET.name and find_spec("pyarrow") is None:
        raise create_missing_pyarrow_error()
    return cast(TypedFormat, import_module(f"{__name__}.{name}"))


def resolve_row_format(path: str | None) -> str:
    """Return the format in which to write rows to `path`. Reject the suffix of any other format."""
    format_name = resolve_output_format(path, "rows", _ROW_FORMATS) or "csv"
    if path and format_name == PARQUET.name and infer_compression(path):
        raise UsageError(
            "compressed-parquet",
            f"{get_display_name(path)}: Parquet compresses its own pages, and could not be read if "
            "compressed as a whole. Name it .parquet.",
        )
    return format_name


def infer_output_format(path: str) -> str:
    """Return the typed format that the suffix of `path` names, or else `csv`."""
    suffix = get_format_suffix(path)
    return suffix if suffix in TYPED_FORMATS else "csv"


def open_row_writer(output: Output) -> AbstractContextManager[ChunkWriter]:
    """Open a writer of chunks to `output`, in the format that its suffix names."""
    format_name = infer_output_format(output.path)
    if format_name == "csv":
        return nullcontext(output.write)
    return load_typed_format(format_name).open_writer(output)


class OutputFile(io.RawIOBase):
    """An `Output` as a file object for a library. After `close`, it discards all writes."""

    def __init__(self, output: Output) -> None:
        self._output: Output | None = output

    @override
    def writable(self) -> bool:
        return True

    @override
    def write(self, data: Any) -> int:
        output = self._output  # another thread may call `close`
        if output is not None:
            output.write(data)
        return len(data)

    @override
    def close(self) -> None:
        self._output = None
