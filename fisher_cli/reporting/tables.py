"""The tables of `explain --full`, in the form that papers report them."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from fisher_cli.messages.quantities import Quantity, to_count, to_fixed, to_p_value, to_percent
from fisher_cli.messages.text import Command, Option
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, replace
from fisher_cli.reporting.model_statistics import compute_model_statistics
from fisher_cli.reporting.page import Cell, Heading, Note, Page, TextTable
from fisher_cli.reporting.rule import (
    MIN_DIGITS,
    build_precise_table,
    compute_axes_precision,
    compute_required_precision,
)
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Indices, Matrix

_JSON_COMMAND = Command("explain", (Option("format", "json"),))
_MAX_MEAN_DECIMALS = 6

# The title of each column, by its key in the statistics.
_CHI_SQUARE_TITLES = {"chi_square": "chi-square", "df": "df", "p": "p"}
_WILKS_TITLES = {"functions": "axes", "wilks_lambda": "Wilks' lambda", **_CHI_SQUARE_TITLES}
_BOX_M_F_TEST_TITLES = {"m": "M", "f": "F", "df1": "df1", "df2": "df2", "f_p": "p"}
_BOX_M_TITLES = {**_BOX_M_F_TEST_TITLES, **_CHI_SQUARE_TITLES, "p": "p of chi-square"}
_F_TITLES = {"f": "F", "df1": "df1", "df2": "df2", "p": "p"}
_F_TEST_TITLES = {"wilks_lambda": "Wilks' lambda", **_F_TITLES}
_MULTIVARIATE_TEST_NAMES = {
    "pillai": "Pillai's trace",
    "wilks": "Wilks' lambda (Rao's F)",
    "hotelling_lawley": "Hotelling-Lawley trace",
    "roy": "Roy's largest root",
}
_PAIRWISE_DEFINITION = (
    "Each test uses the pooled covariance. The p-values are not adjusted for multiple comparisons."
)
_TOLERANCE_DEFINITION = (
    "Tolerance is 1 − R² of a feature on all the others, within classes. VIF is its reciprocal."
)


class TableLimits(Record):
    """The largest tables that an output shows."""

    feature_count: int = 200
    class_count: int = 12
    axis_count: int = 10
    covariance_feature_count: int = 15


PAGE_LIMITS = TableLimits()


def build_full_tables(model: FittedModel, limits: TableLimits = PAGE_LIMITS) -> Page:
    """Return every table with its caveats, for the strongest features within `limits`."""
    return _TablesBuilder(model, limits).build_page()


class _TablesBuilder:
    """Formats the result of `compute_model_statistics`, within the limits on a table's size."""

    def __init__(self, model: FittedModel, limits: TableLimits) -> None:
        self._model = model
        self._limits = limits
        self._statistics = compute_model_statistics(model)
        self._feature_order = _rank_features(model)
        self._feature_indices = np.sort(self._feature_order[: limits.feature_count])
        self._feature_names = [model.encoder.feature_names[j] for j in self._feature_indices]
        self._axis_names = model.axis_names[: limits.axis_count]
        self._has_all_features = len(self._feature_order) <= limits.feature_count
        self._has_few_classes = len(model.classes) <= limits.class_count

    def build_page(self) -> Page:
        """Return all the sections, in order."""
        page = Page()
        limits = self._limits
        if not self._has_all_features or len(self._model.axis_names) > limits.axis_count:
            limit = f"the {limits.feature_count:,} strongest features and {limits.axis_count} axes"
            page.append(Note(t"These tables are limited to {limit}. {_JSON_COMMAND} has all."))
        return [
            *page,
            *self._build_group_section("Group means", "group_means"),
            *self._build_group_section("Group standard deviations", "group_sds"),
            *self._build_pooled_section("covariance", Quantity),
            *self._build_pooled_section("correlation", to_fixed),
            *self._build_tolerance_section(),
            *self._build_eigenvalues_section(),
            *self._build_multivariate_section(),
            *self._build_wilks_section(),
            *self._build_coefficient_sections(),
            *self._build_classification_functions_section(),
            *self._build_univariate_section(),
            *self._build_distances_section(),
            *self._build_pairwise_section(),
            *self._build_box_m_section(),
            *self._build_stepwise_section(),
        ]

    def _build_section(
        self, title: str, key: str, table: TextTable | None, *, name: str = "", definition: str = ""
    ) -> Page:
        """Return `table` and the note on `key`. It is None if it is invalid or too large.

        `name` is the table's short title, and `definition` a paragraph that explains its columns.
        """
        page: Page = [Heading(title)]
        if table is not None:
            page += [replace(table, name=name), *filter(None, [definition])]
        if table is None and key in self._statistics:
            limit = f"{self._limits.class_count} classes"
            if self._has_few_classes:
                limit = f"{self._limits.feature_count:,} features"
            page.append(Note(t"Left out, since there are over {limit}. {_JSON_COMMAND} has it."))
        elif note := self._statistics["notes"].get(key):
            page.append(Note(note))
        return page

    def _build_group_section(self, title: str, key: str) -> Page:
        table = None
        if self._has_few_classes and key in self._statistics:
            stds = self._model.diagnostics.within_std
            rows: list[list[Cell]] = [
                [name, *_to_measurements(self._statistics[key][:, j].tolist(), stds[j])]
                for j, name in zip(self._feature_indices, self._feature_names, strict=True)
            ]
            table = TextTable(["feature", *self._model.classes], rows)
        return self._build_section(title, key, table)

    def _build_pooled_section(self, noun: str, to_quantity: Callable[[float], Quantity]) -> Page:
        key = f"pooled_{noun}"
        title = name = f"Pooled within-class {noun}"
        table = None
        if key in self._statistics:
            indices = np.sort(self._feature_order[: self._limits.covariance_feature_count])
            names = [self._model.encoder.feature_names[j] for j in indices]
            values = self._statistics[key][np.ix_(indices, indices)]
            table = _build_matrix_table(["feature", *names], names, values, to_quantity)
            if len(indices) < len(self._feature_order):
                title += f" (the {len(indices)} strongest features)"
        return self._build_section(title, key, table, name=name)

    def _build_tolerance_section(self) -> Page:
        table = None
        if "tolerance" in self._statistics:
            tolerances = self._statistics["tolerance"][self._feature_indices].tolist()
            rows: list[list[Cell]] = [
                [name, to_fixed(tolerance), Quantity(1 / tolerance if tolerance else None)]
                for name, tolerance in zip(self._feature_names, tolerances, strict=True)
            ]
            table = TextTable(["feature", "tolerance", "VIF"], rows)
        return self._build_section(
            "Tolerance", "tolerance", table, definition=_TOLERANCE_DEFINITION
        )

    def _build_eigenvalues_section(self) -> Page:
        proportions = self._statistics["percent_of_variance"] / 100
        rows = zip(
            self._axis_names,
            map(to_fixed, self._statistics["eigenvalues"]),
            map(to_percent, proportions),
            map(to_percent, proportions.cumsum()),
            map(to_fixed, self._statistics["canonical_correlations"]),
            strict=False,
        )
        header = ["axis", "eigenvalue", "% of variance", "cumulative %", "canonical correlation"]
        return self._build_section("Eigenvalues", "eigenvalues", TextTable(header, list(rows)))

    def _build_multivariate_section(self) -> Page:
        key = "multivariate_tests"
        table = None
        if tests := self._statistics.get(key):
            records = (test | {"test": _MULTIVARIATE_TEST_NAMES[test["test"]]} for test in tests)
            table = _build_records_table(
                records, {"test": "test", "statistic": "value", **_F_TITLES}
            )
        definition = "Roy's F is an upper bound, so its p-value is a lower bound."
        return self._build_section(
            "Multivariate tests of equal group means",
            key,
            table,
            name="Multivariate tests",
            definition=definition if len(self._model.axis_names) > 1 else "",
        )

    def _build_wilks_section(self) -> Page:
        table = None
        if tests := self._statistics.get("wilks_tests"):
            table = _build_records_table(tests[: self._limits.axis_count], _WILKS_TITLES)
        return self._build_section("Wilks' lambda", "wilks_tests", table)

    def _build_coefficient_sections(self) -> Page:
        """Return the coefficients, and the centroids with the raw coefficients' precision."""
        statistics = self._statistics
        digits = MIN_DIGITS
        raw_table = None
        if "raw_coefficients" in statistics:
            if self._has_all_features:
                digits = compute_axes_precision(self._model, self._limits.axis_count)
            coefficients = statistics["raw_coefficients"][self._feature_indices]
            values = np.vstack([coefficients, statistics["raw_constants"]])
            row_names = [*self._feature_names, "(constant)"]
            header = ["feature", *self._axis_names]
            raw_table = build_precise_table(header, row_names, values, digits)
        centroids_table = build_precise_table(
            ["class", *self._axis_names], self._model.classes, statistics["centroids"], digits
        )
        return [
            *self._build_section("Raw coefficients", "raw_coefficients", raw_table),
            *self._build_axes_section("Standardised coefficients", "standardized_coefficients"),
            *self._build_axes_section(
                "Structure matrix",
                "structure_matrix",
                " (pooled within-class correlations with the axes)",
            ),
            *self._build_section("Centroids", "centroids", centroids_table),
        ]

    def _build_axes_section(self, name: str, key: str, title_suffix: str = "") -> Page:
        table = None
        if key in self._statistics:
            values = self._statistics[key][self._feature_indices]
            # With thousands of features, three decimals would round every coefficient away.
            to_quantity = to_fixed if abs(values).max() >= 0.1 else Quantity
            header = ["feature", *self._axis_names]
            table = _build_matrix_table(header, self._feature_names, values, to_quantity)
        return self._build_section(name + title_suffix, key, table, name=name)

    def _build_classification_functions_section(self) -> Page:
        key = "classification_functions"
        table = None
        if self._has_few_classes and self._has_all_features and key in self._statistics:
            table = _build_classification_functions_table(self._model, self._statistics[key])
        title = name = "Classification functions"
        if self._model.classifier.costs is None or self._model.classifier.rule:
            title += " (predict the class with the highest value)"
        return self._build_section(title, key, table, name=name)

    def _build_univariate_section(self) -> Page:
        tests = [self._statistics["univariate"][j] for j in self._feature_indices]
        table = _build_records_table(tests, {"feature": "feature", **_F_TEST_TITLES, "q": "q (BH)"})
        title = "Univariate tests of equal group means"
        return self._build_section(title, "univariate", table, name="Univariate tests")

    def _build_distances_section(self) -> Page:
        key = "squared_mahalanobis"
        classes = self._model.classes
        table = None
        if self._has_few_classes:
            table = _build_matrix_table(["class", *classes], classes, self._statistics[key])
        return self._build_section("Squared Mahalanobis distances", key, table)

    def _build_pairwise_section(self) -> Page:
        key = "pairwise_tests"
        table = None
        if self._has_few_classes and (tests := self._statistics.get(key)):
            records = (
                tests
                | {"first": first, "second": second, "f": tests["f"][i, j], "p": tests["p"][i, j]}
                for (i, first), (j, second) in combinations(enumerate(self._model.classes), 2)
            )
            titles = {"first": "class", "second": "and class", **_F_TITLES}
            table = _build_records_table(records, titles, text_column_count=2)
        return self._build_section("Pairwise F tests", key, table, definition=_PAIRWISE_DEFINITION)

    def _build_box_m_section(self) -> Page:
        table = None
        if test := self._statistics.get("box_m"):
            table = _build_records_table([test], _BOX_M_TITLES, text_column_count=0)
        title = "Box's M test of equal covariance matrices"
        return self._build_section(title, "box_m", table, name="Box's M")

    def _build_stepwise_section(self) -> Page:
        if not (steps := self._statistics["stepwise"]):
            return []
        table = _build_records_table(steps, {"entered": "entered", **_F_TEST_TITLES})
        return self._build_section("Stepwise tests", "stepwise", table)


