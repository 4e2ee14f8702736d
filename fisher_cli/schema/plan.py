"""The plan of which columns a job reads, and the reader that converts them to a batch."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.data.group_patterns import get_prefix_key
from fisher_cli.data.locations import describe_cell
from fisher_cli.io.header import Header
from fisher_cli.io.identifier_names import is_sampling_unit_name
from fisher_cli.io.table import Block, Cells, Table
from fisher_cli.messages.errors import DataError, check_usage
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.names import match_by_numeric_value
from fisher_cli.options import ReadOptions, WeightType
from fisher_cli.records import Record, replace
from fisher_cli.schema.identifier_hashes import (
    read_group_hashes,
    read_hashes,
    read_identifier_hashes,
    read_prefix_hashes,
)
from fisher_cli.schema.number_validation import find_number_format_issues, find_unit_symbol_issues
from fisher_cli.schema.numbers import (
    LocatedText,
    NumberFormatSummary,
    get_row_location,
    read_numbers,
)
from fisher_cli.schema.text_summary import TextSummary
from fisher_cli.schema.text_validation import AMBIGUOUS_NA_LABELS, find_ambiguous_label_issues
from fisher_cli.schema.validation import (
    ValidationIssue,
    adjust_sentinel_options,
    raise_validation_errors,
)
from fisher_cli.stats.arrays import Hashes, Indices, Mask, Matrix, Vector
lazy from fisher_cli.io.cell_filter import CellFilter, create_cell_filter
lazy from fisher_cli.io.class_selection import TotalRow
lazy from fisher_cli.schema.absent_columns import AbsentColumns, find_absent_columns
lazy from fisher_cli.schema.declarations import check_declarations
lazy from fisher_cli.schema.preprocessing_validation import (
    check_row_step_domains,
    validate_row_steps,
)

# With `--missing error`: the first missing value in each column.
type FirstMissingValues = Mapping[str, LocatedText]
_MAX_HEADER_CHECKS = 100  # rows of one column that are compared with the header


class ColumnPlan(Record):
    """The columns that a job reads, by name, and the role of each.

    Attributes
    ----------
    encoder : the features.
    group : the column of `--group`. A row in which it is missing is skipped.
    identifiers : the columns to hash, in case they group the rows.
    auxiliary_columns : other text columns to parse, to confirm an inferred role or for a plot.
    classes : the classes of a saved model.
    group_pattern : the regular expression that extracts the group from a value of `group`.
    prefix_identifiers : those of `identifiers` whose prefixes are hashed too.
    filter_label : the column that `--classes` filters on, if `label` is not read.
    total_rows : the rows of sums or means to remove.
    """

    encoder: FeatureEncoder
    options: ReadOptions
    label: str | None = None
    weights: str | None = None
    group: str | None = None
    identifiers: tuple[str, ...] = ()
    auxiliary_columns: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    weight_type: WeightType = None
    group_pattern: str | None = None
    prefix_identifiers: tuple[str, ...] = ()
    filter_label: str | None = None
    total_rows: tuple[TotalRow, ...] = ()

    def __post_init__(self) -> None:
        check_usage(
            self.weight_type is None or self.weights,
            "missing-option",
            t"{Option('weight_type')} needs {Option('weights')}.",
        )
        if self.encoder.row_steps:
            validate_row_steps(self.encoder, self.options)

    @cached_property
    def numeric_names(self) -> list[str]:
        """The columns that are read as numbers. The weights come last, if there are any."""
        return [*self.encoder.numeric_names, *([] if self.weights is None else [self.weights])]

    @cached_property
    def sampling_unit_indices(self) -> list[int]:
        """The indices of the numeric features that have the name of a sampling unit."""
        names = self.encoder.numeric_names
        return [j for j, name in enumerate(names) if is_sampling_unit_name(name)]

    def create_reader(self, header: Header) -> BlockReader:
        """Resolve the columns in `header`. Only identifiers and auxiliary columns may be absent.

        So may the features that `options.absent` names.
        """
        if self.options.is_for_model and (
            absent := find_absent_columns(self.encoder, header, self.options)
        ):
            reader = replace(self, encoder=absent.present_encoder).create_reader(header)
            return replace(reader, absent_columns=absent)

        def find_present_columns(names: Iterable[str]) -> dict[str, int]:
            return {name: matches[0] for name in names if (matches := header.find_matches(name))}

        numeric_indices = list(map(header.find_column, self.numeric_names))
        text_indices = tuple(header.find_column(text.name) for text in self.encoder.text_columns)
        if len({*numeric_indices, *text_indices}) < len(numeric_indices) + len(text_indices):
            raise DataError(
                "ambiguous-column",
                f"{header.source} has one column for two whose names differ only in case.",
            )
        label_index = None if self.label is None else header.find_column(self.label)
        group_index = None if self.group is None else header.find_column(self.group)
        if header.schema:
            other_indices = [*text_indices, label_index, group_index]
            check_declarations(header, numeric_indices, other_indices, self.options)
        cell_filter = None
        if self.options.has_cell_filter or self.total_rows:
            label_name = self.label or self.filter_label
            cell_filter = create_cell_filter(header, self.options, label_name, self.total_rows)
        return BlockReader(
            plan=self,
            numeric_indices=np.array(numeric_indices, np.intp),
            text_indices=text_indices,
            label_index=label_index,
            group_index=group_index,
            identifier_indices=find_present_columns(self.identifiers),
            auxiliary_indices=find_present_columns(self.auxiliary_columns),
            cell_filter=cell_filter,
        )

    def iter_readers(self, tables: Iterable[Table]) -> Iterator[tuple[Table, BlockReader]]:
        """Yield each of `tables` with its reader. All must have the same columns, in any order."""
        first_header = None
        reader = None
        reader_names = None
        for table in tables:
            header = table.header
            if reader is None or header.names != reader_names or header.schema:
                first_header = first_header or header
                if header is not first_header:
                    header.check_same_columns(first_header)
                    self._check_weight_declaration(header, first_header)
                reader = self.create_reader(header)
                reader_names = header.names
            yield table, reader

    def iter_tasks(self, tables: Iterable[Table], extra_columns: int = 0) -> Iterator[BlockTask]:
        """Yield a task for each block of `tables`, sized for `extra_columns` output columns."""
        for table, reader in self.iter_readers(tables):
            for block in table.iter_blocks(extra_columns):
                yield reader.create_task(block)

    def _check_weight_declaration(self, header: Header, first_header: Header) -> None:
        """Raise an error if `header` declares a weight that `first_header` made a feature."""
        for name in (header.names[j] for j in header.list_columns("weight")):
            is_resolved = name in self.options.known_levels or first_header.list_columns("weight")
            trusted_indices = header.select_columns(self.options.trusted_columns, lenient=True)
            is_trusted = header.find_column(name) in trusted_indices
            if name in self.encoder.numeric_names and not (is_resolved or is_trusted):
                issue = ValidationIssue(
                    code="inconsistent-weights",
                    column=name,
                    subject=f"{header.source} declares {quote_text(name)} as the rows' weight,",
                    problem=(
                        t"and {first_header.source} does not. If it is a feature, name it in "
                        t"{Option('trust')}."
                    ),
                    options=(Option("weights", name),),
                )
                raise_validation_errors([issue])


class BlockTask(Record):
    """One block, with everything that a worker needs to read it."""

    block: Block
    reader: BlockReader

    @property
    def size(self) -> int:
        """The size of `block`."""
        return self.block.size

    def read_rows(self) -> BlockRows:
        """Return the rows without validation, for a pass after the one that validated them."""
        return self.reader.read_block(self.block).rows

    def read_validated_rows(self) -> tuple[BlockRows, Cells]:
        """Return the rows and cells, or raise this block's issues: for a job with fixed columns."""
        parsed = self.reader.read_block(self.block)
        raise_validation_errors(list(self.reader.find_issues(parsed)))
        return parsed.rows, parsed.cells


