"""The typicality and distance functions of a model, or the error that says why it has none."""

from collections.abc import Iterator
from contextlib import contextmanager

from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Option, Text
from fisher_cli.model.fitted import FittedModel
from fisher_cli.stats.discriminant import (
    MAX_SAVED_SCATTER_FEATURES,
    MAX_SMALL_SCATTER_FEATURES,
    DistanceFunction,
    TypicalityFunction,
)
from fisher_cli.stats.exceptions import (
    FullShrinkageError,
    MissingHeldOutScoresError,
    MissingScatterError,
    NonGaussianModelError,
)


def create_typicality_function(model: FittedModel, option: Option) -> TypicalityFunction:
    """Return the typicality function of `model`, or raise a `DataError` that names `option`."""
    with _translate_errors(option):
        return model.diagnostics.create_typicality_function(model.classifier)


def create_distance_function(model: FittedModel, option: Option) -> DistanceFunction:
    """Return the distance function of `model`, or raise a `DataError` that names `option`."""
    diagnostics = model.diagnostics
    with _translate_errors(option):
        return model.classifier.discriminant.create_distance_function(
            model.classifier, diagnostics.within_scatter, is_regularized=bool(diagnostics.held_out)
        )


@contextmanager
def _translate_errors(option: Option) -> Iterator[None]:
    text: Text
    try:
        yield
        return
    except MissingHeldOutScoresError:
        text = (
            t"{option} needs held-out rows when rows are so few for the features, and this model "
            t"has none. Fit it again from CSV."
        )
    except MissingScatterError as error:
        condition = " with fewer" if error.n_features > MAX_SMALL_SCATTER_FEATURES else ""
        text = (
            t"{option} needs the covariance, and this model lacks it. It is saved for up to "
            t"{MAX_SAVED_SCATTER_FEATURES:,} features, or {MAX_SMALL_SCATTER_FEATURES} if rows are "
            t"fewer than features. Fit it again{condition}."
        )
    except FullShrinkageError:
        text = t"{option} needs the covariances, which a shrinkage of 1 discards."
    except NonGaussianModelError as error:
        text = t"{option} needs normal classes, which a {error.discriminant_name} model lacks."
    raise DataError("typicality-unavailable", text)
