"""The rule in the input's units, printed with enough digits to reproduce the predicted classes."""

from collections.abc import Sequence

import numpy as np

from fisher_cli.messages.formatting import format_list, pluralize, quote_names
from fisher_cli.messages.quantities import (
    Quantity,
)
from fisher_cli.messages.text import Command, Option, Text
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import replace
from fisher_cli.reporting.page import Cell, Equation, Heading, Note, Page, TextTable
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.calibration import Calibration
from fisher_cli.stats.classifier import BinaryRule

MIN_DIGITS = 6
_MAX_DIGITS = 17
# Rounding may change a score by this proportion of its standard deviation.
_ROUNDING_TOLERANCE = 1e-5
_TRUNCATED_AXIS_COUNT = 2
_NON_FINITE_NUMBERS = ("inf", "infinity", "nan")

_QUADRATIC_NOTE = (
    "These axes are only the best linear projection. Each class has its own covariance, so the "
    "decision boundary is quadratic and has no single threshold."
)
_DUMMIES_NOTE = (
    "A term such as [column=level] is 1 where the column has that level, and 0 elsewhere."
)
_MISSING_VALUES_NOTE = (
    t"These equations need complete rows. {Command('predict')} scores a row with missing values "
    t"from its observed columns."
)


def compute_required_precision(
    model: FittedModel, weights: Matrix, constants: Vector, std: float
) -> int:
    """Return the significant digits for `weights @ x + constants`, given its within-class `std`."""
    center = np.append(model.classifier.center, 1)
    total_std = inference.compute_total_std(model.classifier, model.diagnostics)
    exact = np.column_stack([weights, constants])
    for digits in range(MIN_DIGITS, _MAX_DIGITS):
        rounded = [float(f"{value:.{digits}g}") for value in exact.ravel().tolist()]
        errors = np.reshape(rounded, exact.shape) - exact
        shifts = abs(errors @ center) + np.linalg.norm(errors[:, :-1] * total_std, axis=1)
        if shifts.max() <= _ROUNDING_TOLERANCE * std:
            return digits
    return _MAX_DIGITS


def compute_rule_precision(model: FittedModel, rule: BinaryRule) -> int:
    """Return the significant digits for the weights and the threshold of `rule`."""
    std = model.classifier.projection_std
    return compute_required_precision(model, rule.w[None], np.array([-rule.threshold]), std)


def compute_axes_precision(model: FittedModel, axis_count: int) -> int:
    """Return the significant digits for the coefficients of the first `axis_count` axes."""
    weights = model.classifier.axes[:axis_count]
    return compute_required_precision(model, weights, -weights @ model.classifier.center, std=1)


def build_linear_rule_page(model: FittedModel, max_terms: int, max_axes: int) -> Page:
    """Return a linear model's rule, truncated with a note beyond `max_terms` or `max_axes`."""
    if model.encoder.row_steps:
        return _build_omitted_rule_page(model)
    is_complete = _is_within_limits(model, max_terms, max_axes)
    page: Page = [Heading("The rule, in the input's units")]
    if rule := model.classifier.linear_rule:
        digits = compute_rule_precision(model, rule) if is_complete else MIN_DIGITS
        terms = _format_terms(model, rule.w, max_terms, digits)
        page += [_build_equation("projection", terms), _describe_threshold(model, rule, digits)]
    else:
        equations, digits = _build_axis_equations(model, max_terms, is_complete=is_complete)
        page += [*equations, _describe_nearest_centroid_rule(model, digits)]
        if is_complete:
            page += _build_class_tables(model, digits)
    return page + _build_footnotes(model, max_terms, is_complete=is_complete)


def build_weights_page(model: FittedModel) -> Page:
    """Return w and the threshold as a table, if `model` has them in the input's units."""
    if (rule := model.classifier.linear_rule) is None or model.encoder.row_steps:
        return []
    digits = compute_rule_precision(model, rule)
    row_names = [*model.encoder.feature_names, "(threshold)"]
    values = np.append(rule.w, rule.threshold)[:, None]
    return [
        Heading("Rule"),
        build_precise_table(["feature", "w"], row_names, values, digits),
        f"The projection is w·x. {_describe_threshold(model, rule, digits)}",
    ]