def _rank_features(model: FittedModel) -> Indices:
    """Return the feature indices, strongest first. A kernel has no coefficients to rank them by."""
    if model.kernel:
        return np.argsort(inference.compute_univariate_lambdas(model.classifier, model.diagnostics))
    return inference.rank_features(model.classifier, model.diagnostics)[0]


def _to_measurements(values: Iterable[float], std: float) -> list[Quantity]:
    """Return `values` with the decimals that give their `std` two significant digits, or two."""
    decimal_count = max(1 - math.floor(math.log10(std)), 2) if std > 0 else None
    if decimal_count is None or decimal_count > _MAX_MEAN_DECIMALS:
        return [Quantity(value, "exact", MIN_DIGITS) for value in values]
    return [to_fixed(value, decimal_count) for value in values]


def _build_classification_functions_table(
    model: FittedModel, functions: dict[str, Any]
) -> TextTable:
    coefficients = functions["coefficients"]
    constants = functions["constants"]
    centroids = model.classifier.centroids
    distances = np.linalg.norm(centroids[:, None] - centroids, axis=2)
    min_distance = distances.min(where=distances > 0, initial=1)
    std = model.classifier.calibration.likelihood_scale * min_distance
    digits = compute_required_precision(model, coefficients, constants, std)
    row_names = [*model.encoder.feature_names, "(constant)"]
    values = np.vstack([coefficients.T, constants])
    return build_precise_table(["feature", *model.classes], row_names, values, digits)


def _build_matrix_table(
    header: Sequence[str],
    row_names: Sequence[str],
    values: Matrix,
    to_quantity: Callable[[float], Quantity] = Quantity,
) -> TextTable:
    """Return `values`, as far as they have a name in `row_names` and in `header[1:]`."""
    rows: list[list[Cell]] = [
        [name, *map(to_quantity, row[: len(header) - 1].tolist())]
        for name, row in zip(row_names, values, strict=False)
    ]
    return TextTable(header, rows)


def _build_records_table(
    records: Iterable[dict[str, Any]], titles_by_key: dict[str, str], text_column_count: int = 1
) -> TextTable:
    rows = [[_to_cell(key, record[key]) for key in titles_by_key] for record in records]
    return TextTable(list(titles_by_key.values()), rows, text_column_count)


def _to_cell(key: str, value: str | float | None) -> Cell:
    if isinstance(value, str):
        return value
    if key in ("p", "f_p", "q"):
        return to_p_value(value)
    return to_count(value) if key.startswith("df") and value is not None else Quantity(value)
