"""R's serialised data frames: `.rds`, which holds one object, and `.rda`, which holds several."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import RObject, RObjectType

from fisher_cli.cell_text import format_cell_value
from fisher_cli.io.formats.file_reading import (
    check_cell_count,
    check_unique_names,
    decompress_bytes,
    read_all_bytes,
)
from fisher_cli.io.formats.r_serialization import ClassedObject, create_converter, parse_r_data
from fisher_cli.io.formats.stored_columns import SECONDS_PER_DAY, TimeFormat, create_table
from fisher_cli.io.list_columns import append_list_elements
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.io.sheet_selection import select_sheet
from fisher_cli.io.storage.streams import get_display_name
from fisher_cli.io.table import Table
from fisher_cli.io.value_labels import infer_code_schema
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.options import ReadOptions

_EPOCH = "1970-01-01"
_UNIT_SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}


def open_table(path: str, options: ReadOptions) -> Table:
    """Read the data frame that `options.sheet` selects, or the only one, from `path`."""
    source = get_display_name(path)
    with warnings.catch_warnings(action="ignore"):
        parsed = parse_r_data(decompress_bytes(read_all_bytes(path), source))
        # Serialisation format 2 declares no default for strings that have no encoding flag.
        encoding = options.encoding or parsed.extra.encoding or "utf-8"
        convert = create_converter(encoding)
        # Only the chosen object is converted, since rdata fails on some functions and models.
        if not (frames := _find_data_frames(parsed.object, convert)):
            raise DataError(
                "no-data-frame",
                f"{source} holds no data frame. In R, save one with as.data.frame().",
            )
        name = select_sheet(
            list(frames), lambda: list(frames), options, source=source, noun="data frame"
        )
        return _convert_frame(convert(frames[name]), path, options)


def _find_data_frames(root: RObject, convert: Callable[[RObject], Any]) -> dict[str, RObject]:
    """Return the data frames by name: `root` itself, or those of a workspace or a list."""

    def list_pairs(node: Any) -> dict[str, RObject]:
        pairs = {}
        while node is not None and node.info.type is RObjectType.LIST:
            name = str(convert(node.tag))
            pairs[name], node = node.value  # the head and the tail of a pairlist
        return pairs

    def get_attribute(node: RObject, name: str) -> list[str]:
        value = list_pairs(node.attributes).get(name)
        return [] if value is None else list(map(str, convert(value)))

    objects = list_pairs(root) or {"": root}
    if root.info.type is RObjectType.VEC and not root.info.object:
        names = get_attribute(root, "names") or map(str, range(1, len(root.value) + 1))
        objects = dict(zip(names, root.value, strict=True))
    return {
        name: node for name, node in objects.items() if "data.frame" in get_attribute(node, "class")
    }


def _convert_frame(data_frame: ClassedObject, path: str, options: ReadOptions) -> Table:
    source = get_display_name(path)
    names = data_frame.get_list("names")
    check_unique_names(names, source)
    arrays = {}
    schema = {}
    time_formats = {}
    row_names = np.asarray(data_frame.attributes["row.names"])
    if _has_custom_row_names(row_names):
        arrays[""] = _convert_vector(row_names)
    for j, name in enumerate(names, len(arrays)):
        column = _to_classed_object(data_frame.value[name])
        if column.has_class("data.frame") or column.has_class("POSIXlt"):
            raise DataError(
                "unsupported-column-type",
                f"{source}: column {quote_text(name)} is a nested data frame or a POSIXlt. "
                "In R, flatten it, or convert it with as.POSIXct().",
            )
        arrays[name] = _convert_column(column)
        if time_format := _get_time_format(column):
            time_formats[j] = time_format
        elif column.has_class("haven_labelled"):
            schema[j] = _describe_labelled(column, pd.Series(arrays[name], name=name), options)
    frame, list_schema = append_list_elements(pd.DataFrame(arrays))
    check_cell_count(path, *frame.shape)
    return create_table(
        path, options=options, frame=frame, time_formats=time_formats, schema=schema | list_schema
    )


def _has_custom_row_names(row_names: Any) -> bool:
    """Return whether the array `row_names` is text other than the row numbers."""
    if row_names.dtype.kind not in "UO":
        return False
    return bool((row_names != np.arange(1, len(row_names) + 1).astype(str)).any())


def _to_classed_object(value: Any) -> ClassedObject:
    return value if isinstance(value, ClassedObject) else ClassedObject(value, {})


def _convert_column(column: ClassedObject) -> Any:
    """Return the stored values of `column` as an array that a DataFrame can hold."""
    value = column.value
    if column.has_class("factor"):
        levels = _convert_vector(column.attributes["levels"])
        codes = pd.Series(_convert_vector(value)).fillna(0).to_numpy(np.intp) - 1
        return pd.Categorical(levels.take(codes, allow_fill=True))
    if column.has_class("integer64"):  # bit64 stores each in the bits of a double
        integers = np.asarray(value, float).view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return pd.Series(list(map(_convert_list_item, items)), dtype=object).array
    return _convert_vector(value)


def _convert_list_item(item: Any) -> Any:
    """Return one cell of a list column as Python's lists, dicts, numbers and text."""
    item = _to_classed_object(item)
    if isinstance(item.value, dict):
        return {str(name): _convert_list_item(value) for name, value in item.value.items()}
    if item.value is None:
        return None
    values = pd.Series(_convert_column(item))
    if time_format := _get_time_format(item):
        values = pd.Series(time_format.convert(values.to_numpy(float, na_value=np.nan)))
        values = values.map(format_cell_value, na_action="ignore")
    missing_value = np.nan if values.dtype.kind in "fiu" else None
    return values.astype(object).where(values.notna(), missing_value).tolist()


