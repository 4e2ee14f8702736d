"""Fisher's linear discriminant analysis for CSV files and DataFrames.

>>> model = fisher_cli.fit("iris.csv", label="species")
>>> model.predict(frame)
"""

from fisher_cli.messages.errors import DataError, FisherError, GateError, UsageError
from fisher_cli.version import __version__ as __version__
lazy from fisher_cli.api import (
    Model,
    Scores,
    check,
    evaluate,
    explain,
    fit,
    gen_data,
    load,
    moments,
    plot,
    predict,
    project,
    report,
)

__all__ = [
    "DataError",
    "FisherError",
    "GateError",
    "Model",
    "Scores",
    "UsageError",
    "check",
    "evaluate",
    "explain",
    "fit",
    "gen_data",
    "load",
    "moments",
    "plot",
    "predict",
    "project",
    "report",
]
