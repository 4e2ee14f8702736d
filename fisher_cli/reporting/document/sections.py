"""The sections of a report on a cross-validation, and of one on new rows."""

from collections.abc import Iterable, Sequence

from fisher_cli.data.exclusion_reasons import describe_exclusion_reason
from fisher_cli.evaluation.inspection import Inspection
from fisher_cli.evaluation.results import Evaluation
from fisher_cli.messages.formatting import (
    format_count,
    format_list,
    format_names,
    pluralize,
    quote_text,
)
from fisher_cli.messages.quantities import format_percent
from fisher_cli.messages.syntax import COMMAND_LINE
from fisher_cli.messages.text import Text
from fisher_cli.messages.warnings import Message
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options.preprocessing import format_steps
from fisher_cli.reporting.document import Document
from fisher_cli.reporting.document.assumptions import (
    build_assumptions_table,
    check_assumptions,
    describe_untested_assumptions,
)
from fisher_cli.reporting.document.figures import render_figures
from fisher_cli.reporting.document.flagged_rows import build_flagged_rows_page
from fisher_cli.reporting.document.methods import build_methods_paragraph
from fisher_cli.reporting.document.overview import (
    describe_new_rows,
    describe_performance,
    describe_top_columns,
    describe_weakest_class,
)
from fisher_cli.reporting.drift import (
    build_class_distribution_page,
    build_drift_page,
    get_missing_rates,
    list_shifts,
)
from fisher_cli.reporting.evaluation import (
    MAX_CONFUSION_MATRIX_CLASSES,
    build_confusion_table,
    build_evaluation_page,
    list_score_warnings,
)
from fisher_cli.reporting.explain import build_explanation_page
from fisher_cli.reporting.fit_summary import describe_model
from fisher_cli.reporting.page import Equation, Heading, Note, Page, TextTable
from fisher_cli.reporting.stability import describe_stable_features
from fisher_cli.reporting.tables import TableLimits, build_full_tables

_MAX_FEATURES = 60
_TABLE_LIMITS = TableLimits(feature_count=_MAX_FEATURES)
_MAX_LISTED_NAMES = 30


def build_document(
    evaluation: Evaluation,
    warnings: Sequence[Message],
    invocation: str,
    version: str,
    group_column: str | None,
    input_names: Sequence[str],
) -> Document:
    """Return the report on `evaluation`, which must have an `inspection`.

    Parameters
    ----------
    warnings : those that the evaluation emitted. Routine and repeated ones are omitted.
    invocation : the command line or call that reproduces the report with this `version`.
    group_column : the column that the option `group` names, if it was given.
    input_names : the names of the files that were read, for the title.
    """
    inspection = evaluation.inspection
    assert inspection is not None
    label = inspection.model.label
    warnings = _filter_warnings(warnings)
    source = f" in {format_list(input_names, 3)}" if input_names else ""
    if inspection.has_new_rows:
        title = f"New rows{source}, checked against the model of {label}"
        sections = _build_new_data_sections(evaluation, inspection, warnings)
    else:
        title = f"What separates the classes of {label}{source}"
        sections = _build_training_data_sections(evaluation, inspection, warnings, group_column)
        sections["Methods"] = [build_methods_paragraph(evaluation, version)]
    if evaluation.weights_column and evaluation.assessment:
        sentence = f"Rows are weighted by {quote_text(evaluation.weights_column)}."
        sections["The answer"].insert(1, sentence)
    sections["To reproduce it"] = [f"With fisher {version}:", Equation([invocation])]
    return Document(title, sections)


def _filter_warnings(warnings: Iterable[Message]) -> list[Message]:
    """Return each of `warnings` that is not routine, once."""
    # One code can have several texts, and t-strings compare by identity until they are rendered.
    distinct_warnings = {
        (warning.code, COMMAND_LINE.render(warning.text)): warning
        for warning in warnings
        if not warning.is_routine
    }
    return list(distinct_warnings.values())


def _build_training_data_sections(
    evaluation: Evaluation,
    inspection: Inspection,
    warnings: Sequence[Message],
    group_column: str | None,
) -> dict[str, Page]:
    model = inspection.model
    assessment = evaluation.assessment
    assert assessment is not None
    checks = check_assumptions(inspection, assessment.scores)
    overview = describe_performance(assessment, "held-out row")
    caveats = list_score_warnings(assessment)
    if not checks[0].consequence:
        caveats += describe_weakest_class(assessment)
    caveats += [check.consequence for check in checks if check.consequence]
    caveats += [warning.text for warning in warnings]
    if assessment.stability:
        overview.append(describe_stable_features(assessment.stability))
    elif assessment.beats_baseline:
        overview.append(describe_top_columns(model, is_collinear=bool(checks[-1].consequence)))
    if not assessment.beats_baseline:
        caveats.append("The model does not beat the baseline, so its coefficients may be noise.")
    if not caveats:
        caveats += describe_untested_assumptions(checks)
    overview += _build_caveats_section(caveats) or ["No diagnostic check found a problem."]
    return {
        "The answer": overview,
        "The data as read": [
            _build_input_table(evaluation.skipped, inspection),
            *_build_excluded_columns_section(evaluation, inspection, group_column),
        ],
        "Plots": render_figures(evaluation, inspection),
        "The model": build_explanation_page(model, _MAX_FEATURES, _TABLE_LIMITS.class_count - 1)[
            1:
        ],
        "Validation": [
            *build_evaluation_page(assessment, _MAX_FEATURES),
            *_build_training_confusion_section(inspection),
        ],
        "Assumptions": [build_assumptions_table(checks)],
        "Tables": build_full_tables(model, _TABLE_LIMITS),
        "Rows to look at": build_flagged_rows_page(inspection, has_labels=True),
    }


