"""The readers of formats other than CSV. Each is one module here, named for its files' suffix.

Such a module defines `open_table(path: str, options: ReadOptions) -> Table`, and is imported only
when a file has that suffix. With pandas, it can return
`DataFrameTable.from_frame(frame, options, path)`. A helper module has an underscore in its name,
so that no suffix selects it.
"""

import os
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from fisher_cli.io.format_registry import PARQUET, get_file_format
from fisher_cli.io.storage.streams import get_display_name, get_format_suffix, resolve_file_url
from fisher_cli.io.table import Table
from fisher_cli.messages.errors import DataError, UsageError
from fisher_cli.messages.text import Option
from fisher_cli.options import ReadOptions
lazy from fisher_cli.io.formats.file_reading import translate_read_errors


@cache
def has_reader(suffix: str) -> bool:
    """Return whether this package has a reader for `suffix`."""
    return suffix.isalnum() and find_spec(f"{__name__}.{suffix}") is not None


def infer_input_format(path: str) -> str:
    """Return the suffix that names the format of `path`. A directory is partitioned Parquet."""
    return PARQUET.name if os.path.isdir(resolve_file_url(path)) else get_format_suffix(path)


def open_by_suffix(path: str, options: ReadOptions) -> Table | None:
    """Open `path` with the reader for its suffix. Return None if there is none, as for CSV."""
    suffix = infer_input_format(path)
    if not has_reader(suffix):
        return None
    with translate_read_errors(path):
        table: Table = import_module(f"{__name__}.{suffix}").open_table(path, options)
    return table


def validate_layout_options(paths: Sequence[str], options: ReadOptions) -> None:
    """Raise a `UsageError` for a CSV layout option in `options` that all `paths` would ignore."""
    formats = {get_file_format(infer_input_format(path)) for path in paths}
    if not paths or not all(entry.is_self_describing for entry in formats):
        return
    ignores_encoding = all(entry.has_fixed_encoding for entry in formats)
    conflicts = [
        (Option("delimiter"), options.delimiter is not None),
        (Option("header", False), options.header is False),
        (Option("skip_rows"), options.skip_rows > 0),
        (Option("skip_after_header"), options.skip_after_header > 0),
        (Option("quotes", options.quotes), options.quotes is not None),
        (Option("encoding"), options.encoding is not None and ignores_encoding),
    ]
    for option, is_given in conflicts:
        if is_given:
            raise UsageError(
                "inapplicable-option",
                t"{option} does not apply to {get_display_name(paths[0])}: "
                t"a .{infer_input_format(paths[0])} file describes its own columns.",
            )


def create_missing_pyarrow_error() -> DataError:
    """Return the error for reading or writing Parquet without pyarrow."""
    return DataError(
        "missing-dependency",
        "Parquet, as a file or a directory, needs pyarrow. Install it with: pip install pyarrow\n"
        "or, in a checkout: pip install '.[parquet]' (the extra fisher-cli[parquet])",
    )
