"""A linear model as one SQL expression, for SQLite and DuckDB.

The expression gives the class that `predict` gives, or NULL. A row within rounding error of a
decision boundary gets NULL, since a database and NumPy round differently.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fisher_cli.data.classes import find_class_index
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Command, Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import Column
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import replace
from fisher_cli.reporting.sql_cells import CellExpressionBuilder, validate_column_names
from fisher_cli.reporting.sql_row import RowExpressions
from fisher_cli.reporting.sql_syntax import (
    SelectList,
    build_case_expression,
    build_cte_query,
    build_lookup_expression,
    build_max_expression,
    format_sql_number,
    generate_aliases,
    join_terms,
    quote_sql_string,
    select_columns,
)
from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.classifier import BinaryRule, Classifier
from fisher_cli.stats.fisher import MAX_CENTROID_SQUARED_NORM

# Beyond this many terms, four or more classes get a query instead of pairwise boundaries.
_MAX_PAIRWISE_TERMS = 2_000
# Up to this distance of the centroids from the center, `predict` expands |z - c|².
_MAX_EXPANSION_RADIUS = MAX_CENTROID_SQUARED_NORM**0.5
_EPSILON = float(np.finfo(float).eps)

# Column aliases in the query.
_DISTANCE_BOUND = "fisher_size"
_MAX_SCORE = "fisher_top"
_ERROR_BOUND = "fisher_error"


def to_sql(model: FittedModel, probability_of: str | None = None) -> str:
    """Return SQL for a row's predicted class, or for the probability of class `probability_of`."""
    validate_model(model)
    classifier = model.classifier
    guards_by_column = []
    values = []
    for column in model.encoder.columns:
        builder = create_cell_builder(model, column)
        conditions = builder.iter_invalid_conditions(column)
        guards_by_column.append([f"WHEN {condition} THEN NULL" for condition in conditions])
        values.append(builder.build_value_expression(column))
    row = RowExpressions(model.encoder, values)
    if probability_of is not None:
        class_index = find_class_index(probability_of, model.classes, Option("probability_of"))
        clauses = _iter_probability_clauses(classifier, class_index, row)
    elif classifier.rule:
        clauses = _iter_binary_clauses(model, classifier.rule, row)
    elif can_compare_pairwise(classifier):
        clauses = _iter_pairwise_clauses(model, row)
    else:
        # A subquery is the last resort, since DuckDB does not preserve the row order through it.
        guarded_values = [
            build_case_expression([*guards, f"ELSE {value}"])
            for guards, value in zip(guards_by_column, values, strict=True)
        ]
        return build_argmax_query(model, replace(row, values=guarded_values))
    all_guards = [guard for guards in guards_by_column for guard in guards]
    return build_case_expression([*all_guards, *clauses]) + "\n"


def validate_model(model: FittedModel) -> None:
    """Raise if SQL cannot express `model`, and warn if it cannot score every row."""
    if not model.classifier.is_linear:
        kind = model.classifier.discriminant.name
        raise DataError("sql-nonlinear-model", f"SQL needs a linear model, not a {kind} model.")
    if model.encoder.row_steps:
        raise DataError(
            "sql-preprocessed-model",
            t"SQL needs a rule in the input's units, and {model.encoder.row_steps_option} combines "
            t"the columns of each row. Use {Command('predict')}.",
        )
    validate_column_names([*(column.name for column in model.encoder.columns), model.label])
    if model.saved_options.imputes:
        emit_warning(
            "sql-no-imputation",
            t"SQL does not impute: it gives NULL for a row with a missing value or an unseen "
            t"level, which {Command('predict')} scores under {Option('missing', 'fill')}.",
        )


def create_cell_builder(model: FittedModel, column: Column) -> CellExpressionBuilder:
    options = model.saved_options
    return CellExpressionBuilder(
        na=(*model.na, *options.column_na.get(column.name, ())),
        thousands=options.separators.thousands,
        ignore_case=options.ignore_case,
    )


def can_compare_pairwise(classifier: Classifier) -> bool:
    """Return whether the boundaries between all pairs of classes are short and accurate enough."""
    class_count, feature_count = classifier.means.shape
    term_count = class_count * (class_count - 1) * feature_count
    return (
        (class_count <= 3 or term_count <= _MAX_PAIRWISE_TERMS)
        and classifier.costs is None
        and _compute_centroid_radius(classifier) <= _MAX_EXPANSION_RADIUS
    )


def _iter_binary_clauses(
    model: FittedModel, rule: BinaryRule, row: RowExpressions
) -> Iterator[str]:
    origin = np.zeros(len(rule.w))
    projection = row.build_dot_product(rule.w, origin)
    error_weights = 2 * (len(rule.w) + 2) * _EPSILON * abs(rule.w)
    error = row.build_dot_product(error_weights, origin, absolute=True)
    threshold = format_sql_number(rule.threshold)
    positive = quote_sql_string(model.classes[model.classifier.positive_index])
    negative = quote_sql_string(model.classes[1 - model.classifier.positive_index])
    yield f"WHEN {projection}\n    > {threshold} + ({error}) THEN {positive}"
    yield f"WHEN {projection}\n    <= {threshold} - ({error}) THEN {negative}"


