"""A model's columns that an input lacks altogether, which the option `absent` lets it impute."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fisher_cli.data.batch import Batch, Categorical, find_indices
from fisher_cli.io.header import Header
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names
from fisher_cli.messages.text import Option, OptionList
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, replace

# No model has this level, so it is encoded as NaN even if a missing value is a level of its own.
_ABSENT_LEVEL = ""
_MAX_SUGGESTED_COLUMNS = 12


class AbsentColumns(Record):
    """The model's `encoder`, and the `present_encoder` of the columns that an input has."""

    encoder: FeatureEncoder
    present_encoder: FeatureEncoder

    def insert_into(self, batch: Batch) -> Batch:
        """Return `batch`, which has the present columns, with missing values for the others."""
        numeric_names = self.encoder.numeric_names
        numbers = np.full((len(batch), len(numeric_names)), np.nan, order="F")
        numbers[:, find_indices(self.present_encoder.numeric_names, numeric_names)] = batch.numbers
        present_names = (column.name for column in self.present_encoder.text_columns)
        texts = dict(zip(present_names, batch.categoricals, strict=True))
        absent_text = Categorical(np.zeros(len(batch), np.intp), (_ABSENT_LEVEL,))
        categoricals = (texts.get(text.name, absent_text) for text in self.encoder.text_columns)
        return replace(batch, numbers=numbers, categoricals=tuple(categoricals))

    def count_imputed_rows(self, skipped: SkippedRows) -> SkippedRows:
        """Return `skipped` with every used row counted as imputed in each absent column."""
        names = set(self.encoder.column_names).difference(self.present_encoder.column_names)
        counts = skipped.imputed_by_column + Counter(dict.fromkeys(names, skipped.used_count))
        return replace(skipped, imputed_row_count=skipped.used_count, imputed_by_column=counts)


def resolve_absent_names(encoder: FeatureEncoder, patterns: Sequence[str]) -> tuple[str, ...]:
    """Return the columns of `encoder` that the `patterns` of the option `absent` select."""
    header = Header("The model", tuple(encoder.column_names))
    return tuple(header.names[index] for index in sorted(header.select_columns(patterns)))


def find_absent_columns(
    encoder: FeatureEncoder, header: Header, options: ReadOptions
) -> AbsentColumns | None:
    """Return the columns that `header` lacks, if any. Each must be named in `options.absent`."""
    present_names = {name for name in encoder.column_names if header.find_matches(name)}
    absent_names = [name for name in encoder.column_names if name not in present_names]
    if not absent_names:
        return None
    if not present_names or encoder.row_steps:
        header.find_column(absent_names[0])  # raises an error, since nothing could be imputed
    if unexpected_names := [name for name in absent_names if name not in options.absent]:
        try:
            header.find_column(unexpected_names[0])
        except DataError as error:
            remedy = t"name them in {Option('absent')}."
            if len(absent_names) <= _MAX_SUGGESTED_COLUMNS:
                remedy = (
                    t"add: {OptionList(tuple(Option('absent', name) for name in absent_names))}"
                )
            raise DataError(
                error.code,
                t"{error.text}\nTo impute {format_names(absent_names, 4)} in every row, {remedy}",
            ) from None
    return AbsentColumns(encoder, encoder.with_columns(present_names))
