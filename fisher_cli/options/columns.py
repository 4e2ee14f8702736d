"""The options that select the label, the features and the weights."""

from collections.abc import Sequence
from typing import Literal

from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.preprocessing import PreprocessingSteps, StepList
from fisher_cli.options.values import Choice, Name, Names

COLUMNS_PANEL = "Columns"

type WeightType = Literal["frequency", "sampling"] | None


class ColumnOptions(OptionGroup, panel=COLUMNS_PANEL):
    """The role, the type and the transform of each column."""

    label: str | None = declare_option(
        Name(),
        "The class column. Default: `label`, `class` or the only text column.",
        short_flag="-l",
    )
    columns: Sequence[str] = declare_option(
        Names(), "The features: names, globs or FIRST:LAST ranges.", short_flag="-c"
    )
    exclude: Sequence[str] = declare_option(
        Names(), "Exclude these columns from the features.", short_flag="-C"
    )
    categorical: Sequence[str] = declare_option(
        Names(), "Treat these numeric columns as categorical."
    )
    numeric: Sequence[str] = declare_option(
        Names(), "Treat these columns of labelled codes or text as numeric."
    )
    log: Sequence[str] = declare_option(Names(), "Transform these columns by ln(x).")
    log1p: Sequence[str] = declare_option(
        Names(), "Transform these columns by ln(1 + x), which allows zeros."
    )
    preprocess: PreprocessingSteps = declare_option(
        StepList(),
        "Transform each row's numeric features, in order: asinh, snv, sum, clr, or Savitzky-Golay "
        "smooth, d1 and d2 with a window (default 11), as in snv,d1:15.",
    )
    weights: str | None = declare_option(Name(), "The column of row weights.")
    weight_type: WeightType = declare_option(
        Choice("frequency", "sampling"),
        "Whether weights are counts of observations or survey weights.",
    )
