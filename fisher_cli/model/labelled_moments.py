"""Moments with named classes and features, so that those of any blocks or files can be merged."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from fisher_cli import limits
from fisher_cli.data.batch import Batch, find_indices
from fisher_cli.messages.errors import DataError, LimitError
from fisher_cli.messages.formatting import format_names, quote_text, select_plural_form
from fisher_cli.messages.text import Option, join_texts
from fisher_cli.model.features import MISSING_LEVEL, FeatureEncoder, FeatureKey
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.model.transforms import TRANSFORM_OPTIONS
from fisher_cli.names import map_to_canonical_forms, sort_classes
from fisher_cli.options import SavedReadOptions
from fisher_cli.records import Record, field, merge_all, replace
from fisher_cli.stats.arrays import Indices, Vector
from fisher_cli.stats.discriminant import should_save_scatter
from fisher_cli.stats.dummy_moments import compute_dummy_moments
from fisher_cli.stats.moments import Moments


class LabelledMoments(Record):
    """The moments of labelled rows, with the names and read options that merging needs.

    Attributes
    ----------
    label : the name of the class column.
    encoder : has a dummy for every level, since the reference level may occur in a later block.
    by_class : whether each class keeps its own scatter. None keeps them only while they are small,
        for Box's M test.
    na : the user's sentinels for a missing value.
    exclusion_reasons : for each other column of the input, the reason that it is not a feature.
    unit_fractions : by class, the sampling units per observation. A class that is not listed has
        independent rows.
    single_row_levels : the column and level of each dummy that has one row, which weights or
        duplicate rows would hide from `moments`.
    constant_values : the value of each input column that is constant, if the encoder only
        normalises rows. None for other encoders, and for no rows.
    """

    label: str
    classes: tuple[str, ...]
    encoder: FeatureEncoder
    moments: Moments
    by_class: bool | None
    na: tuple[str, ...] = ()
    skipped: SkippedRows = field(default_factory=SkippedRows)
    saved_options: SavedReadOptions = field(default_factory=SavedReadOptions)
    exclusion_reasons: Mapping[str, str] = field(default_factory=dict)
    unit_fractions: Mapping[str, float] = field(default_factory=dict)
    single_row_levels: frozenset[FeatureKey] = frozenset()
    constant_values: Mapping[str, float] | None = None

    @classmethod
    def from_batch(
        cls, batch: Batch, label: str, encoder: FeatureEncoder, by_class: bool | None
    ) -> Self:
        """Compute the moments of `batch`, which has labels and no missing numbers.

        The levels come from `batch`, and replace those of `encoder`.
        """
        assert batch.labels is not None
        levels = [collect_levels(text.counts, len(batch)) for text in batch.categoricals]
        classes, encoder = build_classes_and_encoder(
            label, batch.labels.get_observed_levels(), encoder, levels
        )
        check_moments_size(len(batch), len(classes), encoder.n_features, by_class)
        moments = _compute_moments(batch, classes, encoder, by_class)
        if batch.weight_type:  # `Moments` cannot infer that integer weights are sampling weights
            moments = replace(moments, weight_sums=batch.sum_weights())
        constant_values = None
        if encoder.only_normalizes_rows and len(batch):
            is_constant = (batch.numbers == batch.numbers[0]).all(axis=0)
            values = zip(encoder.numeric_names, batch.numbers[0].tolist(), strict=True)
            constant_values = dict(compress(values, is_constant))
        return cls(label, classes, encoder, moments, by_class, constant_values=constant_values)

    def __add__(self, other: LabelledMoments) -> LabelledMoments:
        classes = self.classes
        encoder = self.encoder
        if other.classes != classes or other.encoder != encoder:
            classes, encoder = self._merge_levels(other.classes, other.encoder)
        row_count = self.moments.weight_sums.row_count + other.moments.weight_sums.row_count
        check_moments_size(row_count, len(classes), encoder.n_features, self.by_class)
        left = self._align_moments(classes, encoder)
        right = other._align_moments(classes, encoder)
        unit_fractions = {}
        if self.unit_fractions or other.unit_fractions:
            unit_counts = left.counts * self._get_unit_fractions(classes)
            unit_counts += right.counts * other._get_unit_fractions(classes)
            fractions = unit_counts / (left.counts + right.counts).clip(1e-300)
            unit_fractions = dict(zip(classes, fractions.tolist(), strict=True))
        constant_values = other.constant_values
        if self.constant_values is not None:
            constant_values = self.constant_values
            if other.constant_values is not None:
                constant_values = dict(constant_values.items() & other.constant_values.items())
        return replace(
            self,
            classes=classes,
            encoder=encoder,
            moments=left + right,
            constant_values=constant_values,
            unit_fractions=unit_fractions,
            single_row_levels=frozenset(),
            na=tuple(sorted({*self.na, *other.na})),
            skipped=self.skipped + other.skipped,
            saved_options=self.saved_options + other.saved_options,
            exclusion_reasons={**other.exclusion_reasons, **self.exclusion_reasons},
        )

    def check_compatible(self, label: str, encoder: FeatureEncoder, source: str) -> None:
        """Raise an error if the `label` or `encoder` of the input `source` differs from these."""
        if label != self.label:
            raise DataError(
                "label-mismatch",
                f"{source}: its label is {quote_text(label)}, but that of earlier input is "
                f"{quote_text(self.label)}.",
            )
        expected = {column.name: column.levels is None for column in self.encoder.columns}
        actual = {column.name: column.levels is None for column in encoder.columns}
        if differing := sorted(expected.keys() ^ actual.keys()):
            raise DataError(
                "column-mismatch",
                t"{source}: its columns differ from those of earlier input in "
                t"{format_names(differing)}. "
                t"Choose shared ones with {Option('columns')} or {Option('exclude')}.",
            )
        if differing := [name for name in expected if expected[name] != actual[name]]:
            subject = select_plural_form(differing, "{} is", "{} are")
            raise DataError(
                "column-type-mismatch",
                t"{source}: {subject} numbers in one input and text in another. "
                t"Make the moments with {Option('numeric')} or {Option('categorical')}.",
            )
        if encoder.preprocessing != self.encoder.preprocessing:
            raise DataError(
                "transform-mismatch",
                t"{source}: it differs from earlier input in {Option('preprocess')}. Give the "
                t"same steps for all inputs, including moments files.",
            )
        if encoder.has_filter and encoder.numeric_names != self.encoder.numeric_names:
            raise DataError(
                "column-order-mismatch",
                t"{source}: its numeric columns are in another order than those of earlier input, "
                t"and {encoder.row_steps_option} depends on that order.",
            )
        if differing := sorted(dict(self.encoder.transforms.items() ^ encoder.transforms.items())):
            options = join_texts(" and ", (t"{Option(name)}" for name in TRANSFORM_OPTIONS))
            raise DataError(
                "transform-mismatch",
                t"{source}: it differs from earlier input in the transforms of "
                t"{format_names(differing)}. "
                t"Give the same {options} for all inputs, including moments files.",
            )

    def check_na_values(self, na: Collection[str], source: str, has_na_value: bool = False) -> None:
        """Raise an error if the sentinels `na` of the input `source` differ from these.

        `has_na_value` is whether `NA` is a class or a level in `source`.
        """
        # `NA` may have been inferred, and matters only to an input in which it is a value.
        ignored = {""} if has_na_value or self.has_na_value else {"", "NA"}
        if differing := sorted(set(na).symmetric_difference(self.na) - ignored):
            raise DataError(
                "sentinel-mismatch",
                t"{source}: {Option('na')} includes {format_names(differing)} for some inputs and "
                t"not for others. Give the same values for all inputs, including moments files.",
            )

    @property
    def has_na_value(self) -> bool:
        """Whether `NA` is a class or a level."""
        text_columns = self.encoder.text_columns
        return "NA" in self.classes or any("NA" in column.dummies for column in text_columns)

    def with_columns(self, names: Collection[str]) -> LabelledMoments:
        """Return the moments of only the columns in `names`."""
        encoder = self.encoder
        if encoder.row_steps and (dropped := sorted(set(encoder.numeric_names).difference(names))):
            raise DataError(
                "incompatible-moments",
                t"{format_names(dropped)} cannot be left out of these moments, since "
                t"{encoder.row_steps_option} has combined the numeric columns. Recompute them "
                t"with {Option('exclude')}.",
            )
        return self._reindex(self.classes, encoder.with_columns(names))

    @cached_property
    def unit_counts(self) -> Vector:
        """The number of independent sampling units in each class."""
        moments = self.moments
        counts = moments.counts * moments.weight_sums.compute_kish_factor(moments.total_weight)
        if not self.unit_fractions:
            return counts
        return (counts * self._get_unit_fractions(self.classes)).round(9).clip(counts.clip(max=1))

    @cached_property
    def rare_levels(self) -> list[FeatureKey]:
        """The keys of the dummies and 0/1 columns that are 1 in only one row, unless trusted."""
        encoder = self.encoder
        moments = self.moments
        sums = moments.counts @ moments.means
        is_rare = (abs(sums - 1) < 1e-6) & moments.weight_sums.is_integer
        if is_rare.any():
            # A numeric column with a sum of 1 is such an indicator if its sum of squares is 1 too.
            # It reveals its row only through Sw, which a wide model does not save.
            sums_of_squares = moments.compute_total_squares() + 1 / moments.total_weight
            is_indicator = abs(sums_of_squares - 1) < 1e-9
            is_rare &= ~encoder.is_numeric | (is_indicator & should_save_scatter(moments))
        keys = [*compress(encoder.feature_keys, is_rare), *sorted(self.single_row_levels)]
        return [key for key in dict.fromkeys(keys) if key[0] not in self.saved_options.trust]

    @property
    def rare_features(self) -> list[str]:
        """The display names of `rare_levels`."""
        return [name if level is None else f"{name}={level}" for name, level in self.rare_levels]

    @cached_property
    def model_features(self) -> tuple[FeatureEncoder, Indices]:
        """The encoder of the features that a model may use, and their indices in the moments.

        A rare level is not a feature: its dummy would memorise its row and reveal it in the model.
        Nor is a constant input column, which normalising would turn into a measure of the row.
        """
        constant_keys = [(name, None) for name in self.constant_values or ()]
        return self.encoder.drop_reference_levels([*self.rare_levels, *constant_keys])

    def get_model_moments(self) -> Moments:
        """Return the moments of `model_features`, with the counts of sampling units."""
        _, feature_indices = self.model_features
        moments = self.moments.with_features(feature_indices)
        if self.unit_fractions:
            return replace(moments, known_unit_counts=self.unit_counts)
        return moments

    @property
    def singleton_classes(self) -> list[str]:
        """The classes that have a single row. An integer weight counts as that many rows."""
        if self.moments.weight_sums.is_integer:
            return list(compress(self.classes, self.moments.counts == 1))
        return [name for name in self.classes if self.skipped.kept_by_class[name] == 1]

    def compute_level_counts(self) -> dict[str, dict[str, float]]:
        """Return the total weight of each value, for the label and for each text column."""
        moments = self.moments
        counts = {self.label: dict(zip(self.classes, moments.counts.tolist(), strict=True))}
        totals = (moments.counts @ moments.means).round(6).tolist()
        for (name, level), total in zip(self.encoder.feature_keys, totals, strict=True):
            if level is not None:
                counts.setdefault(name, {})[level] = total
        return counts

    def merge_case_variants(self) -> LabelledMoments:
        """Merge classes and levels that differ only in case, under their most frequent form."""
        canonical_forms = {
            column: {} if column in self.saved_options.trust else map_to_canonical_forms(counts)
            for column, counts in self.compute_level_counts().items()
        }

        def get_canonical_form(column: str, value: str) -> str:
            return canonical_forms[column].get(value, value)

        renamed_classes = [get_canonical_form(self.label, name) for name in self.classes]
        renamed_keys = [
            (column, level and get_canonical_form(column, level))
            for column, level in self.encoder.feature_keys
        ]
        levels = [
            {get_canonical_form(column.name, level) for level in column.dummies}
            for column in self.encoder.text_columns
        ]
        classes, encoder = build_classes_and_encoder(
            self.label, set(renamed_classes), self.encoder, levels
        )
        moments = self.moments
        if classes != self.classes:
            moments = moments.with_classes_merged(find_indices(renamed_classes, classes))
        if encoder != self.encoder:
            moments = moments.with_features_summed(find_indices(renamed_keys, encoder.feature_keys))
        skipped = self.skipped.with_classes_renamed(canonical_forms[self.label])
        return replace(self, classes=classes, encoder=encoder, moments=moments, skipped=skipped)

    def drop_unused_levels(self) -> LabelledMoments:
        """Return these moments without the classes and levels that have no rows."""
        classes = tuple(compress(self.classes, self.moments.counts))
        is_observed = self.moments.means.max(axis=0, initial=0) > 1e-13
        observed_keys = set(compress(self.encoder.feature_keys, is_observed))
        levels = [
            [level for level in column.dummies if (column.name, level) in observed_keys]
            for column in self.encoder.text_columns
        ]
        return self._reindex(classes, self.encoder.with_levels(levels))

    def expand_levels(self, classes: Collection[str], encoder: FeatureEncoder) -> LabelledMoments:
        """Return these moments with empty entries for new `classes` and levels of `encoder`."""
        return self._reindex(*self._merge_levels(classes, encoder))

    def _get_unit_fractions(self, classes: Sequence[str]) -> Vector:
        return np.array([self.unit_fractions.get(name, 1.0) for name in classes])

    def _merge_levels(
        self, classes: Collection[str], encoder: FeatureEncoder
    ) -> tuple[tuple[str, ...], FeatureEncoder]:
        other_levels = {column.name: column.dummies for column in encoder.text_columns}
        levels = [
            {*column.dummies, *other_levels[column.name]} for column in self.encoder.text_columns
        ]
        return build_classes_and_encoder(
            self.label, {*self.classes, *classes}, self.encoder, levels
        )

    def _reindex(self, classes: tuple[str, ...], encoder: FeatureEncoder) -> LabelledMoments:
        moments = self._align_moments(classes, encoder)
        return replace(self, classes=classes, encoder=encoder, moments=moments)

    def _align_moments(self, classes: tuple[str, ...], encoder: FeatureEncoder) -> Moments:
        """Return `moments` in the order of `classes` and of the features of `encoder`."""
        moments = self.moments
        if moments.by_class and not should_keep_class_scatters(
            self.by_class, len(classes), len(encoder.feature_keys)
        ):
            moments = moments.with_pooled_scatter()
        if classes != self.classes:
            moments = moments.with_classes(find_indices(classes, self.classes))
        if encoder != self.encoder:
            moments = moments.with_features(
                find_indices(encoder.feature_keys, self.encoder.feature_keys)
            )
        return moments


def _compute_moments(
    batch: Batch, classes: tuple[str, ...], encoder: FeatureEncoder, by_class: bool | None
) -> Moments:
    """Return the moments of `batch`, whose labels and levels are all in `classes` and `encoder`."""
    assert batch.labels is not None
    n_features = len(encoder.feature_keys)
    keeps_class_scatters = should_keep_class_scatters(by_class, len(classes), n_features)
    labels = batch.labels.get_codes_for(classes)
    if not keeps_class_scatters and _should_count_levels(encoder, len(batch)):
        numbers, categoricals = encoder.transform_without_dummies(batch)
        return compute_dummy_moments(
            numbers, encoder.is_numeric, categoricals, labels, len(classes), batch.weights
        )
    batch = replace(batch, labels=replace(batch.labels, codes=labels, levels=classes))
    chunks = batch.iter_chunks(n_features) if batch.categoricals else [batch]
    return merge_all(
        Moments.from_rows(
            encoder.transform(chunk),
            chunk.labels.codes,
            len(classes),
            chunk.weights,
            by_class=keeps_class_scatters,
        )
        for chunk in chunks
        if chunk.labels
    )


def _should_count_levels(encoder: FeatureEncoder, row_count: int) -> bool:
    """Return whether text columns have many levels, and `row_count` gives a square scatter."""
    feature_count = len(encoder.feature_keys)
    numeric_count = len(encoder.numeric_names)
    dummy_count = feature_count - numeric_count
    is_square = feature_count <= min(row_count, limits.MAX_SQUARE_SCATTER_FEATURES)
    return is_square and dummy_count > 15 * len(encoder.text_columns) + numeric_count / 2


def collect_levels(counts: Mapping[str, int], row_count: int) -> set[str]:
    """Return the levels in `counts`, and `MISSING_LEVEL` if they cover under `row_count` rows."""
    return {*counts, MISSING_LEVEL} if sum(counts.values()) < row_count else set(counts)


def should_keep_class_scatters(by_class: bool | None, class_count: int, feature_count: int) -> bool:
    """Return `by_class` or, if that is None, whether the scatters are small enough for Box's M."""
    if by_class is not None:
        return by_class
    return class_count <= 20 and class_count * feature_count**2 <= 50_000