def build_quadratic_axes_page(model: FittedModel, max_terms: int, max_axes: int) -> Page:
    """Return a quadratic model's axes, truncated with a note beyond `max_terms` or `max_axes`."""
    if model.encoder.row_steps:
        return _build_omitted_rule_page(model)
    is_complete = _is_within_limits(model, max_terms, max_axes)
    equations, _ = _build_axis_equations(model, max_terms, is_complete=is_complete)
    return [
        Heading("The linear discriminant axes, in the input's units"),
        *equations,
        _QUADRATIC_NOTE,
        *_build_footnotes(model, max_terms, is_complete=is_complete),
    ]


def describe_calibration(calibration: Calibration, class_count: int, digits: int) -> str:
    """Return a sentence, with a final space, on how probabilities are calibrated; or ''."""
    scale, smoothing, *_ = calibration
    if not smoothing:
        return ""
    return (
        f"To calibrate, the exponent is first multiplied by {scale:.{digits}g}, and each "
        f"probability p then becomes {1 - smoothing:.{digits}g} × p + "
        f"{smoothing / class_count:.{digits}g}. "
    )


def build_precise_table(
    header: Sequence[str], row_names: Sequence[str], values: Matrix, digits: int
) -> TextTable:
    """Return `values` to `digits` significant digits, as far as they have a row and column name.

    `header` starts with the title of the `row_names` column.
    """
    rows: list[list[Cell]] = [
        [name, *(Quantity(value, "exact", digits) for value in row[: len(header) - 1].tolist())]
        for name, row in zip(row_names, values, strict=False)
    ]
    return TextTable(header, rows)


def _build_omitted_rule_page(model: FittedModel) -> Page:
    note = (
        t"Left out: {model.encoder.row_steps_option} combines the columns of each row, so the "
        t"weights are not in the input's units. Every feature below is the preprocessed value at "
        t"that column. {Command('predict')} takes raw rows."
    )
    return [Heading("The rule"), Note(note)]


def _is_within_limits(model: FittedModel, max_terms: int, max_axes: int) -> bool:
    return len(model.encoder.feature_names) <= max_terms and len(model.classifier.axes) <= max_axes


def _build_axis_equations(
    model: FittedModel, max_terms: int, *, is_complete: bool
) -> tuple[list[Equation], int]:
    """Return the equations of the axes, and the number of significant digits in them."""
    classifier = model.classifier
    axis_count = len(classifier.axes) if is_complete else _TRUNCATED_AXIS_COUNT
    digits = compute_axes_precision(model, axis_count) if is_complete else MIN_DIGITS
    equations = []
    for name, axis in zip(model.axis_names[:axis_count], classifier.axes, strict=False):
        terms = _format_terms(model, axis, max_terms, digits)
        constant = _format_signed(-axis @ classifier.center, digits)
        equations.append(_build_equation(name, [*terms, constant]))
    return equations, digits


def _build_equation(name: str, terms: Sequence[str]) -> Equation:
    """Return `name` = the sum of `terms`, each of which starts with its sign and gets a line."""
    first, *others = terms
    if first.startswith("+"):
        first = f" {first[1:]}"
    prefix = f"{name} = "
    return Equation([prefix + first, *(" " * len(prefix) + term for term in others)])


def _format_terms(model: FittedModel, weights: Vector, max_terms: int, digits: int) -> list[str]:
    """Return each `± weight × feature`, or the strongest `max_terms` and a count of the others."""
    variables = _format_variables(model.encoder)
    omitted_count = len(variables) - max_terms
    indices = list(range(len(variables)))
    if omitted_count > 0:
        order, _ = inference.rank_features(model.classifier, model.diagnostics)
        indices = order[:max_terms].tolist()
    terms = [f"{_format_signed(weights[j], digits)} × {variables[j]}" for j in indices]
    if omitted_count > 0:
        terms.append(f"+ {pluralize(omitted_count, 'weaker term')}")
    return terms


def _format_signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"


