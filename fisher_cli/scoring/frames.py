"""Scored rows as a DataFrame."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fisher_cli.io.append import NewColumns
from fisher_cli.io.column import CountColumn
from fisher_cli.io.dataframe import prepend_index_columns
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.label_types import decode_class_codes
from fisher_cli.options import ReadOptions
from fisher_cli.scoring.appenders import DataFrameChunk


def create_dataframe(
    chunks: Sequence[DataFrameChunk],
    inputs: Inputs,
    classes: pd.Index,
    model_columns: Collection[str],
) -> pd.DataFrame:
    """Join `chunks`, of which the first is the header, under the index of `inputs`.

    Unscored rows are NaN. `classes` has the values of the column `predicted`.
    """
    output_columns = chunks[0].columns
    chunks = chunks[1:] or chunks
    arrays = [
        pd.concat([pd.Series(part, copy=False) for part in parts]).array
        for parts in zip(*(chunk.kept_arrays for chunk in chunks), strict=True)
    ]
    arrays += _concatenate_new_columns([chunk.new_columns for chunk in chunks], classes)
    frame = pd.DataFrame(dict(enumerate(arrays)), copy=False)
    frame.columns = pd.Index(output_columns.names)
    if not inputs.paths:
        index = _concatenate_indexes(inputs)
        if len(index) != len(frame):  # some rows were not read
            index = index[np.concatenate([chunk.is_read for chunk in chunks])]
        frame.index = index
    elif inputs.options.transpose and inputs.options.header is not False:
        # The first row of such a file names the samples, unless it has a feature or the label.
        sample_names = [
            name
            for chunk in chunks
            if chunk.first_column
            for name in chunk.first_column.to_categorical().to_strings()
        ]
        is_used = any(0 in output_columns.header.find_matches(name) for name in model_columns)
        if len(sample_names) == len(frame) and not is_used:
            frame.index = pd.Index(sample_names)
    return frame


def _concatenate_new_columns(parts: Sequence[NewColumns], classes: pd.Index) -> list[Any]:
    has_values = np.concatenate([part.has_values for part in parts])

    def expand_rows(values: Any, missing_value: object) -> Any:
        if len(values) == len(has_values):
            return values
        expanded = np.full((len(has_values), *values.shape[1:]), missing_value, values.dtype)
        expanded[has_values] = values
        return expanded

    numbers = np.hstack([part.numbers.T for part in parts]).T
    columns = list(expand_rows(numbers, np.nan).T)
    if codes := [part.predicted.codes for part in parts if part.predicted]:
        columns.insert(0, decode_class_codes(classes, expand_rows(np.concatenate(codes), -1)))
    if counts := [column.values for part in parts if (column := part.get_count_column())]:
        columns.append(CountColumn(np.concatenate(counts)).to_pandas())
    for texts in zip(*(part.texts for part in parts), strict=True):
        reasons = np.array([text or None for part in texts for text in part.to_strings()], object)
        columns.append(pd.array(expand_rows(reasons, None), dtype="str"))
    return columns


def _concatenate_indexes(inputs: Inputs) -> pd.Index:
    frames = (source for source in inputs.sources if not isinstance(source, str))
    first, *others = (_get_sample_index(frame, inputs.options) for frame in frames)
    return first.append(others) if others else first


def _get_sample_index(frame: pd.DataFrame, options: ReadOptions) -> pd.Index:
    if not options.transpose:
        return frame.index[options.skip_after_header :]
    # The first column has the names of the features, unless there are none.
    columns = prepend_index_columns(frame).columns
    samples = columns if options.header is False else columns[1:]
    return samples[options.skip_after_header :].infer_objects()
