"""A row's columns as SQL expressions, and linear functions of its features."""

from collections.abc import Mapping, Sequence

import numpy as np

from fisher_cli.data.batch import find_indices
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.records import Record
from fisher_cli.reporting.sql_syntax import build_lookup_expression, format_sql_number, join_terms
from fisher_cli.stats.arrays import Vector


class RowExpressions(Record):
    """A row in SQL.

    Attributes
    ----------
    values : for each column, its number, or what identifies its level.
    level_indices : by text column, the index of the level for each SQL literal that its value can
        equal. If None, the value is that index.
    """

    encoder: FeatureEncoder
    values: Sequence[str]
    level_indices: Mapping[str, Mapping[str, int]] | None = None

    def build_dot_product(self, weights: Vector, center: Vector, *, absolute: bool = False) -> str:
        """Return SQL for `weights @ (x - center)`, with one term for each column.

        With `absolute`, return an upper bound on `weights @ abs(x - center)`.
        """
        terms = []
        start = 0
        for column, value in zip(self.encoder.columns, self.values, strict=True):
            if column.levels is None:
                factor = value
                if center[start]:
                    factor = f"({factor} - {format_sql_number(center[start])})"
                if absolute:
                    factor = f"ABS({factor})"
                terms.append(f"{format_sql_number(weights[start])} * {factor}")
                start += 1
                continue
            dummies = slice(start, start + len(column.dummies))
            constant = weights[dummies] @ (abs(center[dummies]) if absolute else -center[dummies])
            # A reference level has the index -1, which selects the appended weight of 0.
            dummy_indices = find_indices(column.levels, column.dummies)
            level_terms = constant + np.append(weights[dummies], 0)[dummy_indices]
            indices: Mapping[str, int] = {str(index): index for index in range(len(level_terms))}
            if self.level_indices is not None:
                indices = self.level_indices[column.name]
            results = {key: format_sql_number(level_terms[k]) for key, k in indices.items()}
            terms.append(build_lookup_expression(value, results))
            start = dummies.stop
        return join_terms(terms, "\n    + ")