def _iter_pairwise_clauses(model: FittedModel, row: RowExpressions) -> Iterator[str]:
    """Yield a WHEN for each class: the row is on its side of the boundary with every other."""
    classifier = model.classifier
    scale = classifier.calibration.likelihood_scale
    distance_bound = _build_distance_bound(classifier, row)
    error = _build_rounding_error_bound(classifier, scale, distance_bound, slope="0")
    for index, name in enumerate(model.classes):
        conditions = []
        for other in range(len(model.classes)):
            if other != index:
                weights, threshold = compute_boundary(classifier, index, other)
                projection = row.build_dot_product(weights, classifier.center)
                conditions.append(f"{projection}\n    > {format_sql_number(threshold)} + {error}")
        condition = join_terms(conditions, "\n   AND ")
        yield f"WHEN {condition} THEN {quote_sql_string(name)}"


def compute_boundary(classifier: Classifier, index: int, other: int) -> tuple[Vector, float]:
    """Return w and t, such that the class `index` scores above `other` where w·(x − center) > t."""
    centroids = classifier.centroids
    scale = classifier.calibration.likelihood_scale
    constants = classifier.class_constants - scale / 2 * (centroids**2).sum(axis=1)
    weights = scale * (centroids[index] - centroids[other]) @ classifier.axes
    return weights, float(constants[other] - constants[index])


def iter_log_odds(
    classifier: Classifier, class_index: int
) -> Iterator[tuple[Vector, Vector, float]]:
    """Yield w, m and c for each other class, whose log odds against this one are w·(x − m) + c."""
    centroids = classifier.centroids
    calibration = classifier.calibration
    scale = calibration.scale * calibration.likelihood_scale
    constants = calibration.scale * classifier.class_constants
    for other in np.delete(np.arange(len(centroids)), class_index).tolist():
        weights = scale * (centroids[other] - centroids[class_index]) @ classifier.axes
        means = classifier.means[[other, class_index]]
        midpoint = means.mean(axis=0)
        rounding_error = weights @ (midpoint - means).mean(axis=0)  # notable for a timestamp
        yield weights, midpoint, float(constants[other] - constants[class_index] + rounding_error)


def build_probability(classifier: Classifier, class_index: int, odds: Sequence[str]) -> str:
    """Return SQL for 1 / (1 + the other classes' `odds` against `class_index`), as calibrated."""
    calibration = classifier.calibration
    total_odds = join_terms(["1e0", *odds], "\n  + ")
    probability = f"{format_sql_number(1 - calibration.smoothing)} / ({total_odds})"
    if calibration.smoothing:
        floor = calibration.get_floors(len(classifier.priors))[class_index]
        probability += f" + {format_sql_number(floor)}"
    return probability


def _iter_probability_clauses(
    classifier: Classifier, class_index: int, row: RowExpressions
) -> Iterator[str]:
    """Yield the probability of `class_index`, with the odds capped below overflow."""
    odds = []
    for weights, midpoint, constant in iter_log_odds(classifier, class_index):
        log_odds = (
            f"{row.build_dot_product(weights, midpoint)}\n    + {format_sql_number(constant)}"
        )
        odds.append(f"CASE WHEN {log_odds} > 690 THEN 1e300\n    ELSE EXP({log_odds}) END")
    yield f"WHEN 1 = 1 THEN {build_probability(classifier, class_index, odds)}"


def build_argmax_query(model: FittedModel, row: RowExpressions) -> str:
    """Return a subquery for the class of `row` with the highest score."""
    classifier = model.classifier
    scores = generate_aliases("merit", model.classes)
    steps = _build_log_posterior_steps(model, row, scores)
    if classifier.costs is not None:
        costs = classifier.calibration.smooth_costs(classifier.costs)
        steps += _build_expected_cost_steps(scores, costs)
    tie_count = join_terms(
        [f"CAST({score} >= {_MAX_SCORE} - {_ERROR_BOUND} AS INTEGER)" for score in scores],
        "\n    + ",
    )
    names_by_score = dict(zip(scores, map(quote_sql_string, model.classes), strict=True))
    best_class = build_lookup_expression(_MAX_SCORE, names_by_score)
    result = build_case_expression([f"WHEN {tie_count} = 1 THEN {best_class}"])
    return f"(\n{build_cte_query(steps, result)}\n)\n"