def check_class_count(label: str, class_count: int) -> None:
    """Raise a `LimitError` if the column `label` has too many classes."""
    if class_count > limits.MAX_CLASSES:
        raise LimitError(
            "too-many-classes",
            f"The label {quote_text(label)} has over {limits.MAX_CLASSES:,} classes, which is the "
            "limit. Is it the right column?",
        )


def build_classes_and_encoder(
    label: str, classes: Collection[str], encoder: FeatureEncoder, levels: Sequence[Collection[str]]
) -> tuple[tuple[str, ...], FeatureEncoder]:
    """Return `classes` sorted and `encoder` with `levels`, after checking their limits."""
    check_class_count(label, len(classes))
    for column, column_levels in zip(encoder.text_columns, levels, strict=True):
        if len(column_levels) > limits.MAX_LEVELS:
            raise LimitError(
                "too-many-levels",
                t"Column {quote_text(column.name)} has over {limits.MAX_LEVELS:,} levels, which is "
                t"the limit. Leave it out with {Option('exclude')}.",
            )
    return sort_classes(classes), encoder.with_levels([*map(tuple, levels)])


def check_moments_size(
    row_count: int, class_count: int, feature_count: int, by_class: bool | None
) -> None:
    """Raise a `LimitError` if moments of this size exceed the limits. Call it before allocating."""
    max_features = limits.MAX_SQUARE_SCATTER_FEATURES
    max_cells = limits.MAX_MOMENT_CELLS
    if feature_count > max_features and row_count * feature_count > max_cells:
        raise LimitError(
            "too-many-features",
            t"{feature_count:,} features are too many for so many rows: the limit is "
            t"{max_features:,} features, or {max_cells:,} for rows × features. "
            t"Choose fewer with {Option('columns')}.",
        )
    if by_class and class_count * feature_count * min(row_count, feature_count) > max_cells:
        raise LimitError(
            "too-many-features",
            t"{feature_count:,} features are too many for {Option('quadratic', True)} or "
            t"{Option('pooling')} with {class_count:,} classes: their covariances are over the "
            t"limit of {max_cells:,} numbers. Choose fewer with {Option('columns')}.",
        )
