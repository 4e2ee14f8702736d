"""The result of the first pass: the resolved schema, and the rows for later passes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from fisher_cli.data.batch import Batch
from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.data.hashing import hash_levels, hash_numbers
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.dataset.input_source import InputSource
from fisher_cli.model.features import MISSING_LEVEL, FeatureEncoder
from fisher_cli.model.labelled_moments import LabelledMoments, build_classes_and_encoder
from fisher_cli.model.row_hashes import hash_rows
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.names import map_to_canonical_forms
from fisher_cli.options import SavedReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.sampling.reservoir import Reservoir
from fisher_cli.sampling.row_sample import RowSample
from fisher_cli.sampling.sampling_units import estimate_unit_fractions
from fisher_cli.schema.plan import ColumnPlan
from fisher_cli.schema.request import ColumnRequest
from fisher_cli.schema.roles import ColumnRoles
from fisher_cli.schema.summary import ColumnSummary
from fisher_cli.stats.arrays import Hashes, count_distinct

_MAX_RARE_COUNT = 10  # a level with more rows is assumed not to consist of duplicates


class ScannedInput(Record, kw_only=True):
    """What the first pass established about some labelled tables."""

    request: ColumnRequest
    roles: ColumnRoles
    summary: ColumnSummary
    moments: LabelledMoments | None  # of the complete rows; None unless they were requested
    sample: RowSample
    source: InputSource
    # The rows with a missing number, as `plan` reads them. They are cached only with `moments`.
    incomplete_rows: Dataset
    reservoir: Reservoir | None  # the sample for plots, if it was requested

    @property
    def plan(self) -> ColumnPlan:
        """How the rows were read. It may have columns that `roles` has since excluded."""
        return self.source.plan

    @cached_property
    def rows(self) -> Dataset:
        """The usable rows, with only the features, and with each level in its canonical form."""
        return Dataset(self.source, self.source.executor).transform(self._feature_selector)

    @cached_property
    def sampled_rows(self) -> Batch:
        """A sample of `rows`, with every identifier."""
        return self._feature_selector(self.sample.get_batch())

    @cached_property
    def skipped(self) -> SkippedRows:
        """The counts of skipped rows, by the canonical form of each class."""
        return self.summary.skipped.with_classes_renamed(self.canonical_levels[self.request.label])

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes in their canonical forms, in order."""
        return self._classes_and_encoder[0]

    @property
    def encoder(self) -> FeatureEncoder:
        """The features, with every level that any row has."""
        return self._classes_and_encoder[1]

    @cached_property
    def canonical_levels(self) -> dict[str, dict[str, str]]:
        """By column, the canonical form of each level that `ignore_case` merges with others."""
        ignore_case = self.plan.options.ignore_case
        trusted = self.request.trusted_columns
        return {
            name: map_to_canonical_forms(text.counts) if ignore_case and name not in trusted else {}
            for name, text in self.summary.texts.items()
        }

    @cached_property
    def dropped_numbers(self) -> dict[str, int]:
        """The index of each column that was read as numbers and turned out to count the rows."""
        reasons = self.roles.exclusion_reasons
        return {
            name: index
            for index, name in enumerate(self.plan.encoder.numeric_names)
            if reasons.get(name) == ExclusionReason.ROW_COUNTER
        }

    @property
    def has_incomplete_rows(self) -> bool:
        """Whether any usable row has a missing value in a numeric feature."""
        imputed_counts = self.summary.skipped.imputed_by_column
        return any(imputed_counts[name] for name in self.encoder.numeric_names)

    @property
    def varying_features(self) -> list[str]:
        """The feature columns that are not constant."""
        counts = zip(self.plan.numeric_names, self.summary.extremes.distinct_counts, strict=True)
        numeric_names = [
            name for name, count in counts if count > 1 and name in self.roles.features
        ]
        text_names = [
            column.name for column in self.encoder.text_columns if len(column.dummies) > 1
        ]
        return numeric_names + text_names

    def finalize_moments(
        self, labelled_moments: LabelledMoments, group: str | None
    ) -> LabelledMoments:
        """Reduce `labelled_moments` to the features, and add what the scan found about the rows."""
        inferred_na = {"NA"}.intersection(self.plan.options.na)
        return replace(
            labelled_moments.with_columns(self.roles.features),
            na=tuple(sorted(inferred_na.union(self.request.sample.number_format.na))),
            unit_fractions=self._estimate_unit_fractions(group),
            single_row_levels=frozenset(self._find_single_row_levels()),
            skipped=self.summary.skipped,
            saved_options=self._create_saved_options(),
            exclusion_reasons=self.roles.get_unused_columns(self.request),
        )

    def _create_saved_options(self) -> SavedReadOptions:
        options = self.plan.options
        number_formats = self.summary.number_formats
        styles_by_index = number_formats.infer_styles(self.summary.extremes.is_integer)
        names = self.plan.numeric_names
        return SavedReadOptions(
            separators=number_formats.separators,
            trust=tuple(sorted({*self.request.trusted_columns, *self.roles.forced_features})),
            ignore_case=options.ignore_case,
            number_styles={
                names[index]: style
                for index, style in styles_by_index.items()
                if names[index] in self.roles.features
            },
            imputes=options.imputes_missing_values,
            column_na=self.request.sample.header.resolve_sentinels_by_name(options),
        )

    def _estimate_unit_fractions(self, group: str | None) -> dict[str, float]:
        """Return each class's sampling units per observation, with the identifier `group`."""
        canonical_classes = self.canonical_levels[self.request.label]
        row_counts = Counter[str]()
        for name, count in self.sample.row_counts.items():
            row_counts[canonical_classes.get(name, name)] += count
        batch = self.sampled_rows.with_group_column(group)
        return estimate_unit_fractions(batch, self.encoder, self.classes, row_counts)

    def _find_single_row_levels(self) -> Iterator[tuple[str, str]]:
        """Yield each column and level with one distinct row, whatever its weight or duplicates."""
        if not self.encoder.numeric_names or self.plan.weight_type == "frequency":
            return
        for index, column in enumerate(self.encoder.text_columns):
            counts = self.summary.texts[column.name].counts
            levels = [level for level in column.dummies if 0 < counts[level] <= _MAX_RARE_COUNT]
            if not levels:
                continue
            codes = self.sampled_rows.categoricals[index].get_codes_for(levels)
            is_rare = codes >= 0
            hashes = hash_rows(self.sampled_rows.filter_rows(is_rare), self.encoder)
            for code, level in enumerate(levels):
                level_hashes = hashes[codes[is_rare] == code]
                is_unsampled_row = counts[level] == 1 and not len(level_hashes)
                is_fully_sampled = len(level_hashes) >= counts[level]
                if is_unsampled_row or (is_fully_sampled and count_distinct(level_hashes) == 1):
                    yield column.name, level

    @cached_property
    def _classes_and_encoder(self) -> tuple[tuple[str, ...], FeatureEncoder]:
        def get_levels(name: str) -> set[str]:
            canonical = self.canonical_levels[name]
            levels = {canonical.get(level, level) for level in self.summary.texts[name].counts}
            if self.summary.skipped.imputed_by_column[name]:
                levels.add(MISSING_LEVEL)
            return levels

        label = self.request.label
        encoder = self.plan.encoder.with_columns(self.roles.features)
        levels_by_column = [get_levels(column.name) for column in encoder.text_columns]
        return build_classes_and_encoder(label, get_levels(label), encoder, levels_by_column)

    @cached_property
    def _feature_selector(self) -> _FeatureSelector:
        return _FeatureSelector(
            input_encoder=self.plan.encoder,
            encoder=self.encoder,
            label=self.request.label,
            dropped_numbers=self.dropped_numbers,
            canonical_levels=self.canonical_levels,
            ignore_case=self.plan.options.ignore_case,
        )