class BlockRows(Record):
    """All the rows of a block, including those with missing values."""

    batch: Batch
    is_complete: Mask  # rows with every value or, with `--missing fill`, with any feature
    skipped: SkippedRows
    blank_rows: Sequence[int] = ()  # the indices of rows with only empty fields

    @property
    def is_usable(self) -> Mask:
        """The rows to fit: complete, and with a positive weight."""
        weights = self.batch.weights
        return self.is_complete if weights is None else self.is_complete & (weights > 0)


class ParsedBlock(Record):
    """The rows of a block, with the intermediate results that validation needs."""

    rows: BlockRows
    cells: Cells
    numbers: Matrix  # including the weights
    number_formats: NumberFormatSummary
    first_missing_values: FirstMissingValues


class BlockReader(Record):
    """A plan, with the indices of its columns in the header of one table."""

    plan: ColumnPlan
    numeric_indices: Indices
    text_indices: tuple[int, ...]
    label_index: int | None
    group_index: int | None
    identifier_indices: Mapping[str, int]
    auxiliary_indices: Mapping[str, int]
    cell_filter: CellFilter | None
    absent_columns: AbsentColumns | None = None  # to add to each batch; `plan` lacks them

    def create_task(self, block: Block) -> BlockTask:
        """Return the task that reads `block`, through `cell_filter` if there is one."""
        return BlockTask(self.cell_filter.wrap_block(block) if self.cell_filter else block, self)

    def read_block(
        self, block: Block, ignored_columns: Collection[str] = (), with_identifiers: bool = True
    ) -> ParsedBlock:
        """Parse `block`, except for the auxiliary columns in `ignored_columns`."""
        indices = [*self.text_indices, self.label_index, self.group_index]
        indices += (j for name, j in self.auxiliary_indices.items() if name not in ignored_columns)
        if with_identifiers:
            indices += self.identifier_indices.values()
        text_indices = {j for j in indices if j is not None}
        cells = block.parse_cells(set(self.numeric_indices.tolist()), text_indices)
        return self.read_cells(cells, with_identifiers)

    def read_cells(self, cells: Cells, with_identifiers: bool = True) -> ParsedBlock:
        """Convert parsed `cells` to typed rows. `with_identifiers` hashes `plan.identifiers`."""
        plan = self.plan
        ignore_case = plan.options.ignore_case
        numbers, number_formats = read_numbers(cells, self.numeric_indices)
        texts = self._read_texts(cells)
        hashes = self._read_identifiers(cells) if with_identifiers else {}
        missing_masks = {
            j: text.codes < 0 for j, text in texts.items() if sum(text.counts.values()) < len(cells)
        }
        if plan.group is not None and self.group_index is not None:
            sentinels = ["", *cells.number_format.na]
            hashes[plan.group] = read_hashes(cells, self.group_index, sentinels, ignore_case)
            missing_masks[self.group_index] = hashes[plan.group] == 0
            if plan.group_pattern is not None:
                hashes[plan.group] = read_group_hashes(
                    cells,
                    self.group_index,
                    plan.group_pattern,
                    is_missing=missing_masks[self.group_index],
                    ignore_case=ignore_case,
                )

        labels = None if self.label_index is None else texts[self.label_index]
        categoricals = tuple(texts[j] for j in self.text_indices)
        batch = Batch(numbers, categoricals, labels, identifiers=hashes)
        batch = plan.encoder.normalize_levels(batch, plan.classes, ignore_case)
        if plan.weights is not None:
            weights = numbers[:, -1]
            self._check_weights(cells, weights)
            batch = replace(
                batch, numbers=numbers[:, :-1], weights=weights, weight_type=plan.weight_type
            )
        self._check_transform_domains(cells, numbers)
        if plan.encoder.row_steps:
            check_row_step_domains(plan.encoder, batch, cells, self.numeric_indices)
        rows, first_missing_values = self._mark_incomplete_rows(
            cells, batch, numbers, missing_masks
        )
        if cells.excluded_rows.unknown_names is not None:
            rows = replace(rows, skipped=replace(rows.skipped, excluded=cells.excluded_rows))
        if absent := self.absent_columns:
            skipped = absent.count_imputed_rows(rows.skipped)
            rows = replace(rows, batch=absent.insert_into(rows.batch), skipped=skipped)
        return ParsedBlock(
            rows=rows,
            cells=cells,
            numbers=numbers,
            number_formats=number_formats,
            first_missing_values=first_missing_values,
        )

    def find_issues(self, parsed: ParsedBlock) -> Iterator[ValidationIssue]:
        """Yield the issues that can be detected from the single block `parsed`."""
        options = self.plan.options
        header = parsed.cells.header
        invalid_columns = set()
        for issue in self._find_number_format_issues(parsed):
            invalid_columns.add(issue.column)
            yield issue
        trusted_indices = header.select_columns(options.trust, lenient=True)
        for issue in find_unit_symbol_issues(
            parsed.number_formats,
            self.plan.numeric_names,
            saved_styles=options.saved.number_styles,
            cells=parsed.cells,
            x=parsed.numbers,
        ):
            is_reported = issue.column in invalid_columns
            if not is_reported and header.find_column(issue.column) not in trusted_indices:
                yield issue
        yield from self._find_label_issues(parsed)
        missing_values = parsed.first_missing_values
        yield from find_missing_value_issues(missing_values, set(missing_values) - invalid_columns)

    def _find_number_format_issues(self, parsed: ParsedBlock) -> Iterator[ValidationIssue]:
        formats = parsed.number_formats
        if not (formats.irregular_columns or formats.ambiguous_examples):
            return
        options = self.plan.options
        batch = parsed.rows.batch
        for issue in find_number_format_issues(
            formats,
            self.plan.numeric_names,
            value_counts=np.isfinite(parsed.numbers).sum(axis=0),
            saved_styles=options.saved.number_styles,
        ):
            # This is only one block, so some levels may be known only from the model.
            texts = (*batch.categoricals, *([batch.labels] if batch.labels else []))
            level_lists = [*options.known_levels.values(), *(text.levels for text in texts)]
            skipped_proportion = parsed.rows.skipped.skipped_count / len(parsed.cells)
            yield adjust_sentinel_options(
                issue,
                levels={level for levels in level_lists for level in levels or ()},
                ranges=parsed.cells.get_column_ranges(parsed.numbers).bounds,
                needs_skip=options.exceeds_missing_limit(skipped_proportion),
            )

    def _find_label_issues(self, parsed: ParsedBlock) -> Iterator[ValidationIssue]:
        plan = self.plan
        cells = parsed.cells
        labels = parsed.rows.batch.labels
        if not (labels and plan.label):
            return
        if AMBIGUOUS_NA_LABELS.isdisjoint(set(labels.levels).difference(plan.classes)):
            return
        trusted_indices = cells.header.select_columns(plan.options.trusted_columns, lenient=True)
        if self.label_index in trusted_indices:
            return
        locations = TextSummary.from_categorical(labels, cells).locations
        levels = {level for column in plan.encoder.text_columns for level in column.levels or ()}
        for issue in find_ambiguous_label_issues(plan.label, locations, cells.number_format.na):
            yield adjust_sentinel_options(
                issue, levels, np.empty((2, 0)), needs_skip=plan.options.rejects_missing_values
            )

    def _read_texts(self, cells: Cells) -> dict[int, Categorical]:
        """Return the text features and the label, by index."""
        plan = self.plan
        columns = zip(self.text_indices, plan.encoder.text_columns, strict=True)
        texts = {j: read_text(cells, j, column.levels or ()) for j, column in columns}
        if self.label_index is not None:
            texts[self.label_index] = read_text(cells, self.label_index, plan.classes)
        if "NA" in plan.options.na:  # it may have been inferred after the table was opened
            texts |= {j: texts[j].without_levels({"NA"}) for j in self.text_indices}
        return texts

    def _read_identifiers(self, cells: Cells) -> dict[str, Hashes]:
        ignore_case = self.plan.options.ignore_case
        indices = self.identifier_indices
        hashes = {
            name: read_identifier_hashes(cells, j, ignore_case) for name, j in indices.items()
        }
        for name in indices.keys() & self.plan.prefix_identifiers:
            is_missing = hashes[name] == 0
            prefix_hashes = read_prefix_hashes(cells, indices[name], is_missing, ignore_case)
            hashes[get_prefix_key(name)] = prefix_hashes
        return hashes

    def _check_weights(self, cells: Cells, weights: Vector) -> None:
        column = self.numeric_indices[-1]
        if (is_negative := weights < 0).any():
            row = int(is_negative.argmax())
            cells.raise_cell_error(row, column, "invalid-weight", "is a negative weight.")
        if self.plan.weight_type == "frequency" and (is_fraction := weights % 1 > 0).any():
            problem = t"is not an integer, which {Option('weight_type', 'frequency')} needs."
            cells.raise_cell_error(int(is_fraction.argmax()), column, "invalid-weight", problem)

    def _check_transform_domains(self, cells: Cells, numbers: Matrix) -> None:
        for name, columns in self.plan.encoder.indices_by_transform.items():
            if (transform := TRANSFORMS[name]).is_outside_domain is None:
                continue
            invalid_cells = np.argwhere(transform.is_outside_domain(numbers[:, columns]))
            if len(invalid_cells):
                row, index = invalid_cells[0].tolist()
                column = self.numeric_indices[columns[index]]
                cells.raise_cell_error(row, column, "outside-domain", transform.domain_error)

    def _mark_incomplete_rows(
        self, cells: Cells, batch: Batch, numbers: Matrix, missing_masks: dict[int, Mask]
    ) -> tuple[BlockRows, FirstMissingValues]:
        """Mark and count the rows with missing values. Blank rows are not counted as read.

        `missing_masks` has the missing values of the columns that are not in `numbers`, by index.
        """
        options = self.plan.options
        is_complete = np.ones(len(cells), bool)
        if cells.get_column_ranges(numbers).has_missing_values:
            is_complete &= ~np.isnan(numbers).any(axis=1)
        for mask in missing_masks.values():
            is_complete &= ~mask
        class_counts = Counter(batch.labels.counts if batch.labels else {})
        if is_complete.all():
            skipped = SkippedRows(len(cells), kept_by_class=class_counts)
            return BlockRows(batch, is_complete, skipped), {}

        rows = np.flatnonzero(~is_complete)
        columns = [*self.numeric_indices.tolist(), *missing_masks]
        names = self._get_column_names(cells.header, columns)
        is_missing = np.column_stack(
            [np.isnan(numbers[rows]), *(mask[rows] for mask in missing_masks.values())]
        )
        is_blank = np.zeros(len(rows), bool)
        for i in np.flatnonzero(is_missing.all(axis=1)):
            is_blank[i] = not any(cells.get_row(int(rows[i])))
        blank_rows = rows[is_blank].tolist()
        rows = rows[~is_blank]
        is_missing = is_missing[~is_blank]
        is_imputable = self._find_imputable_rows(columns, is_missing)
        is_imputed = is_imputable & options.imputes_missing_values
        is_skipped = ~is_imputed
        is_complete[rows[is_imputed]] = True

        def count_by_column(is_selected: Mask) -> Counter[str]:
            counts = is_missing[is_selected].sum(axis=0).tolist()
            return +Counter(dict(zip(names, counts, strict=True)))  # `+` drops the zeros

        skipped_by_class = Counter(
            batch.labels.take(rows[is_skipped]).counts if batch.labels else {}
        )
        skipped = SkippedRows(
            read_count=len(cells) - int(is_blank.sum()),
            skipped_count=int(is_skipped.sum()),
            missing_by_column=count_by_column(is_skipped),
            kept_by_class=class_counts - skipped_by_class,
            skipped_by_class=skipped_by_class,
            imputable_count=int((is_imputable & is_skipped).sum()),
            imputed_row_count=int(is_imputed.sum()),
            imputed_by_column=count_by_column(is_imputed),
        )
        first_missing_values = {}
        if options.rejects_missing_values:
            for j in np.flatnonzero(is_missing.any(axis=0)):
                row = int(rows[is_missing[:, j].argmax()])
                text = cells.get_row(row)[columns[j]]
                first_missing_values[names[j]] = get_row_location(cells, row), text
        return BlockRows(batch, is_complete, skipped, blank_rows), first_missing_values

    def _find_imputable_rows(self, columns: list[int], is_missing: Mask) -> Mask:
        """Return the rows that lack only features, and not all. `is_missing` is (rows, columns)."""
        if self.plan.encoder.row_steps:
            return np.zeros(len(is_missing), bool)
        numeric_feature_count = len(self.plan.encoder.numeric_names)
        features = {*self.numeric_indices[:numeric_feature_count].tolist(), *self.text_indices}
        is_feature = np.array([column in features for column in columns], bool)
        has_any_feature: Mask = is_missing.sum(axis=1) < len(features)
        return has_any_feature & ~is_missing[:, ~is_feature].any(axis=1)

    def _get_column_names(self, header: Header, columns: list[int]) -> list[str]:
        """Return the names of `columns` as in the plan, since `header` may differ in case."""
        text_names = (column.name for column in self.plan.encoder.text_columns)
        names = dict(zip(self.numeric_indices.tolist(), self.plan.numeric_names, strict=True))
        names |= zip(self.text_indices, text_names, strict=True)
        return [names.get(column, header.names[column]) for column in columns]


