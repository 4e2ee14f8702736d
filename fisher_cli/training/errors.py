"""The errors that users get when the rows give no model."""

from collections.abc import Iterator
from contextlib import contextmanager

from fisher_cli.messages.errors import DataError
from fisher_cli.stats.exceptions import ConstantFeaturesError, EmptySelectionError
from fisher_cli.stats.stepwise import F_TO_ENTER


class NoInformativeFeaturesError(DataError):
    """The rows have no information that distinguishes the classes."""


class NoFeaturesSelectedError(NoInformativeFeaturesError):
    """No feature is significant enough to enter a stepwise model."""


@contextmanager
def translate_solver_errors() -> Iterator[None]:
    """Re-raise a `NoSolutionError` from this block as a `NoInformativeFeaturesError`."""
    try:
        yield
    except ConstantFeaturesError:
        raise NoInformativeFeaturesError(
            "constant-features", "No feature varies, so the classes cannot be distinguished."
        ) from None
    except EmptySelectionError:
        raise NoFeaturesSelectedError(
            "no-features-selected",
            f"Stepwise selection found no feature with an F to enter of {F_TO_ENTER} or more.",
        ) from None
