"""The element-wise transforms that can be applied to a numeric column before fitting.

To add one, add an entry to `TRANSFORMS` and declare a column option with the same name.
"""

from collections.abc import Callable, Mapping

import numpy as np

from fisher_cli.messages.text import Option, Text
from fisher_cli.options import ColumnOptions
from fisher_cli.options.preprocessing import ASINH
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Mask, Matrix


class ColumnTransform(Record, kw_only=True):
    """The complete definition of a transform, which has no fitted parameters.

    Attributes
    ----------
    apply : the function of an array of any shape. It must keep NaN, and must be increasing, since
        the drift test transforms a column's minimum and maximum to bound its values.
    is_outside_domain : whether `apply` is undefined for each value. It must be false for NaN.
    domain_error : the text that follows such a value in the error message.
    feature_name_template : the name of the feature, in which `{x}` is the name of the column.
    formula : the function as a report describes it.
    sql_template : the function of `{x}` in portable SQL. It must be NULL outside the domain.
    is_logarithmic : whether a change of unit becomes a shift, which the drift test looks for.
    """

    apply: Callable[[Matrix], Matrix]
    is_outside_domain: Callable[[Matrix], Mask] | None = None
    domain_error: Text = ""
    feature_name_template: str
    formula: str
    sql_template: str
    is_logarithmic: bool = False


_SENTINEL_ADVICE = t"If it denotes a missing value, give {Option('na')}."

# Each key is the saved form: model and moments files map each transformed column to it, under
# `logs`. It is also the name of the option that selects the columns, or of a preprocessing step.
TRANSFORMS: Mapping[str, ColumnTransform] = {
    "log": ColumnTransform(
        apply=np.log,
        is_outside_domain=lambda x: x <= 0,
        domain_error=t"has no log: {Option('log')} needs values above 0, and {Option('log1p')} "
        t"above -1. {_SENTINEL_ADVICE}",
        feature_name_template="ln({x})",
        formula="ln(x)",
        sql_template="LN(CASE WHEN {x} > 0 THEN {x} END)",
        is_logarithmic=True,
    ),
    "log1p": ColumnTransform(
        apply=np.log1p,
        is_outside_domain=lambda x: x <= -1,
        domain_error=t"has no log: {Option('log1p')} needs values above -1. {_SENTINEL_ADVICE}",
        feature_name_template="ln(1+{x})",
        formula="ln(1 + x)",
        # The ratio cancels the rounding error of 1 + x (Goldberg, 1991).
        sql_template="CASE WHEN 1e0 + {x} = 1e0 THEN {x}"
        " WHEN {x} > -1 THEN LN(1e0 + {x}) * ({x} / ((1e0 + {x}) - 1e0)) END",
        is_logarithmic=True,
    ),
    ASINH: ColumnTransform(
        apply=np.arcsinh,
        feature_name_template="asinh({x})",
        formula="asinh(x)",
        sql_template="ASINH({x})",
        is_logarithmic=True,
    ),
}
# The transforms that have a column option.
TRANSFORM_OPTIONS = tuple(name for name in TRANSFORMS if name in ColumnOptions.declarations)
