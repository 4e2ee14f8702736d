"""The output of `explain`: a model's rule, axes, features and class distances."""

import numpy as np

from fisher_cli import limits
from fisher_cli.messages.formatting import pluralize
from fisher_cli.messages.quantities import (
    Quantity,
    to_count,
    to_percent,
)
from fisher_cli.messages.text import Command
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, field
from fisher_cli.reporting.candidates import build_candidates_page
from fisher_cli.reporting.components import build_components_page
from fisher_cli.reporting.fit_summary import (
    build_permutation_importance_table,
    describe_cutoff,
    describe_model,
    list_ranked_strengths,
)
from fisher_cli.reporting.model_statistics import OVERCONFIDENCE_NOTE
from fisher_cli.reporting.page import Cell, Heading, Note, Page, TextTable
from fisher_cli.reporting.rule import (
    build_linear_rule_page,
    build_quadratic_axes_page,
    build_weights_page,
)
from fisher_cli.reporting.tables import (
    PAGE_LIMITS,
    TableLimits,
    build_full_tables,
)
from fisher_cli.stats import inference
from fisher_cli.stats.kernel import KernelDiscriminant

_WORKBOOK_LIMITS = TableLimits(
    feature_count=limits.MAX_COLUMNS, class_count=200, axis_count=199, covariance_feature_count=300
)
_MAX_TERMS = 12
_MAX_AXES = 5
_MAX_FEATURES = 10
_MAX_CLASS_PAIRS = 3
_MAX_STEPS = 25

_FAVOURED_CLASS_NOTE = (
    "A higher value, or that level, most favours the class shown, other features being equal."
)
_STRENGTH_NOTE = (
    "Strength is the size of the standardised coefficient (with several axes, the root mean square "
    "weighted by proportion of trace). Univariate R² is the proportion of the feature's variance "
    "that is between classes."
)
_SELECTION_NOTE = (
    t"These features were selected on the training rows. Rely only on those that are stable in "
    t"the resampling of {Command('evaluate')} or a report."
)
_MEANS_ONLY_NOTE = (
    "The axes, strengths and distances below ignore the differences between the class covariances, "
    "which this model also uses. A feature with a low strength may still determine the class."
)
_KERNEL_NOTE = (
    "A row is scored by its kernel similarity to each landmark, a training row stored in the "
    "model. The decision boundary is nonlinear, so there is no equation in the input's units."
)
_PERMUTATION_IMPORTANCE_NOTE = (
    "Permutation importance is the increase in held-out log loss when the column is shuffled. Near "
    "0, the model does not need the column, perhaps because others carry the same information."
)
_DISTANCE_NOTE = (
    "This is the Mahalanobis distance between the class means, in within-class standard deviations."
)
_OVERLAP_NOTE = (
    "For two normal classes with equal priors, the error rate is 16% at a distance of 2, and 2.3% "
    "at 4."
)
_HELD_OUT_NOTE = "The distances and probabilities are estimated from held-out rows."
_SMALL_SAMPLE_NOTE = (
    "With so few rows per feature, training estimates are optimistically biased, so the distances "
    "and probabilities come from rows that were held out."
)


def build_full_explanation_page(
    model: FittedModel, table_limits: TableLimits = PAGE_LIMITS
) -> Page:
    """Return the explanation with a longer rule, and the statistical tables."""
    page = build_explanation_page(model, table_limits.feature_count, table_limits.class_count - 1)
    return page + build_full_tables(model, table_limits)


def build_workbook_page(model: FittedModel) -> Page:
    """Return the full explanation, with a two-class rule as a table and with every feature."""
    return build_weights_page(model) + build_full_explanation_page(model, _WORKBOOK_LIMITS)


def build_explanation_page(
    model: FittedModel, max_terms: int = _MAX_TERMS, max_axes: int = _MAX_AXES
) -> Page:
    """Return the explanation, title first. The rule is truncated past `max_terms` or `max_axes`."""
    parts = _build_kind_parts(model, max_terms, max_axes)
    page: Page = [
        Heading(f"What separates the {len(model.classes):,} classes of {model.label}"),
        f"A {describe_model(model)}, fitted to {pluralize(model.classifier.counts.sum(), 'row')}.",
        *parts.rule,
    ]
    if cutoff := describe_cutoff(model):
        page.append(f"Predict {cutoff}.")
    page += parts.caveats
    page += _build_axes_section(model)
    page += parts.importance
    if model.diagnostics.selection:
        page.append(Note(_SELECTION_NOTE))
    page += build_components_page(model, max_terms)
    page += _build_stepwise_section(model)
    page += _build_class_distances_section(model)
    page += parts.distance_notes
    if candidates := build_candidates_page(model):
        page += [Heading("Model selection"), *candidates]
    return page


class _KindParts(Record):
    """The parts of the explanation that depend on the kind of model."""

    rule: Page
    importance: Page
    distance_notes: Page
    caveats: Page = field(default_factory=list)  # on all the sections after the rule