def _convert_vector(vector: Any) -> Any:
    """Return an R vector as an array. Each row of a matrix becomes a list."""
    values = vector if isinstance(vector, np.ndarray) else np.asarray(vector)
    if values.ndim == 2 and values.shape[1] == 1:  # as `scale` returns
        values = values[:, 0]
    is_missing = np.ma.getmaskarray(values)
    if values.ndim > 1:  # a matrix, as spectra are stored
        rows = np.where(is_missing, np.nan, values) if is_missing.any() else np.asarray(values)
        return pd.Series(rows.reshape(len(rows), -1).tolist(), dtype=object).array
    if values.dtype.kind in "USO" or not len(values):
        # rdata returns bytes for a string that it cannot decode.
        texts = [text.decode() if isinstance(text, bytes) else text for text in values.tolist()]
        return pd.array(texts, dtype="str")
    if not is_missing.any():
        return np.asarray(values)
    array_type = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
    return array_type(np.asarray(values), is_missing)


def _get_time_format(column: ClassedObject) -> TimeFormat | None:
    if column.has_class("Date"):
        return TimeFormat("date", SECONDS_PER_DAY, _EPOCH)
    if column.has_class("POSIXct"):
        declared_zone = next(filter(None, column.get_list("tzone")), None)
        if declared_zone in ("UTC", "GMT"):
            return TimeFormat("datetime", 1, _EPOCH)
        # With no zone, R shows the writer's local time. That is unknown, so UTC is made explicit.
        time_zone = declared_zone or "UTC"
        return TimeFormat("datetime", 1, _EPOCH, time_zone=time_zone)
    if column.has_class("difftime"):
        return TimeFormat("duration", _UNIT_SECONDS[column.get_list("units")[0]])
    return None


def _describe_labelled(
    column: ClassedObject, values: pd.Series, options: ReadOptions
) -> ColumnSchema:
    """Return the schema for the value labels and missing codes of a `haven_labelled` column."""
    labels = {}
    codes = column.attributes.get("labels")
    if codes is not None and hasattr(codes, "coords"):  # rdata makes a named vector an xarray
        names = codes.coords[codes.dims[0]].values.tolist()
        labels = dict(zip(codes.values.tolist(), names, strict=True))
    missing_ranges = [(code, code) for code in column.get_list("na_values")]
    if bounds := column.get_list("na_range"):
        missing_ranges.append((bounds[0], bounds[1]))
    return infer_code_schema(values, labels, missing_ranges, options)
