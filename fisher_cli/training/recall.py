"""Validating that the training rows suffice to choose a cut-off for a target recall."""

import math

from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_count, pluralize, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.options import FitOptions
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.quadratic import QuadraticDiscriminant
from fisher_cli.training.hyperparameters import build_hyperparameters

# With fewer rows for each feature, a class covariance differs too much between a fold's model and
# that of all rows.
_MIN_ROWS_PER_FEATURE = 3


def validate_recall_sample_size(
    recall: float, class_name: str, unit_count: float, unit_name: str
) -> None:
    """Raise a `DataError` if `unit_count` units of a class are too few to guarantee `recall`.

    With fewer, new rows would too often have a lower probability than every training row.
    `unit_name` is the plural noun for the units.
    """
    min_unit_count = math.ceil(recall / (1 - recall) - 1e-9)
    if unit_count < min_unit_count:
        raise DataError(
            "too-few-rows-for-recall",
            t"{Option('recall', {class_name: recall})} needs {min_unit_count:,} {unit_name} of "
            t"{quote_text(class_name)} to choose its cut-off, and the training set has "
            t"{format_count(unit_count)}. Lower the recall, or give {Option('cutoff')}.",
        )


def validate_covariance_stability(classifier: Classifier, options: FitOptions) -> None:
    """Raise a `DataError` if unregularised QDA has too few rows to transfer a held-out cut-off."""
    discriminant = classifier.discriminant
    is_regularized = options.pooling or build_hyperparameters(options).shrinkage
    if not isinstance(discriminant, QuadraticDiscriminant) or is_regularized:
        return
    n_features = len(discriminant.feature_indices)
    min_row_count = _MIN_ROWS_PER_FEATURE * n_features
    if classifier.counts.min() < min_row_count:
        raise DataError(
            "too-few-rows-for-recall",
            t"A quadratic model of {pluralize(n_features, 'feature')} needs "
            t"{format_count(min_row_count)} rows in each class to achieve a target recall. "
            t"Try {Option('pooling', 0.5)} or {Option('pca')}.",
        )