class _FeatureSelector(Record, kw_only=True):
    """Narrows a batch to the features. It is sent to a cluster, so it holds no rows."""

    input_encoder: FeatureEncoder
    encoder: FeatureEncoder
    label: str
    dropped_numbers: Mapping[str, int]
    canonical_levels: Mapping[str, Mapping[str, str]]
    ignore_case: bool

    def __call__(self, batch: Batch) -> Batch:
        identifiers = self._collect_identifiers(batch)
        batch = self.encoder.select_columns(batch, self.input_encoder)
        batch = replace(batch, identifiers=identifiers)
        if not self.ignore_case:
            return batch
        categoricals = tuple(
            categorical.rename_levels(self.canonical_levels[column.name])
            for column, categorical in zip(
                self.encoder.text_columns, batch.categoricals, strict=True
            )
        )
        labels = batch.labels and batch.labels.rename_levels(self.canonical_levels[self.label])
        return replace(batch, categoricals=categoricals, labels=labels)

    def _collect_identifiers(self, batch: Batch) -> dict[str, Hashes]:
        """Return the identifiers of `batch`, and the hashes of each column that is dropped."""
        identifiers = dict(batch.identifiers)
        feature_names = {column.name for column in self.encoder.text_columns}
        for column, categorical in zip(
            self.input_encoder.text_columns, batch.categoricals, strict=True
        ):
            if column.name not in feature_names:
                canonical = categorical.rename_levels(self.canonical_levels[column.name])
                identifiers[column.name] = hash_levels(canonical)
        for name, index in self.dropped_numbers.items():
            identifiers[name] = hash_numbers(batch.numbers[:, index])
        return identifiers
