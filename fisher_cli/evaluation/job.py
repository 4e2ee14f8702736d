"""`EvaluationJob`: the inputs, options and outputs of one evaluation."""

from collections import Counter

from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.io.append import Appender
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.table import Table
from fisher_cli.io.writers import ChunkWriter
from fisher_cli.messages.text import Option
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import ColumnOptions, FitOptions, ReadOptions, SplitOptions, WriteOptions
from fisher_cli.records import Record, field
from fisher_cli.scoring.appenders import create_appender
from fisher_cli.scoring.scorers import get_prediction_column_names

# The options that apply to every kind of evaluation, even if it fits no model.
_SCORING_OPTIONS = ("label", "weights", "weight_type", "cost")


class EvaluationJob(Record, kw_only=True):
    """What `evaluate` and `report` are given."""

    inputs: Inputs
    column_options: ColumnOptions
    fit_options: FitOptions
    split_options: SplitOptions
    executor: ThreadExecutor
    write_predictions: ChunkWriter | None = None
    write_options: WriteOptions = field(default_factory=WriteOptions)
    predictions_format: str = "csv"
    inspects_rows: bool = False  # whether to collect the `Inspection` that a report needs

    def list_fitting_options(self) -> list[Option]:
        """Return the given options that only apply if a model is fitted."""
        return [
            option
            for group in (self.column_options, self.fit_options, self.split_options)
            for option in group.list_non_default_options()
            if option.name not in _SCORING_OPTIONS
        ]

    def start_predictions(
        self, first_table: Table, classes: tuple[str, ...], encoder: FeatureEncoder, label: str
    ) -> Appender | None:
        """Write the header of the predictions, if requested, and return the appender of rows."""
        if self.write_predictions is None:
            return None
        appender = create_appender(
            first_table,
            get_prediction_column_names(classes),
            self.write_options,
            output_format=self.predictions_format,
            encoder=encoder,
            label=label,
        )
        self.write_predictions(appender.encode_header())
        return appender

    def report_unlabelled_rows(self, skipped: SkippedRows, label: str) -> None:
        """Report the rows with no label or no weight, which are neither right nor wrong."""
        required_columns = (label, self.column_options.weights)
        missing_counts = Counter[str]()
        for name, count in skipped.missing_by_column.items():
            if name in required_columns:
                missing_counts[name] = count
        unlabelled = SkippedRows(
            read_count=skipped.read_count,
            skipped_count=max(missing_counts.values(), default=0),
            missing_by_column=missing_counts,
        )
        options = ReadOptions(missing="skip") if self.inspects_rows else self.inputs.options
        unlabelled.with_missing_policy(options).warn_or_raise("skipped")
