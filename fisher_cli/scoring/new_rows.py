"""Reading new rows as a model's training rows were read, and scoring one block of them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.append import NewColumns
from fisher_cli.io.header import Header
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.table import Cells
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Option
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.predictor import Predictor
from fisher_cli.model.reasons import format_reasons
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.model.sparse_rows import MAX_SPARSE_ROWS, SparseRows
from fisher_cli.options import ReadOptions, Source
from fisher_cli.records import replace
from fisher_cli.schema.absent_columns import resolve_absent_names
from fisher_cli.schema.drift_monitor import DriftMonitor
from fisher_cli.schema.plan import BlockRows, read_text
from fisher_cli.scoring.scorers import Scorer
from fisher_cli.stats.arrays import Indices, Mask


def create_model_inputs(
    model: FittedModel, sources: Sequence[Source], options: ReadOptions, eager: bool = False
) -> Inputs:
    """Return inputs that are read as the training rows of `model` were.

    With `eager`, rows from a pipe are passed on as they arrive.
    """
    names = model.encoder.column_names
    are_positions = all(map(str.isdecimal, names)) and names[0] in ("1", "2")
    are_numbers = all(map(NumberFormat().is_plain_number, names))
    if options.header is None and are_numbers and not are_positions:
        # Names such as wavelengths make a header that looks like a row.
        options = replace(options, header=True)
    absent_names = resolve_absent_names(model.encoder, options.absent)
    check_usage(
        not (absent_names and model.encoder.row_steps),
        "conflicting-options",
        t"{Option('absent')} cannot impute a column of this model, since "
        t"{model.encoder.row_steps_option} combines the columns of each row.",
    )
    levels = {column.name: column.levels for column in model.encoder.columns}
    options = replace(
        options,
        na=(*options.na, *model.na),
        ignore_case=options.ignore_case or model.saved_options.ignore_case,
        saved=model.saved_options,
        absent=absent_names,
        is_for_model=True,
        known_levels=levels | {model.label: model.classes},
    )

    def has_model_columns(header: Header) -> bool:
        return all(header.find_matches(name) or name in absent_names for name in names)

    return Inputs(sources, options, model.label, has_model_columns if eager else None)


def read_labels(model: FittedModel, cells: Cells, options: ReadOptions) -> Categorical:
    """Return the labels as `model` spells them, or missing values if `cells` have none."""
    if not cells.header.find_matches(model.label):
        return Categorical(np.full(len(cells), -1), ())
    labels = read_text(cells, cells.header.find_column(model.label), model.classes)
    return labels.normalize_levels(model.classes, options.ignore_case)


def without_percent_styles(options: ReadOptions) -> ReadOptions:
    """Return `options` that read fractions in place of percentages, so that they show as drift."""
    styles = {
        name: style.removesuffix("%").strip() for name, style in options.saved.number_styles.items()
    }
    return replace(options, saved=replace(options.saved, number_styles=styles))


def score_block(
    scorer: Scorer, monitor: DriftMonitor, rows: BlockRows, cells: Cells, options: ReadOptions
) -> tuple[NewColumns, SkippedRows]:
    """Return the new columns of the `rows` that can be scored, and the count of the others."""
    is_scorable, skipped = mask_unseen_levels(scorer.model.encoder, rows, cells, options)
    predictor = scorer.model.create_predictor(imputes=options.imputes_missing_values)
    with np.errstate(over="ignore", invalid="ignore"):
        new_columns = _compute_new_columns(scorer, predictor, rows.batch, is_scorable)
    new_columns = _drop_overflowed_rows(new_columns)
    if scorer.counts_features:
        is_observed = scorer.model.encoder.find_observed_values(rows.batch)
        counts = is_observed.sum(axis=1)
        new_columns = replace(new_columns, counts=counts[new_columns.has_values])
        is_sparse = new_columns.has_values & (counts < is_observed.shape[1])
        skipped = replace(
            skipped,
            sparse_rows=_find_sparse_rows(is_observed, np.where(is_sparse, counts, 0), cells),
        )
    scored_count = len(new_columns.numbers)
    skipped = replace(
        skipped,
        skipped_count=skipped.read_count - scored_count,
        overflow_count=int(is_scorable.sum()) - scored_count,
        drift_summary=monitor.summarize_block(rows, is_scorable, cells),
    )
    return new_columns, skipped


def _find_sparse_rows(is_observed: Mask, counts: Indices, cells: Cells) -> SparseRows:
    """Return the first row of each pattern of `is_observed` with the lowest positive `counts`."""
    candidates = np.flatnonzero(counts)
    rows_by_pattern: dict[tuple[int, ...], int] = {}
    while len(candidates) and len(rows_by_pattern) < MAX_SPARSE_ROWS:
        row = int(candidates[counts[candidates].argmin()])
        rows_by_pattern[tuple(np.flatnonzero(is_observed[row]).tolist())] = row
        is_repeat = counts[candidates] == counts[row]
        is_repeat[is_repeat] = (is_observed[candidates[is_repeat]] == is_observed[row]).all(axis=1)
        candidates = candidates[~is_repeat]
    if not rows_by_pattern:
        return SparseRows()
    locations = cells.get_locations(np.array(list(rows_by_pattern.values())))
    return SparseRows(dict(zip(rows_by_pattern, locations, strict=True)))


def mask_unseen_levels(
    encoder: FeatureEncoder, rows: BlockRows, cells: Cells, options: ReadOptions
) -> tuple[Mask, SkippedRows]:
    """Return the mask of scorable `rows`, and their counts with the unseen levels added.

    A level that `encoder` lacks is treated as a missing value.
    """
    batch = rows.batch
    unseen_masks = encoder.find_unseen_levels(batch)
    unseen_counts = Counter[str]()
    first_unseen = None
    for column, is_unseen in zip(encoder.text_columns, unseen_masks, strict=True):
        if not (is_unseen.any() and cells.header.find_matches(column.name)):  # or it is absent
            continue
        row = int(is_unseen.argmax())
        column_index = cells.header.find_column(column.name)
        if options.rejects_missing_values:
            option = Option("missing", "error")
            problem = t"is a level that the model has not seen, which {option} forbids."
            cells.raise_cell_error(row, column_index, "unseen-level", problem)
        unseen_counts[column.name] = int(is_unseen.sum())
        if first_unseen is None:
            location = cells.get_locations(np.array([row]))[0]
            first_unseen = location, column.name, cells.get_row(row)[column_index]
    if first_unseen is None:
        return rows.is_complete, rows.skipped

    text_masks = [
        is_unseen | (categorical.codes < 0)
        for is_unseen, categorical in zip(unseen_masks, batch.categoricals, strict=True)
    ]
    is_missing = np.column_stack([np.isnan(batch.numbers), *text_masks])
    has_all_features = ~is_missing.any(axis=1)
    has_any_feature = rows.is_complete & ~is_missing.all(axis=1)
    partial_count = int((has_any_feature & ~has_all_features).sum())
    skipped = replace(rows.skipped, first_unseen=first_unseen)
    if options.imputes_missing_values:
        imputed_counts = skipped.imputed_by_column + unseen_counts
        skipped = replace(
            skipped, imputed_row_count=partial_count, imputed_by_column=imputed_counts
        )
        return has_any_feature, skipped
    imputable_count = skipped.imputable_count + (0 if encoder.row_steps else partial_count)
    skipped = replace(skipped, unseen_by_column=unseen_counts, imputable_count=imputable_count)
    return rows.is_complete & has_all_features, skipped


def _compute_new_columns(
    scorer: Scorer, predictor: Predictor, batch: Batch, is_scorable: Mask
) -> NewColumns:
    model = scorer.model
    class_parts = []
    number_parts = []
    reasons_by_rank = [list[str]() for _ in range(scorer.reason_count)]
    for chunk in predictor.iter_chunks(batch.filter_rows(is_scorable)):
        x = predictor.encode(chunk)
        classes, numbers = scorer.score_features(predictor, x)
        number_parts.append(numbers)
        if classes is None:
            continue
        class_parts.append(classes)
        if scorer.reason_count:
            new_reasons = format_reasons(model, chunk, x, classes, scorer.reason_count)
            for reasons, new in zip(reasons_by_rank, new_reasons, strict=True):
                reasons.extend(new)
    predicted = Categorical(np.concatenate(class_parts), model.classes) if class_parts else None
    texts = [Categorical(np.arange(len(reasons)), tuple(reasons)) for reasons in reasons_by_rank]
    return NewColumns(is_scorable, predicted, np.concatenate(number_parts), texts)


def _drop_overflowed_rows(columns: NewColumns) -> NewColumns:
    """Drop the rows that lie so far from every class that their values are not finite."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(columns.numbers.sum()):
            return columns
    finite_rows = np.flatnonzero(np.isfinite(columns.numbers).all(axis=1))
    has_values = np.zeros_like(columns.has_values)
    has_values[np.flatnonzero(columns.has_values)[finite_rows]] = True
    return NewColumns(
        has_values,
        columns.predicted and columns.predicted.take(finite_rows),
        columns.numbers[finite_rows],
        [text.take(finite_rows) for text in columns.texts],
    )
