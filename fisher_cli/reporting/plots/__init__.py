"""Figures, drawn without a display. Importing any of these modules loads matplotlib."""

import locale
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fisher_cli.messages.errors import DataError


@contextmanager
def suppress_matplotlib_warnings() -> Iterator[None]:
    """Suppress matplotlib's log warnings, which concern unused settings and fonts."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _load_matplotlib() -> None:
    """Import matplotlib without MPLBACKEND, which may name an absent backend, as in Jupyter."""
    backend = os.environ.pop("MPLBACKEND", None)
    try:
        with suppress_matplotlib_warnings():
            import matplotlib
    except (UnicodeDecodeError, locale.Error) as error:
        raise DataError(
            "invalid-matplotlibrc", f"matplotlib cannot load with your matplotlibrc: {error}."
        ) from None
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend:  # for any plots that the host program draws
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend


if "matplotlib" not in sys.modules:
    _load_matplotlib()
