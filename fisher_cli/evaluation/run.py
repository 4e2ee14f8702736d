"""Choosing among the three kinds of evaluation."""

from fisher_cli.dataset.scan import with_pipe_cache
from fisher_cli.evaluation.job import EvaluationJob
from fisher_cli.evaluation.results import Evaluation
from fisher_cli.io.header import Header
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Option
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import replace
from fisher_cli.schema.declarations import apply_declared_weights
from fisher_cli.schema.labels import find_prediction_prefixes, find_score_columns
from fisher_cli.schema.sample import Sample
lazy from fisher_cli.evaluation.cross_validate import cross_validate
lazy from fisher_cli.evaluation.saved_model import evaluate_model
lazy from fisher_cli.evaluation.saved_predictions import evaluate_predictions

# The options for fitting that also apply to predictions in the input.
_PREDICTION_OPTIONS = {"exclude", "positive"}


def run_evaluation(job: EvaluationJob, model: FittedModel | None) -> Evaluation:
    """Test `model`; or else score the input's own predictions, if any; or else cross-validate."""
    if model is not None:
        return evaluate_model(job, model)
    check_usage(
        not job.inputs.options.absent,
        "missing-option",
        t"{Option('absent')} needs {Option('model')}.",
    )
    inputs = with_pipe_cache(job.inputs)
    sample, tables = Sample.peek_tables(inputs.iter_tables())
    column_options = apply_declared_weights(job.column_options, sample.header)
    job = replace(job, inputs=inputs, column_options=column_options)
    if (prefix := _find_prediction_prefix(job, sample.header)) is not None:
        return evaluate_predictions(job, sample, tables, prefix)
    return cross_validate(job, sample, tables)


def _find_prediction_prefix(job: EvaluationJob, header: Header) -> str | None:
    """Return the prefix of the last predictions in `header`, unless `job` asks to fit a model."""
    prefixes = find_prediction_prefixes(header)
    excluded_columns = header.select_columns(job.column_options.exclude).keys()
    if not prefixes or job.inspects_rows or find_score_columns(header) <= excluded_columns:
        return None
    fits_model = any(
        option.name not in _PREDICTION_OPTIONS for option in job.list_fitting_options()
    )
    return None if fits_model else prefixes[-1]