def _format_variables(encoder: FeatureEncoder) -> list[str]:
    """Return each feature as an equation writes it: x, `1704`, ln(`a b`) or [column=level]."""
    columns = tuple(
        column._replace(name=_quote_if_ambiguous(column.name)) if column.levels is None else column
        for column in encoder.columns
    )
    names = FeatureEncoder(columns).feature_names
    return [
        name if level is None else f"[{name}]"
        for name, (_, level) in zip(names, encoder.feature_keys, strict=True)
    ]


def _quote_if_ambiguous(name: str) -> str:
    """Put `name` in backticks, as R and pandas do, if it could read as a number or expression."""
    is_identifier = name[:1].isidentifier() and name.replace(".", "_").isidentifier()
    if is_identifier and name.lower() not in _NON_FINITE_NUMBERS:
        return name
    return f"`{name.replace('`', '``')}`"


def _describe_threshold(model: FittedModel, rule: BinaryRule, digits: int) -> str:
    names = list(quote_names(model.classes).values())
    positive = names[model.classifier.positive_index]
    negative = names[1 - model.classifier.positive_index]
    threshold = f"{rule.threshold:.{digits}g}"
    return f"Predict {positive} if the projection is above {threshold}, else {negative}."


def _describe_nearest_centroid_rule(model: FittedModel, digits: int) -> str:
    calibration = model.classifier.calibration
    axes = pluralize(len(model.axis_names), "axis", "axes")
    distance = f"D is the squared distance from the row to the class's centroid on the {axes}"
    offset = "" if calibration.offsets is None else " + offset"
    score = f"ln(prior){offset} − {calibration.likelihood_scale / 2:.{digits}g} × D"
    if model.classifier.costs is None:
        return f"Predict the class with the highest {score}, where {distance}."
    return (
        f"A class's probability is proportional to exp({score}), where {distance}. "
        f"{describe_calibration(calibration, len(model.classes), digits)}"
        "Predict the class with the lowest expected cost, the sum of probability × cost."
    )


def _build_class_tables(model: FittedModel, digits: int) -> Page:
    """Return the priors, offsets, centroids and costs that the nearest-centroid rule refers to."""
    classifier = model.classifier
    constants = {"prior": classifier.priors}
    if classifier.calibration.offsets is not None:
        constants["offset"] = classifier.calibration.offsets
    header = ["class", *constants, *model.axis_names]
    values = np.column_stack([*constants.values(), classifier.centroids])
    table = build_precise_table(header, model.classes, values, digits)
    page: Page = [replace(table, name="Priors and centroids")]
    if classifier.costs is not None:
        header = ["cost: true \\ predicted", *model.classes]
        table = build_precise_table(header, model.classes, classifier.costs, digits)
        page.append(replace(table, name="Costs"))
    return page


def _build_footnotes(model: FittedModel, max_terms: int, *, is_complete: bool) -> Page:
    page = Page()
    if model.encoder.text_columns:
        page.append(f"{_DUMMIES_NOTE} {_describe_reference_levels(model)}")
    if model.saved_options.imputes:
        page.append(_MISSING_VALUES_NOTE)
    if not is_complete:
        page.append(Note(_describe_truncation(model, max_terms)))
    return page


def _describe_reference_levels(model: FittedModel) -> str:
    """Return a sentence on the levels that have no term, against which the others are measured."""
    references = []
    for column in model.encoder.text_columns:
        if levels := sorted(set(column.levels or ()).difference(column.dummies)):
            suffix = " or others" if len(levels) > 3 else ""
            references.append(f"{column.name}={' or '.join(levels[:3])}{suffix}")
    if not references:
        return ""
    subject = "level is" if len(references) == 1 else "levels are"
    return f"The reference {subject} {format_list(references, 30)}."


def _describe_truncation(model: FittedModel, max_terms: int) -> Text:
    parts = []
    if len(model.encoder.feature_names) > max_terms:
        parts.append("the strongest terms")
    if len(model.axis_names) > _TRUNCATED_AXIS_COUNT:
        parts.append(f"{_TRUNCATED_AXIS_COUNT} of the {len(model.axis_names)} axes")
    return (
        t"This is not the whole rule: it has only {' and '.join(parts)}. "
        t"{Command('explain', (Option('full', True),))} shows up to 200 terms and 12 classes; "
        t"{Option('format', 'json')} and {Option('format', 'sql')} have no limit."
    )