def _build_log_posterior_steps(
    model: FittedModel, input_row: RowExpressions, scores: list[str]
) -> list[SelectList]:
    """Return steps that select the log posteriors as `scores`, their maximum and an error bound.

    Each step gives aliases to its results, so that no expression is written twice.
    """
    classifier = model.classifier
    scale = classifier.calibration.likelihood_scale
    constants = classifier.class_constants
    if classifier.costs is not None:  # only costs depend on the calibrated probabilities
        scale *= classifier.calibration.scale
        constants = constants * classifier.calibration.scale
    # In DuckDB, an alias hides the table's column of that name.
    stem = "value"
    while any(f"fisher_{stem}" in column.name.lower() for column in model.encoder.columns):
        stem += "_"
    row = replace(input_row, values=generate_aliases(stem, input_row.values))
    axis_aliases = generate_aliases("axis", classifier.axes)
    projections = {
        alias: row.build_dot_product(axis, classifier.center)
        for alias, axis in zip(axis_aliases, classifier.axes, strict=True)
    }
    log_posteriors = {
        score: f"{format_sql_number(constant)} - {format_sql_number(scale / 2)}"
        f" * ({_build_squared_distance(axis_aliases, centroid)})"
        for score, constant, centroid in zip(scores, constants, classifier.centroids, strict=True)
    }
    # A log posterior's slope grows with the distance to the centroid. Both the log posterior's
    # magnitude and `_DISTANCE_BOUND` limit that distance.
    max_slope = f"{format_sql_number(scale)} * {_DISTANCE_BOUND}"
    slope = f"CASE WHEN ABS({_MAX_SCORE}) < {max_slope} THEN ABS({_MAX_SCORE}) ELSE {max_slope} END"
    error = _build_rounding_error_bound(classifier, scale, _DISTANCE_BOUND, slope)
    return [
        dict(zip(row.values, input_row.values, strict=True)),
        projections | {_DISTANCE_BOUND: _build_distance_bound(classifier, row)},
        log_posteriors | select_columns(_DISTANCE_BOUND),
        select_columns(*scores, _DISTANCE_BOUND) | {_MAX_SCORE: build_max_expression(scores)},
        select_columns(*scores, _MAX_SCORE) | {_ERROR_BOUND: error},
    ]


def _build_expected_cost_steps(scores: list[str], costs: Matrix) -> list[SelectList]:
    """Return steps that turn `scores` from log posteriors into scaled, negated expected costs."""
    odds = {
        alias: f"CASE WHEN {score} < {_MAX_SCORE} - {_ERROR_BOUND} - 700 THEN 0"
        f" WHEN {_ERROR_BOUND} < 1 OR {score} = {_MAX_SCORE} THEN EXP({score} - {_MAX_SCORE}) END"
        for alias, score in zip(generate_aliases("odds", scores), scores, strict=True)
    }
    negated_costs = {}
    for score, prediction_costs in zip(scores, costs.T, strict=True):
        terms = [
            f"{format_sql_number(-cost)} * {alias}"
            for cost, alias in zip(prediction_costs, odds, strict=True)
        ]
        negated_costs[score] = join_terms(terms, " + ")
    # An absolute error in the log odds is a relative error in the costs.
    error = f"4 * {_ERROR_BOUND} * ABS({_MAX_SCORE})"
    return [
        odds | select_columns(_ERROR_BOUND),
        negated_costs | select_columns(_ERROR_BOUND),
        select_columns(*scores, _ERROR_BOUND) | {_MAX_SCORE: build_max_expression(scores)},
        select_columns(*scores, _MAX_SCORE) | {_ERROR_BOUND: error},
    ]


def _compute_centroid_radius(classifier: Classifier) -> float:
    return float(np.linalg.norm(classifier.centroids, axis=1).max())


def _build_distance_bound(classifier: Classifier, row: RowExpressions) -> str:
    """Return SQL for an upper bound on the distance from the row's projection to any centroid."""
    weights = np.linalg.norm(classifier.axes, axis=0)
    norm_bound = row.build_dot_product(weights, classifier.center, absolute=True)
    return f"({norm_bound} + {format_sql_number(1 + _compute_centroid_radius(classifier))})"


def _build_rounding_error_bound(
    classifier: Classifier, scale: float, distance_bound: str, slope: str
) -> str:
    """Return SQL for the error in a difference of log posteriors: projection error × slope."""
    relative_error = format_sql_number(4 * (sum(classifier.axes.shape) + 8) * _EPSILON)
    # A value with a large offset, such as a timestamp, may be parsed one last digit differently.
    parse_error = 4 * _EPSILON * np.linalg.norm(classifier.axes, axis=0) @ abs(classifier.center)
    radius = min(_compute_centroid_radius(classifier), _MAX_EXPANSION_RADIUS)
    projection_error = f"{relative_error} * {distance_bound} + {format_sql_number(parse_error)}"
    return f"({projection_error}) * ({format_sql_number(1 + scale * radius)} + {slope})"


def _build_squared_distance(axis_aliases: Iterable[str], centroid: Vector) -> str:
    differences = (
        f"({alias} - {format_sql_number(coordinate)})"
        for alias, coordinate in zip(axis_aliases, centroid, strict=True)
    )
    return join_terms([f"{difference} * {difference}" for difference in differences], " + ")
