"""`X`, `y` and the weights as batches. They are read a block at a time, and never copied whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, override

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fisher_cli import limits
from fisher_cli.data.batch import Batch, Categorical, find_indices
from fisher_cli.data.number_format import is_within_magnitude_limit
from fisher_cli.dataset.dataset import BatchSource, SourcedBatch
from fisher_cli.execution.blas import open_blas_limited_executor
from fisher_cli.execution.workers import Workers
from fisher_cli.io.dataframe import DataFrameTable, try_view_as_array
from fisher_cli.io.table import compute_block_row_count
from fisher_cli.messages.formatting import quote_text
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.predictor import Predictor
from fisher_cli.options import ReadOptions, WeightType
from fisher_cli.records import Record, replace
from fisher_cli.sampling.row_sample import MIN_SAMPLE_ROWS, RowSample
from fisher_cli.schema.plan import BlockReader, ColumnPlan
from fisher_cli.stats.arrays import Hashes, Indices, Matrix, Vector, sum_squares


class ArraySource(BatchSource, Record, kw_only=True):
    """An array or a DataFrame `x` with the columns `names`, of which `encoder` reads some.

    It starts its own threads, and only if there are several blocks: limiting BLAS for them would
    take longer than a small fit.
    """

    x: Any
    names: Sequence[str]
    encoder: FeatureEncoder
    options: ReadOptions
    jobs: int | None
    labels: Categorical | None = None
    weights: Vector | None = None
    groups: Hashes | None = None
    weight_type: WeightType = None

    @override
    def __iter__(self) -> Iterator[SourcedBatch]:
        return (SourcedBatch(self._read_batch(rows)) for rows in self._blocks)

    @override
    def map[Result](
        self, function: Callable[[SourcedBatch], Result], workers: Workers
    ) -> Iterable[Result]:
        return self._map_blocks(lambda rows: function(SourcedBatch(self._read_batch(rows))))

    def draw_sample(self, *, from_all_rows: bool) -> tuple[Batch, Counter[str] | None]:
        """Return a sample of the labelled rows, which can close early unless `from_all_rows`.

        The second value counts by class the rows that were sampled from. It is None for few rows,
        which are all returned.
        """
        if len(self._blocks) == 1 and len(self.x) <= MIN_SAMPLE_ROWS:
            return self._read_batch(self._blocks[0]), None
        unit_columns = None if from_all_rows or self.groups is not None else ()
        samples = (RowSample.from_batch(item.batch, self.encoder, unit_columns) for item in self)
        merged = next(samples)
        while not merged.is_closed and (sample := next(samples, None)):
            merged += sample
        return merged.get_batch(), merged.row_counts

    def map_features(
        self, function: Callable[[Matrix], NDArray[Any]], predictor: Predictor
    ) -> NDArray[Any]:
        """Return `function` of the features of `predictor`, with the rows along its first axis."""

        def iter_results(rows: slice) -> Iterator[NDArray[Any]]:
            chunks = predictor.iter_chunks(self._read_batch(rows))
            return (function(predictor.encode(chunk)) for chunk in chunks)

        if len(self._blocks) == 1:
            return np.concatenate(list(iter_results(self._blocks[0])))
        first_result = next(iter_results(slice(0, 1)))
        results = np.empty((len(self.x), *first_result.shape[1:]), first_result.dtype, order="F")

        def store_results(rows: slice) -> None:
            start = rows.start
            for result in iter_results(rows):
                results[start : start + len(result)] = result
                start += len(result)

        list(self._map_blocks(store_results))
        return results

    @cached_property
    def _blocks(self) -> list[slice]:
        step = compute_block_row_count(len(self.names), in_memory=True)
        return [slice(start, start + step) for start in range(0, len(self.x), step)]

    def _map_blocks[Result](self, function: Callable[[slice], Result]) -> Iterator[Result]:
        if len(self._blocks) == 1:
            yield function(self._blocks[0])
            return
        with open_blas_limited_executor(self.jobs) as executor:
            yield from executor.map(function, self._blocks)

    def _read_batch(self, rows: slice) -> Batch:
        """Return `rows`, without those of weight 0."""
        batch = Batch(self._read_numbers(rows), ()) if self._is_numeric else self._parse_rows(rows)
        if self.labels is None:
            return batch
        weights = None if self.weights is None else self.weights[rows]
        batch = replace(
            batch,
            labels=self.labels.take(rows),
            weights=weights,
            identifiers={} if self.groups is None else {"groups": self.groups[rows]},
            weight_type=self.weight_type,
        )
        return batch if weights is None else batch.filter_rows(weights > 0)

    @cached_property
    def _is_numeric(self) -> bool:
        """Whether the values are numbers that need no parsing, sentinels or validation."""
        dtypes = set(self.x.dtypes) if isinstance(self.x, pd.DataFrame) else {self.x.dtype}
        has_sentinels = self.options.na or self.options.saved.column_na
        are_numbers = all(dtype.kind in "fiub" for dtype in dtypes)
        return are_numbers and not (self.encoder.steps or has_sentinels)

    @cached_property
    def _column_indices(self) -> Indices | None:
        names = self.encoder.column_names
        return None if names == self.names else find_indices(names, self.names)

    @cached_property
    def _values(self) -> Any:
        if isinstance(self.x, pd.DataFrame) and len(self._blocks) > 1:
            return try_view_as_array(self.x)
        return self.x

    def _read_numbers(self, rows: slice) -> Matrix:
        values = self._values
        if isinstance(values, pd.DataFrame):
            numbers = (values if len(self._blocks) == 1 else values.iloc[rows]).to_numpy(float)
        else:
            numbers = np.asarray(values[rows], float)
        if not sum_squares(numbers) <= limits.MAX_MAGNITUDE**2:  # also true of NaN
            if not is_within_magnitude_limit(numbers):
                raise ValueError(
                    f"Input X contains infinity, or a value over {limits.MAX_MAGNITUDE}."
                )
            self._check_missing_values(np.isnan(numbers).any(axis=0), self.names)
        return numbers if self._column_indices is None else numbers[:, self._column_indices]

    @cached_property
    def _table(self) -> DataFrameTable:
        frame = pd.DataFrame(self.x, copy=False).set_axis(list(self.names), axis=1)
        return DataFrameTable.from_frame(frame, self.options, "X")

    @cached_property
    def _reader(self) -> BlockReader:
        return ColumnPlan(self.encoder, self.options).create_reader(self._table.header)

    def _parse_rows(self, rows: slice) -> Batch:
        task = self._reader.create_task(self._table.slice_rows(rows.start, rows.stop))
        parsed = self._reader.read_block(task.block)
        batch = parsed.rows.batch
        numeric_names = self.encoder.numeric_names
        for index, column in parsed.number_formats.irregular_columns.items():
            for value in column.invalid_values.counts:
                raise ValueError(
                    f"Column {quote_text(numeric_names[index])} has {quote_text(value)}, which is "
                    "no finite number. If it is a column of codes, fit it as a category."
                )
        self._check_missing_values(np.isnan(batch.numbers).any(axis=0), numeric_names)
        self._check_missing_values(
            [(categorical.codes < 0).any() for categorical in batch.categoricals],
            [column.name for column in self.encoder.text_columns],
        )
        if self.labels is None and not self.options.imputes_missing_values:
            self._check_levels(batch)
        return batch

    def _check_missing_values(self, has_missing_values: Any, names: Sequence[str]) -> None:
        if np.any(has_missing_values) and not self.options.imputes_missing_values:
            name = quote_text(names[int(np.argmax(has_missing_values))])
            remedy = "" if self.encoder.row_steps else " missing='fill' imputes it."
            raise ValueError(f"Input X contains NaN, in {name}.{remedy}")

    def _check_levels(self, batch: Batch) -> None:
        unseen_masks = self.encoder.find_unseen_levels(batch)
        for column, categorical, is_unseen in zip(
            self.encoder.text_columns, batch.categoricals, unseen_masks, strict=True
        ):
            if is_unseen.any():
                level = categorical.levels[categorical.codes[is_unseen.argmax()]]
                raise ValueError(
                    f"Column {quote_text(column.name)} has the level {quote_text(level)}, which "
                    "the training rows lack. With missing='fill' it counts as a missing value."
                )
