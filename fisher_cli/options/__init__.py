"""The options of every command. Each is declared once, as a field of an `OptionGroup`.

The flags and their help, the Python keywords and their docstrings, and the validation of values
are all derived from these declarations. Importing this package does not load numpy.
"""

from fisher_cli.options.class_values import Cost, Priors
from fisher_cli.options.columns import ColumnOptions, WeightType
from fisher_cli.options.commands import (
    EvaluateOptions,
    ExplainFormat,
    ExplainOptions,
    GenDataOptions,
    MomentsOptions,
    SavedModelOptions,
    SqlStyle,
    TableOptions,
)
from fisher_cli.options.declaration import Declaration, OptionGroup
from fisher_cli.options.execution import ClusterOptions, TerminalOptions, ThreadOptions
from fisher_cli.options.fit import (
    GAUSSIAN_HYPERPARAMETERS,
    HYPERPARAMETERS,
    KERNEL_HYPERPARAMETERS,
    THRESHOLD_RULES,
    FitOptions,
    Shrinkage,
)
from fisher_cli.options.folds import FoldOptions, SplitOptions
from fisher_cli.options.metrics import LOSS_METRICS, METRIC_CHOICES, OVERALL_METRICS, is_metric_name
from fisher_cli.options.outputs import (
    CheckOutputOptions,
    EvaluateOutputOptions,
    FigureOutputOptions,
    OutputAndPlotOptions,
    OutputOptions,
    ScoringOutputOptions,
)
from fisher_cli.options.plot import FigureSize, LegendPosition, PlotOptions
from fisher_cli.options.read import (
    WHITESPACE_DELIMITER,
    ModelReadOptions,
    NumberSeparators,
    ReadOptions,
    SavedReadOptions,
    Source,
)
from fisher_cli.options.scoring import PredictOptions, ProjectOptions, WriteOptions

__all__ = [
    "GAUSSIAN_HYPERPARAMETERS",
    "HYPERPARAMETERS",
    "KERNEL_HYPERPARAMETERS",
    "LOSS_METRICS",
    "METRIC_CHOICES",
    "OVERALL_METRICS",
    "THRESHOLD_RULES",
    "WHITESPACE_DELIMITER",
    "CheckOutputOptions",
    "ClusterOptions",
    "ColumnOptions",
    "Cost",
    "Declaration",
    "EvaluateOptions",
    "EvaluateOutputOptions",
    "ExplainFormat",
    "ExplainOptions",
    "FigureOutputOptions",
    "FigureSize",
    "FitOptions",
    "FoldOptions",
    "GenDataOptions",
    "LegendPosition",
    "ModelReadOptions",
    "MomentsOptions",
    "NumberSeparators",
    "OptionGroup",
    "OutputAndPlotOptions",
    "OutputOptions",
    "PlotOptions",
    "PredictOptions",
    "Priors",
    "ProjectOptions",
    "ReadOptions",
    "SavedModelOptions",
    "SavedReadOptions",
    "ScoringOutputOptions",
    "Shrinkage",
    "Source",
    "SplitOptions",
    "SqlStyle",
    "TableOptions",
    "TerminalOptions",
    "ThreadOptions",
    "WeightType",
    "WriteOptions",
    "is_metric_name",
]
