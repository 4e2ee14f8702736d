"""The verdict of `check`, as a page and as JSON."""

from collections.abc import Sequence
from typing import Any, Self

from fisher_cli.evaluation.drift_check import DriftCheck
from fisher_cli.messages.formatting import format_names, pluralize
from fisher_cli.messages.syntax import Syntax
from fisher_cli.messages.text import Text
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record
from fisher_cli.reporting.drift import (
    FeatureShift,
    build_class_distribution_page,
    build_drift_page,
    describe_absence_of_drift,
    describe_drift_toward_class,
    get_missing_rates,
    list_shifts,
)
from fisher_cli.reporting.page import Heading, Note, Page
from fisher_cli.stats.arrays import to_python_counts

# A model stores only the proportion of incomplete training rows, which bounds each column's rate.
_MAX_EXCESS_MISSING_RATE = 0.25
_MAX_MISSING_RATE = 0.75


class Verdict(Record):
    """The conclusions of a `check`.

    Attributes
    ----------
    failures : by a stable code, a sentence for each reason that the rows do not pass.
    notes : the other conclusions and caveats.
    """

    check: DriftCheck
    shifts: Sequence[FeatureShift]
    failures: dict[str, Text]
    notes: Sequence[Text]

    @classmethod
    def from_check(cls, check: DriftCheck, options: ReadOptions) -> Self:
        """Judge `check`. With `missing="skip"` in `options`, only some rows need be scorable."""
        model = check.model
        findings = check.findings
        skipped = check.skipped
        shifts = list_shifts(model, findings)
        failures: dict[str, Text] = {}
        notes: list[Text] = []
        for message in findings.get_messages():
            if message.code == "outlier-rows":
                notes.append(message.text)
            else:
                failures[message.code] = message.text
        if not failures and (text := describe_drift_toward_class(model, findings, check.counts)):
            failures["drift-toward-class"] = text

        if skipped.skipped_count:
            text = (
                f"{skipped.skipped_count:,} of {pluralize(skipped.read_count, 'row')} cannot be "
                f"scored: {skipped.describe_causes()}."
            )
            if skipped.with_missing_policy(options).exceeds_limit or not skipped.used_count:
                failures["too-many-skipped-rows"] = text
            else:
                notes.append(text)
        if skipped.imputed_row_count:
            notes.append(skipped.describe_imputed_rows())
        if options.imputes_missing_values and (names := _list_emptied_columns(check, shifts)):
            failures["missing-values"] = (
                f"Too many rows have a missing value or an unseen level in {format_names(names)}."
            )
        if not failures:
            row_count = skipped.drift_summary.row_count
            notes[:0] = describe_absence_of_drift(model, findings, row_count)
        return cls(check, shifts, failures, notes)

    def build_page(self) -> Page:
        """Return the conclusions, the features that shifted most, and the predicted classes."""
        check = self.check
        outcome = "failed" if self.failures else "passed"
        rows = pluralize(check.skipped.read_count, "row")
        page: Page = [
            Heading(f"Drift check of {rows}: {outcome}"),
            *map(Note, self.failures.values()),
            *self.notes,
        ]
        if check.counts.confusion.any():
            page += [Heading("Drift"), *build_drift_page(self.shifts, check.skipped.drift_summary)]
            page.append(Heading("Predicted classes"))
            page += build_class_distribution_page(check.model, check.counts)
        return page

    def to_json(self, syntax: Syntax) -> dict[str, Any]:
        """Return the documented JSON report, with the options in its notes written in `syntax`."""
        check = self.check
        predicted_counts = to_python_counts(check.counts.confusion.sum(axis=0))
        return {
            "passed": not self.failures,
            "failures": list(self.failures),
            "drifted": check.findings.columns,
            "rows": check.skipped.read_count,
            "unscored_rows": check.skipped.skipped_count,
            "predicted": dict(zip(check.model.classes, predicted_counts, strict=True)),
            "features": [_to_record(shift) for shift in self.shifts],
            "notes": [syntax.render(text) for text in [*self.failures.values(), *self.notes]],
        }


def _list_emptied_columns(check: DriftCheck, shifts: Sequence[FeatureShift]) -> list[str]:
    """Return the columns with no usable value in far more rows than any column had in training."""
    incomplete_proportion = check.model.imputed_row_count / check.model.classifier.counts.sum()
    limit = min(_MAX_EXCESS_MISSING_RATE + incomplete_proportion, _MAX_MISSING_RATE)
    return [
        name
        for name, rate in get_missing_rates(shifts).items()
        if rate > limit and name not in check.exempt_columns
    ]


def _to_record(shift: FeatureShift) -> dict[str, Any]:
    return {
        "feature": shift.feature,
        "column": shift.column,
        "drifted": shift.has_drifted,
        "shift": shift.standardized_shift if shift.is_comparable else None,
        "sd_ratio": shift.std_ratio if shift.is_comparable else None,
        "training_mean": shift.training_mean,
        "mean": shift.mean if shift.has_values else None,
        "missing_rate": round(shift.missing_rate, 9),
    }
