"""Reading with pyreadstat, in a child process: SPSS files, and the metadata of Stata and SAS."""

import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np
lazy import pandas as pd

from fisher_cli import limits
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.options import ReadOptions
lazy from fisher_cli.io.formats.stored_columns import decode_text_column
lazy from fisher_cli.io.value_labels import infer_code_schema

# Latin-1 preserves the bytes, so that Python decodes them, and only the text that is used.
RAW_ENCODING = "ISO-8859-1"
_PROGRAM = Path(__file__).with_name("read_stat_process.py")


type Metadata = dict[str, Any]  # the attributes of pyreadstat's metadata object
type StoredColumns = dict[str, Any]  # by name: an array of numbers, or a list of text


def read_file(
    function_name: str, data: bytes, encoding: str | None, *, metadata_only: bool = False
) -> tuple[StoredColumns, Metadata]:
    """Call pyreadstat's `function_name` on `data`, in a child process.

    With `RAW_ENCODING` as `encoding`, text keeps its bytes. With None, the file's declared encoding
    applies. No columns are returned if `metadata_only`, or if the file has too many cells.
    """
    max_cells = None if metadata_only else limits.MAX_IN_MEMORY_FILE_CELLS
    keywords: dict[str, object] = {"encoding": encoding}
    if function_name == "read_sav":
        keywords["user_missing"] = True
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", str(_PROGRAM)]
    with Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment, pipesize=2**20
    ) as child:
        assert child.stdin is not None and child.stdout is not None
        with suppress(BrokenPipeError), child.stdin:
            pickle.dump((function_name, data, max_cells, keywords), child.stdin)
        import_module("pandas")  # overlap the import with the child's parsing
        output = child.stdout.read()
    if child.returncode:
        raise ValueError(f"pyreadstat crashed with status {child.returncode}")
    result = pickle.loads(output)
    if isinstance(result, Exception):
        raise result
    columns, metadata = result
    return columns, metadata


def decode_columns(
    columns: StoredColumns, metadata: Metadata, options: ReadOptions, encoding: str | None
) -> tuple[pd.DataFrame, dict[int, ColumnSchema]]:
    """Return `columns` as a frame, and the schema of those with value labels or missing codes.

    `encoding` is the actual encoding of text that was read in `RAW_ENCODING`, and otherwise None.
    """

    def decode(value: Any, errors: str = "strict") -> Any:
        is_raw = encoding and isinstance(value, str) and not value.isascii()
        return value.encode(RAW_ENCODING).decode(encoding, errors) if is_raw else value

    def decode_labels(raw_labels: dict[Any, str], used_codes: set[Any]) -> dict[Any, str]:
        labels = {}
        for raw_code, label in raw_labels.items():
            code = decode(raw_code, "replace")
            # An undecodable label is an error only if a row has its code.
            labels[code] = decode(label, "strict" if code in used_codes else "replace")
        return labels

    arrays = {}
    schema = {}
    for j, (name, values) in enumerate(columns.items()):
        if isinstance(values, list):
            values = decode_text_column(values, decode)
        elif metadata["readstat_variable_types"][name].startswith("int"):
            has_missing_values = np.isnan(values).any()
            values = pd.array(values, "Int64") if has_missing_values else values.astype(np.int64)
        arrays[decode(name)] = values
        raw_labels = metadata["variable_value_labels"].get(name, {})
        missing_ranges = [
            (decode(bounds["lo"]), decode(bounds["hi"]))
            for bounds in metadata["missing_ranges"].get(name, ())
        ]
        if raw_labels or missing_ranges:
            schema[j] = infer_code_schema(
                pd.Series(values, name=decode(name)),
                decode_labels(raw_labels, set(pd.unique(values).tolist())),
                missing_ranges,
                options,
                measure=metadata["variable_measure"][name],
            )
    return pd.DataFrame(arrays), schema


def list_display_formats(metadata: Metadata) -> list[str]:
    """Return each column's display format in `metadata`, such as `DATE11`, or else `""`."""
    return [
        metadata["original_variable_types"].get(name) or "" for name in metadata["column_names"]
    ]