def find_missing_value_issues(
    missing_values: FirstMissingValues, columns: Collection[str | None]
) -> Iterator[ValidationIssue]:
    """Yield an issue for each of `missing_values` that is in one of `columns`."""
    for name, (location, text) in missing_values.items():
        if name in columns:
            subject = describe_cell(location, name, text)
            problem = t"is missing, which {Option('missing', 'error')} does not allow."
            yield ValidationIssue("missing-value", name, subject, problem)


def read_text(cells: Cells, column: int, known_levels: Collection[str] = ()) -> Categorical:
    """Return the text `column`, in which empty fields and the values of `--na` are missing.

    A typed number is converted to the one of `known_levels` that has the same numeric value.
    """
    text = cells.get_text(column)
    name = cells.header.names[column]
    has_new_levels = known_levels and cells.is_typed and not set(text.levels) <= {"", *known_levels}
    if has_new_levels and cells.get_columns([column])[0].kind == "number":
        text = text.rename_levels(match_by_numeric_value(text.levels, known_levels))
    if name in text.levels and len(cells.header.names) > 1:
        rows = np.flatnonzero(text.codes == text.levels.index(name))
        for row in rows[:_MAX_HEADER_CHECKS].tolist():
            cells.check_not_header(row)
    return text.without_levels({"", *cells.number_format.na})
