"""The input columns that contribute most to each row's predicted class."""

import msgspec
import numpy as np

from fisher_cli.data.batch import Batch, find_indices
from fisher_cli.model.features import MISSING_LEVEL
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import replace
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.classifier import argmax_classes
from fisher_cli.stats.conditional import find_incomplete_rows

# A spreadsheet evaluates a cell that starts with one of these as a formula.
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def compute_contributions(model: FittedModel, x: Matrix) -> Matrix:
    """Return the decrease in each row's log odds when each column is set to its training mean.

    The result has the shape (rows, columns). The odds are those of the predicted class against the
    runner-up. In a linear model the contributions sum to the log odds, less a constant. A missing
    value contributes 0.
    """
    classifier = model.classifier
    column_count = len(model.encoder.column_names)
    all_rows = np.arange(len(x))
    predicted, log_posteriors = model.imputer.predict(x)
    if classifier.calibration.smoothing:  # smoothed log odds saturate, and so hide contributions
        classifier = classifier.unsmoothed
        model = replace(model, classifier=classifier)
        log_posteriors = model.imputer.predict(x).log_posteriors
    runner_up = 1 - predicted.clip(0)
    if len(model.classes) > 2:
        decision_values = classifier.decision_function(x, log_posteriors).copy()
        decision_values[predicted, all_rows] = -np.inf
        runner_up = argmax_classes(decision_values)
    column_indices = find_indices(model.encoder.feature_columns, model.encoder.column_names)

    # Complete rows of a linear model have a closed form. The other `rows` are scored again.
    if classifier.is_linear:
        weights = classifier.class_weights
        contributions = (weights[predicted] - weights[runner_up]) * (x - classifier.center)
        column_starts = np.flatnonzero(np.diff(column_indices, prepend=-1))
        if len(column_starts) < len(column_indices):
            contributions = np.add.reduceat(contributions, column_starts, axis=1)
        rows = np.flatnonzero(find_incomplete_rows(x))
    else:
        contributions = np.zeros((len(x), column_count))
        rows = all_rows
    if not len(rows):
        return contributions

    positions = np.arange(len(rows))
    perturbed = x[rows]
    for column in range(column_count):
        features = np.flatnonzero(column_indices == column)
        original = perturbed[:, features]
        perturbed[:, features] = np.where(np.isnan(original), np.nan, classifier.center[features])
        decrease = log_posteriors[:, rows] - model.imputer.predict(perturbed).log_posteriors
        contributions[rows, column] = (
            decrease[predicted[rows], positions] - decrease[runner_up[rows], positions]
        )
        contributions[rows[np.isnan(original[:, 0])], column] = 0
        perturbed[:, features] = original
    return contributions


def format_reasons(
    model: FittedModel, batch: Batch, x: Matrix, predicted: Indices, count: int
) -> list[list[str]]:
    """Return, for each of `count` ranks, each row's `column=value`.

    `x` is the encoded `batch`. The text is empty where no remaining column has a positive
    contribution, or where `predicted` is -1.
    """
    ranked_columns = _rank_columns(compute_contributions(model, x), count)
    ranked_columns[:, predicted < 0] = -1
    reasons = np.full(ranked_columns.shape, "", object)
    numeric_columns = iter(batch.numbers.T)
    text_columns = iter(batch.categoricals)
    for index, column in enumerate(model.encoder.columns):
        ranks, rows = np.divmod(np.flatnonzero(ranked_columns == index), len(x))
        name = f"'{column.name}'" if column.name.startswith(_FORMULA_PREFIXES) else column.name
        if column.levels is None:
            reasons[ranks, rows] = _format_numbers(f"{name}=", next(numeric_columns)[rows])
        else:
            text = next(text_columns)
            level_reasons = [f"{name}={level}" for level in (*text.levels, MISSING_LEVEL)]
            reasons[ranks, rows] = np.array(level_reasons, object)[text.codes[rows]]
    return list(reasons.tolist())


def _rank_columns(contributions: Matrix, count: int) -> Indices:
    """Return the (`count`, rows) columns with the largest positive `contributions`, or -1."""
    remaining = np.fmax(contributions, 0, order="C")
    all_rows = np.arange(len(remaining))
    ranked_columns = np.empty((count, len(remaining)), np.intp)
    for rank in range(count):
        largest = remaining.argmax(axis=1)
        ranked_columns[rank] = np.where(remaining[all_rows, largest] > 1e-12, largest, -1)
        remaining[all_rows, largest] = 0
    return ranked_columns


def _format_numbers(prefix: str, values: Vector) -> list[str]:
    """Return `prefix` followed by each of `values`. The JSON encoder formats them in bulk."""
    if not len(values):
        return []
    encoded = msgspec.json.encode(values.tolist())[1:-1].decode() + ","
    return [prefix + number for number in encoded.replace(".0,", ",").split(",")[:-1]]