def _build_new_data_sections(
    evaluation: Evaluation, inspection: Inspection, warnings: Sequence[Message]
) -> dict[str, Page]:
    model = inspection.model
    assessment = evaluation.assessment
    assert evaluation.drift is not None
    shifts = list_shifts(model, evaluation.drift)
    input_rows = [
        ["Model", describe_model(model)],
        ["Fitted to", pluralize(model.classifier.counts.sum(), "row")],
        ["Rows read", f"{evaluation.skipped.read_count:,}"],
    ]
    sections: dict[str, Page] = {
        "The answer": [
            *describe_new_rows(evaluation, get_missing_rates(shifts)),
            *_build_caveats_section(_list_new_data_caveats(evaluation, warnings)),
        ],
        "The data as read": [TextTable([], input_rows, text_column_count=2)],
    }
    if not inspection.counts.confusion.any():  # no row could be scored
        return sections
    sections["Drift"] = build_drift_page(shifts, evaluation.skipped.drift_summary)
    sections["Predicted classes"] = build_class_distribution_page(model, inspection.counts)
    sections["Plots"] = render_figures(evaluation, inspection)
    if assessment:
        sections["Validation"] = build_evaluation_page(assessment)
    sections["Rows to look at"] = build_flagged_rows_page(inspection, has_labels=bool(assessment))
    return sections


def _list_new_data_caveats(evaluation: Evaluation, warnings: Sequence[Message]) -> list[Text]:
    findings = evaluation.drift
    skipped = evaluation.skipped
    assert findings is not None
    # The drift findings are in `warnings` only if the rows have labels. They are replaced here,
    # without the warning of drifted columns, since the overview starts with those.
    drift_codes = {message.code for message in findings.get_messages()}
    messages = [warning for warning in warnings if warning.code not in drift_codes]
    messages += [findings.fatal_reason] if findings.fatal_reason else findings.warnings
    caveats = [message.text for message in messages]
    unscored_count = skipped.read_count - skipped.drift_summary.scored_count
    if evaluation.assessment:
        caveats += list_score_warnings(evaluation.assessment)
        caveats += describe_weakest_class(evaluation.assessment)
    elif unscored_count > 0:
        rows = pluralize(unscored_count, "row")
        caveats.append(f"{rows} cannot be scored: {skipped.describe_causes()}.")
    return caveats


def _build_caveats_section(caveats: Sequence[Text]) -> Page:
    return [Heading("Before you rely on it"), *map(Note, caveats)] if caveats else []


def _build_input_table(skipped: SkippedRows, inspection: Inspection) -> TextTable:
    model = inspection.model
    encoder = model.encoder
    rows = [("Rows", f"{skipped.read_count:,} read, {inspection.scored_count:,} used")]
    if (zero_weight_count := skipped.used_count - inspection.scored_count) > 0:
        rows.append(("Of weight 0", f"{zero_weight_count:,}"))
    if skipped.skipped_count:
        rows.append(("Skipped", f"{skipped.skipped_count:,}: {skipped.describe_causes()}"))
    if skipped.imputed_row_count:
        rows.append(("With imputed values", f"{skipped.imputed_row_count:,}"))
    classes = [
        f"{name} ({format_count(count)})"
        for name, count in zip(model.classes, model.classifier.counts, strict=True)
    ]
    text_names = [column.name for column in encoder.text_columns]
    descriptions = {
        "Label": model.label,
        "Classes": format_list(classes, _MAX_LISTED_NAMES),
        "Numeric columns": format_names(encoder.numeric_names, _MAX_LISTED_NAMES),
        "Categorical columns": format_names(text_names, _MAX_LISTED_NAMES),
        "Preprocessing": format_steps(encoder.preprocessing),
    }
    rows += [(title, text) for title, text in descriptions.items() if text]
    return TextTable([], rows, text_column_count=2)


def _build_excluded_columns_section(
    evaluation: Evaluation, inspection: Inspection, group_column: str | None
) -> Page:
    roles = {evaluation.weights_column: "the rows' weights", group_column: "groups the rows"}
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in evaluation.excluded_columns.items():
        description = roles.get(name) or describe_exclusion_reason(reason)
        names_by_reason.setdefault(description, []).append(name)
    selected_names = set(inspection.model.encoder.column_names)
    input_names = inspection.input_encoder.column_names
    if unselected_names := [name for name in input_names if name not in selected_names]:
        names_by_reason["not chosen by feature selection"] = unselected_names
    if not names_by_reason:
        return []
    rows = [
        [format_names(names, _MAX_LISTED_NAMES), reason]
        for reason, names in names_by_reason.items()
    ]
    return [
        Heading("Excluded columns"),
        TextTable(["columns", "reason"], rows, text_column_count=2),
    ]


def _build_training_confusion_section(inspection: Inspection) -> Page:
    model = inspection.model
    confusion = inspection.counts.confusion[:-1]  # without the row for no label
    confusion = confusion * model.classifier.counts.sum() / confusion.sum()
    accuracy = format_percent(float(confusion.trace() / confusion.sum()))
    page: Page = [Heading("Classification of the training rows")]
    if len(model.classes) <= MAX_CONFUSION_MATRIX_CLASSES:
        page.append(build_confusion_table(model.classes, confusion))
    page.append(
        f"The training accuracy is {accuracy}. It is optimistically biased, since the model was "
        "fitted to these rows."
    )
    return page
