"""A linear model as SQL that is short enough to review, for PostgreSQL, DuckDB and SQLite.

It trusts the columns' types, so it validates no cell and has no bounds on rounding errors.
"""

import re

import numpy as np

from fisher_cli.data.classes import find_class_index
from fisher_cli.messages.text import Option
from fisher_cli.model.features import MISSING_LEVEL, Column
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.reporting import sql
from fisher_cli.reporting.sql_cells import CellExpressionBuilder
from fisher_cli.reporting.sql_row import RowExpressions
from fisher_cli.reporting.sql_syntax import (
    build_case_expression,
    format_sql_number,
    join_terms,
    quote_identifier,
    quote_sql_string,
)
from fisher_cli.stats.arrays import Vector
from fisher_cli.stats.classifier import Classifier

# A term that is larger than this at the center, as a timestamp's is, keeps its offset.
_MAX_UNCENTERED_TERM = 1e4
_QUOTED_OR_SIGN_PATTERN = re.compile(r"""(?P<quoted>"[^"]*"|'[^']*')|\n    \+ -""")
_BOOLEAN_DIGITS = {"true": "1", "false": "0"}  # as SQLite stores them


def to_plain_sql(model: FittedModel, probability_of: str | None = None) -> str:
    """Return SQL for a row's predicted class, or for the probability of class `probability_of`."""
    sql.validate_model(model)
    classifier = model.classifier
    row = _create_row(model)
    names = list(map(quote_sql_string, model.classes))
    if probability_of is not None:
        class_index = find_class_index(probability_of, model.classes, Option("probability_of"))
        odds = [
            _build_odds(_build_affine(row, *log_odds))
            for log_odds in sql.iter_log_odds(classifier, class_index)
        ]
        return sql.build_probability(classifier, class_index, odds) + "\n"
    if rule := classifier.rule:
        projection = _merge_signs(row.build_dot_product(rule.w, np.zeros(len(rule.w))))
        condition = f"{projection}\n    > {format_sql_number(rule.threshold)}"
        positive_index = classifier.positive_index
        return _build_choice(condition, names[positive_index], names[1 - positive_index]) + "\n"
    if sql.can_compare_pairwise(classifier):
        return _build_elimination(classifier, row, names) + "\n"
    return sql.build_argmax_query(model, row)


def _create_row(model: FittedModel) -> RowExpressions:
    values = []
    level_indices = {}
    for column in model.encoder.columns:
        builder = sql.create_cell_builder(model, column)
        value = quote_identifier(column.name)
        if column.levels is None:
            for sentinel in builder.numeric_sentinels:
                value = f"NULLIF({value}, {format_sql_number(sentinel)})"
            if column.transform is not None:
                value = TRANSFORMS[column.transform].sql_template.format(x=value)
        else:
            is_folded = builder.ignore_case and _can_fold_case(column)
            level_indices[column.name] = _map_literals(column, builder, is_folded=is_folded)
            value = f"LOWER(CAST({value} AS VARCHAR))" if is_folded else value
        values.append(value)
    return RowExpressions(model.encoder, values, level_indices)


def _can_fold_case(column: Column) -> bool:
    """Return whether LOWER keeps the levels apart. SQLite's changes only ASCII letters."""
    levels = column.levels or ()
    lowercase_levels = {level.lower() for level in levels}
    return len(lowercase_levels) == len(levels) and all(map(str.isascii, levels))


def _map_literals(
    column: Column, builder: CellExpressionBuilder, *, is_folded: bool
) -> dict[str, int]:
    """Map a string for each level to its index. Each database casts it to the column's type."""
    indices = {
        level.lower() if is_folded else level: index
        for index, level in enumerate(column.levels or ())
        if level not in builder.na and level != MISSING_LEVEL
    }
    if sorted(level.lower() for level in indices) == sorted(_BOOLEAN_DIGITS):
        indices |= {_BOOLEAN_DIGITS[level.lower()]: index for level, index in indices.items()}
    return {quote_sql_string(level): index for level, index in indices.items()}


def _build_affine(row: RowExpressions, weights: Vector, center: Vector, constant: float) -> str:
    """Return SQL for `weights @ (x - center) + constant`, with one constant where that is exact."""
    kept_center = np.where(abs(weights * center) > _MAX_UNCENTERED_TERM, center, 0)
    constant -= weights @ (center - kept_center)
    terms = row.build_dot_product(weights, kept_center)
    return _merge_signs(f"{terms}\n    + {format_sql_number(constant)}")


def _merge_signs(expression: str) -> str:
    """Write `+ -1` as `- 1` at the start of each line, unless it is in a quoted name."""
    return _QUOTED_OR_SIGN_PATTERN.sub(lambda match: match["quoted"] or "\n    - ", expression)


def _build_odds(log_odds: str) -> str:
    """Return SQL for exp(`log_odds`). PostgreSQL raises an error if it overflows or underflows."""
    return (
        f"CASE\n  WHEN {log_odds} > 690 THEN 1e300\n  WHEN {log_odds} < -690 THEN 0\n"
        f"  ELSE EXP({log_odds}) END"
    )


def _build_choice(condition: str, if_true: str, if_false: str) -> str:
    """Return SQL for one of two values, or NULL, that has `condition` only once."""
    return f"CASE ({condition})\n  WHEN TRUE THEN {if_true}\n  WHEN FALSE THEN {if_false}\nEND"


def _build_elimination(classifier: Classifier, row: RowExpressions, names: list[str]) -> str:
    """Return SQL for the first class whose score is at least that of every later one."""

    def build_comparison(index: int, other: int) -> str:
        weights, threshold = sql.compute_boundary(classifier, index, other)
        return f"{_build_affine(row, weights, classifier.center, -threshold)} >= 0"

    *first_indices, penultimate, last = range(len(names))
    clauses = []
    for index in first_indices:
        comparisons = [build_comparison(index, other) for other in range(index + 1, last + 1)]
        clauses.append(f"WHEN {join_terms(comparisons, '\n   AND ')} THEN {names[index]}")
    choice = _build_choice(build_comparison(penultimate, last), names[penultimate], names[last])
    return build_case_expression([*clauses, f"ELSE {choice}"])