def _build_kind_parts(model: FittedModel, max_terms: int, max_axes: int) -> _KindParts:
    if model.kernel:
        return _build_kernel_parts(model, model.kernel, max_terms)
    if model.classifier.is_linear:
        return _build_linear_parts(model, max_terms, max_axes)
    return _build_quadratic_parts(model, max_terms, max_axes)


def _build_linear_parts(model: FittedModel, max_terms: int, max_axes: int) -> _KindParts:
    return _KindParts(
        rule=build_linear_rule_page(model, max_terms, max_axes),
        importance=[
            Heading("The features that matter most"),
            _build_strength_table(model),
            f"{_FAVOURED_CLASS_NOTE} {_STRENGTH_NOTE}",
        ],
        distance_notes=[f"{_DISTANCE_NOTE} {_OVERLAP_NOTE}", *_build_small_sample_note(model)],
    )


def _build_quadratic_parts(model: FittedModel, max_terms: int, max_axes: int) -> _KindParts:
    return _KindParts(
        rule=build_quadratic_axes_page(model, max_terms, max_axes),
        caveats=[Note(_MEANS_ONLY_NOTE)],
        importance=[
            Heading("The features that separate the class means"),
            _build_strength_table(model),
            _STRENGTH_NOTE,
        ],
        distance_notes=[_DISTANCE_NOTE, *_build_small_sample_note(model)],
    )


def _build_kernel_parts(
    model: FittedModel, kernel: KernelDiscriminant, max_columns: int
) -> _KindParts:
    return _KindParts(
        rule=[Heading("The rule"), _KERNEL_NOTE],
        importance=[
            Heading("The columns that matter most"),
            build_permutation_importance_table(model, kernel, max_columns),
            _PERMUTATION_IMPORTANCE_NOTE,
        ],
        distance_notes=[_DISTANCE_NOTE, _HELD_OUT_NOTE],
    )


def _build_axes_section(model: FittedModel) -> Page:
    proportions = inference.compute_explained_variance_ratio(model.classifier)
    correlations = inference.compute_canonical_correlations(model.classifier, model.diagnostics)
    r_squared = list(map(to_percent, correlations**2))
    qualifier = "held-out " if model.diagnostics.held_out else ""
    if len(proportions) == 1:
        return [
            Heading("How well it separates"),
            t"The class accounts for {r_squared[0]} of the {qualifier}variance along the axis "
            t"(canonical R²).",
        ]
    names = model.axis_names[:_MAX_AXES]
    rows = list(zip(names, map(to_percent, proportions), r_squared, strict=False))
    header = ["axis", "proportion of trace", f"{qualifier}canonical R²"]
    return [Heading("How well the axes separate"), TextTable(header, rows)]


def _build_strength_table(model: FittedModel) -> TextTable:
    effects = model.classifier.centroids @ model.classifier.axes
    lambdas = inference.compute_univariate_lambdas(model.classifier, model.diagnostics)
    names = model.encoder.feature_names
    rows: list[list[Cell]] = []
    for j, strength in list_ranked_strengths(model, _MAX_FEATURES):
        favoured_class = model.classes[effects[:, j].argmax()] if np.ptp(effects[:, j]) else ""
        rows.append([names[j], favoured_class, strength, to_percent(1 - lambdas[j])])
    header = ["feature", "favours", "strength", "univariate R²"]
    return TextTable(header, rows, text_column_count=2, name="Strongest features")


def _build_stepwise_section(model: FittedModel) -> Page:
    if not (steps := model.diagnostics.selection_steps):
        return []
    rows: list[list[Cell]] = [
        [
            to_count(number),
            model.encoder.feature_names[step.feature_index],
            Quantity(step.f_to_enter),
            Quantity(step.wilks_lambda),
        ]
        for number, step in enumerate(steps[:_MAX_STEPS], 1)
    ]
    title = "Stepwise selection"
    if len(steps) > _MAX_STEPS:
        title += f" (the first {_MAX_STEPS} of {len(steps)} steps)"
    header = ["step", "entered", "F to enter", "Wilks' lambda"]
    return [Heading(title), TextTable(header, rows, text_column_count=2, name="Stepwise selection")]


def _build_class_distances_section(model: FittedModel) -> Page:
    first, second = np.triu_indices(len(model.classes), 1)
    squared_distances = inference.compute_squared_distances(model.classifier, model.diagnostics)
    distances = np.sqrt(squared_distances[first, second])
    rows: list[list[Cell]] = [
        [model.classes[first[pair]], model.classes[second[pair]], Quantity(distances[pair])]
        for pair in np.argsort(distances, kind="stable")[:_MAX_CLASS_PAIRS]
    ]
    return [
        Heading("The closest classes" if len(rows) > 1 else "The distance between the classes"),
        TextTable(
            ["class", "and class", "distance"], rows, text_column_count=2, name="Closest classes"
        ),
    ]


def _build_small_sample_note(model: FittedModel) -> Page:
    if model.diagnostics.held_out:
        return [_SMALL_SAMPLE_NOTE]
    return [Note(OVERCONFIDENCE_NOTE)] if model.diagnostics.has_too_few_rows else []
