"""The parameters of the scikit-learn estimator, most of which are options of `fit`."""

from collections.abc import Mapping
from typing import Literal

from fisher_cli.options.columns import ColumnOptions
from fisher_cli.options.declaration import Declaration, OptionGroup, declare_option
from fisher_cli.options.execution import ThreadOptions
from fisher_cli.options.fit import FitOptions
from fisher_cli.options.folds import FoldOptions
from fisher_cli.options.read import ReadOptions
from fisher_cli.options.values import Choice, Integer

# The arguments `X`, `y` and `sample_weight` take the place of these.
_COLUMN_SELECTORS = ("label", "columns", "exclude", "numeric", "weights")


class EstimatorOptions(OptionGroup):
    """The parameters that only the estimator has in this form."""

    missing: Literal["fill", "error"] = declare_option(
        Choice("fill", "error"),
        "Rows with NaN or an unseen level: impute them (fill), or raise an error.",
        default="error",
    )
    n_components: int | None = declare_option(
        Integer(), "The number of axes that `transform` returns. Default: all."
    )


ESTIMATOR_DECLARATIONS: Mapping[str, Declaration] = {
    **FitOptions.declarations,
    **EstimatorOptions.declarations,
    **{
        name: declaration
        for name, declaration in ColumnOptions.declarations.items()
        if name not in _COLUMN_SELECTORS
    },
    **{name: ReadOptions.declarations[name] for name in ("na", "column_na")},
    **{name: FoldOptions.declarations[name] for name in ("blocked", "seed")},
    **ThreadOptions.declarations,
}
