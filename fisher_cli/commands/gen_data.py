"""The command `gen-data`."""

from collections.abc import Iterator, Sequence

import numpy as np

from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.plot_format import infer_plot_format
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.io.column import NumberColumn, TextColumn
from fisher_cli.io.csv.format import Dialect
from fisher_cli.io.csv.write import encode_number_fields, encode_text_fields, join_rows
from fisher_cli.io.storage.outputs import open_outputs
from fisher_cli.io.writers import (
    TYPED_FORMATS,
    EncodedChunk,
    load_typed_format,
    open_row_writer,
    resolve_row_format,
)
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.options import GenDataOptions, OutputAndPlotOptions
from fisher_cli.records import Record
from fisher_cli.sampling.reservoir import Reservoir
from fisher_cli.stats import synthetic
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.synthetic import SyntheticDataset
lazy from fisher_cli.reporting.plots.rows import plot_data

_CELLS_PER_BLOCK = 100_000


class GenDataResult(CommandResult):
    """The `dataset` and, unless they were written, its `blocks` of points and class indices."""

    dataset: SyntheticDataset
    blocks: Sequence[tuple[Matrix, Indices]] = ()


@attach_warnings
def run_gen_data(
    *, options: GenDataOptions, output_options: OutputAndPlotOptions, frontend: Frontend
) -> GenDataResult:
    """Generate labelled rows, and write them or, if there is no output, return them."""
    dataset = _create_dataset(options)
    blocks = _generate_blocks(dataset, options.seed)
    if output_options.output is None:
        return GenDataResult(dataset, list(blocks))

    plot_format = infer_plot_format(output_options.plot)
    encoder = _ChunkEncoder(dataset, resolve_row_format(output_options.output))
    reservoir = Reservoir()
    with open_outputs(output_options.output, output_options.plot) as (rows_file, plot_file):
        with (
            frontend.open_progress(dataset.row_count) as progress,
            open_row_writer(rows_file) as write,
        ):
            write(encoder.encode_header())
            for points, class_indices in blocks:
                labels = Categorical(class_indices, dataset.classes)
                write(encoder.encode_rows(points, labels))
                progress.advance(len(points))
                if plot_format:
                    reservoir.add_batch(Batch(points, (), labels))
        if plot_format:
            sample = reservoir.get_sample(FeatureEncoder(()))
            title = f"Generated data: {options.kind}"
            figure = plot_data(
                dataset.features, dataset.classes, sample, title, output_options.get_plot_options()
            )
            plot_file.write(figure.to_bytes(plot_format))
    return GenDataResult(dataset)


def _create_dataset(options: GenDataOptions) -> SyntheticDataset:
    names = ("rows", "features", "classes", "separation")
    parameters = {name: value for name in names if (value := getattr(options, name)) is not None}
    dataset: SyntheticDataset = getattr(synthetic, f"make_{options.kind}")(**parameters)
    return dataset


def _generate_blocks(dataset: SyntheticDataset, seed: int) -> Iterator[tuple[Matrix, Indices]]:
    """Yield the points and the class indices of each block of rows."""
    generator = np.random.default_rng(seed)
    rows_per_block = max(_CELLS_PER_BLOCK // len(dataset.features), 1)
    for start in range(0, dataset.row_count, rows_per_block):
        stop = min(start + rows_per_block, dataset.row_count)
        yield dataset.draw_rows(generator, np.arange(start, stop))


class _ChunkEncoder(Record):
    """Encodes the rows of `dataset` in `row_format`."""

    dataset: SyntheticDataset
    row_format: str

    @property
    def _column_names(self) -> list[str]:
        return [*self.dataset.features, "label"]

    @property
    def _dialect(self) -> Dialect:
        return Dialect("\t" if self.row_format == "tsv" else ",")

    def encode_header(self) -> EncodedChunk:
        """Return the first chunk, after checking that the format can hold all the rows."""
        names = self._column_names
        if self.row_format not in TYPED_FORMATS:
            return f"{self._dialect.delimiter.join(names)}\n".encode()
        load_typed_format(self.row_format).check_size(self.dataset.row_count, len(names))
        no_points = np.empty((0, len(self.dataset.features)))
        return self.encode_rows(no_points, Categorical.from_codes(None, ()))

    def encode_rows(self, points: Matrix, labels: Categorical) -> EncodedChunk:
        """Return the chunk for one block of `points` and their `labels`."""
        if self.row_format in TYPED_FORMATS:
            columns = [*map(NumberColumn, points.T), TextColumn(labels)]
            typed_format = load_typed_format(self.row_format)
            return typed_format.encode_chunk(self._column_names, columns, "the generated data")
        dialect = self._dialect
        fields = [encode_number_fields(points, dialect), encode_text_fields(labels, dialect)]
        return join_rows(fields, dialect)
