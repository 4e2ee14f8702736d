"""Encoding columns as features: one for a numeric column, and dummy variables for a text column."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from fisher_cli.data.batch import Batch, Categorical, find_indices
from fisher_cli.messages.text import Option
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.options.preprocessing import (
    ASINH,
    PreprocessingStep,
    PreprocessingSteps,
    format_steps,
)
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix
from fisher_cli.stats.dummy_moments import CategoricalCodes
lazy from fisher_cli.model.row_steps import apply_row_steps

# One step of the conversion from columns to features.
type EncodingStep = Callable[[Batch], Batch]
# A key of `TRANSFORMS`.
type TransformName = str
# The column of a feature, and its level if it is a dummy variable.
type FeatureKey = tuple[str, str | None]

# The level of a missing value in a text column, if the training rows had one in that column.
MISSING_LEVEL = "(missing)"


class Column(NamedTuple):
    """An input column of a model."""

    name: str
    levels: tuple[str, ...] | None = None  # None for a numeric column
    dummies: tuple[str, ...] = ()  # the levels that are features
    transform: TransformName | None = None  # only for a numeric column
    is_feature: bool = True  # False for a numeric column that only the row steps need

    def encode_levels(self, text: Categorical) -> Indices:
        """Return the index in `levels` of each row of `text`, or -1.

        A missing value gets the index of `MISSING_LEVEL`, if that is one of the levels.
        """
        levels = self.levels or ()
        codes = text.get_codes_for(levels)
        if MISSING_LEVEL in levels:
            return np.where(text.codes < 0, levels.index(MISSING_LEVEL), codes)
        return codes


class FeatureEncoder(Record, eq=True):
    """The input columns that a model needs, and the steps that convert them to its features.

    `row_steps` combine all the numeric columns of a row, after their own transforms. A numeric
    feature is then named after the column at its position.
    """

    columns: tuple[Column, ...]
    row_steps: PreprocessingSteps = ()

    @cached_property
    def feature_keys(self) -> list[FeatureKey]:
        """The column and level of each feature."""
        return [
            (name, level)
            for name, levels, dummies, _, is_feature in self.columns
            if is_feature
            for level in ((None,) if levels is None else dummies)
        ]

    @cached_property
    def feature_columns(self) -> list[str]:
        """The input column of each feature."""
        return [name for name, _ in self.feature_keys]

    @cached_property
    def feature_names(self) -> list[str]:
        """The display name of each feature, such as `age`, `ln(income)` or `colour=red`."""
        transformed_names = {
            name: TRANSFORMS[transform].feature_name_template.format(x=name)
            for name, transform in self.transforms.items()
            if not self.row_steps
        }
        return [
            transformed_names.get(name, name) if level is None else f"{name}={level}"
            for name, level in self.feature_keys
        ]

    @cached_property
    def transforms(self) -> dict[str, TransformName]:
        """The transform of each column that has one, by column name."""
        return {column.name: column.transform for column in self.columns if column.transform}

    @cached_property
    def indices_by_transform(self) -> dict[TransformName, Indices]:
        """For each transform in use, the indices of its columns in `numeric_names`."""
        column_transforms = np.array(list(map(self.transforms.get, self.numeric_names)), object)
        return {
            transform: np.flatnonzero(column_transforms == transform)
            for transform in sorted({*self.transforms.values()})
        }

    @cached_property
    def is_numeric(self) -> Mask:
        """Whether each feature is numeric, and not a dummy variable."""
        return np.array([level is None for _, level in self.feature_keys], bool)

    @cached_property
    def column_names(self) -> list[str]:
        """The names of all input columns, in order."""
        return [column.name for column in self.columns]

    @cached_property
    def text_columns(self) -> list[Column]:
        """The columns of `Batch.categoricals`, in order."""
        return [column for column in self.columns if column.levels is not None]

    @cached_property
    def numeric_names(self) -> list[str]:
        """The names of the columns of `Batch.numbers`, in order."""
        return [column.name for column in self.columns if column.levels is None]

    @cached_property
    def numeric_index_by_name(self) -> dict[str, int]:
        """The index of each of `numeric_names`."""
        return {name: index for index, name in enumerate(self.numeric_names)}

    @cached_property
    def numeric_feature_indices(self) -> Indices:
        """The indices in `numeric_names` of the columns that are features."""
        return np.flatnonzero(
            [column.is_feature for column in self.columns if column.levels is None]
        )

    @property
    def preprocessing(self) -> PreprocessingSteps:
        """The value of the option `preprocess` that gives this encoder."""
        has_asinh = ASINH in self.indices_by_transform
        return (PreprocessingStep(ASINH), *self.row_steps) if has_asinh else self.row_steps

    @property
    def row_steps_option(self) -> Option:
        """The option that gives `row_steps`, for messages."""
        return Option("preprocess", format_steps(self.preprocessing))

    @property
    def has_filter(self) -> bool:
        """Whether any of `row_steps` depends on the order of the columns."""
        return any(step.window for step in self.row_steps)

    @property
    def only_normalizes_rows(self) -> bool:
        """Whether there are `row_steps`, and they only shift or scale each row as a whole."""
        return bool(self.row_steps) and not self.has_filter

    @property
    def n_features(self) -> int:
        """The feature count without the reference levels, if every level has a dummy variable."""
        return len(self.feature_keys) - len(self.text_columns)

    def drop_reference_levels(
        self, excluded: Collection[FeatureKey] = ()
    ) -> tuple[FeatureEncoder, Indices]:
        """Drop the `excluded` features, and the first remaining dummy of each text column.

        Return the new encoder, and the indices of the features that it keeps.
        """
        dropped = set(excluded)
        for column in self.text_columns:
            keys = ((column.name, level) for level in column.dummies)
            dropped.update(islice((key for key in keys if key not in dropped), 1))
        features = np.flatnonzero([key not in dropped for key in self.feature_keys])
        return self.with_features(features), features

    def with_levels(self, levels: Sequence[Sequence[str]]) -> FeatureEncoder:
        """Return an encoder with a dummy for each of `levels`, which are given by text column."""
        if not levels:
            return self
        sorted_levels = map(_sort_levels, levels)
        columns = list(self.columns)
        for index, column in enumerate(columns):
            if column.levels is not None:
                column_levels = next(sorted_levels)
                columns[index] = Column(column.name, column_levels, dummies=column_levels)
        return replace(self, columns=tuple(columns))

    def with_preprocessing(self, steps: PreprocessingSteps) -> FeatureEncoder:
        """Return an encoder with `steps`. asinh skips the columns that have a transform."""
        if not steps or steps[0].name != ASINH:
            return replace(self, row_steps=steps)
        columns = tuple(
            Column(column.name, transform=column.transform or ASINH)
            if column.levels is None
            else column
            for column in self.columns
        )
        return FeatureEncoder(columns, steps[1:])

    def with_columns(self, names: Collection[str]) -> FeatureEncoder:
        """Return an encoder of only the columns in `names`."""
        columns = tuple(column for column in self.columns if column.name in names)
        return replace(self, columns=columns)

    def with_features(self, features: Indices) -> FeatureEncoder:
        """Return an encoder of only `features`, and of only the columns that they need."""
        if len(features) == len(self.feature_keys):
            return self
        keys = {self.feature_keys[index] for index in features}
        names = {name for name, _ in keys}
        row_steps = self.row_steps if self.is_numeric[features].any() else ()
        columns = []
        for column in self.columns:
            if column.name in names:
                dummies = tuple(level for level in column.dummies if (column.name, level) in keys)
                columns.append(column._replace(dummies=dummies))
            elif row_steps and column.levels is None:
                columns.append(column._replace(is_feature=False))
        return FeatureEncoder(tuple(columns), row_steps)

    def without_missing_level(self, names: Collection[str]) -> FeatureEncoder:
        """Return the same features, with missing values in the columns `names` encoded as NaN."""
        columns = list(self.columns)
        for index, column in enumerate(columns):
            if column.levels and column.name in names:
                levels = tuple(level for level in column.levels if level != MISSING_LEVEL)
                columns[index] = column._replace(levels=levels)
        return replace(self, columns=tuple(columns))

    def select_columns(self, batch: Batch, source_encoder: FeatureEncoder) -> Batch:
        """Return this encoder's columns from `batch`, which has those of `source_encoder`."""
        if source_encoder.column_names == self.column_names:
            return batch
        numeric_indices = [
            source_encoder.numeric_index_by_name[name] for name in self.numeric_names
        ]
        text_indices = find_indices(
            [column.name for column in self.text_columns],
            [column.name for column in source_encoder.text_columns],
        )
        return replace(
            batch,
            numbers=batch.numbers[:, numeric_indices],
            categoricals=tuple(batch.categoricals[index] for index in text_indices),
        )

    def normalize_levels(self, batch: Batch, classes: Sequence[str], ignore_case: bool) -> Batch:
        """Rename the levels and labels of `batch` to match this encoder's levels and `classes`."""
        categoricals = tuple(
            text.normalize_levels(column.levels or (), ignore_case)
            for text, column in zip(batch.categoricals, self.text_columns, strict=True)
        )
        labels = batch.labels and batch.labels.normalize_levels(classes, ignore_case)
        return replace(batch, categoricals=categoricals, labels=labels)

    def find_unseen_levels(self, batch: Batch) -> list[Mask]:
        """Return, for each text column, a mask of the rows of `batch` whose level is unknown."""
        return [
            (text.get_codes_for(column.levels or ()) < 0) & (text.codes >= 0)
            for column, text in zip(self.text_columns, batch.categoricals, strict=True)
        ]

    def find_observed_values(self, batch: Batch) -> Mask:
        """Return the (rows, columns) mask of the numbers and the known levels in `batch`."""
        is_number = np.array([column.levels is None for column in self.columns])
        is_observed = np.empty((len(batch), len(self.columns)), bool, order="F")
        is_observed[:, is_number] = ~np.isnan(batch.numbers)
        for index, text in zip(np.flatnonzero(~is_number), batch.categoricals, strict=True):
            is_observed[:, index] = text.get_codes_for(self.columns[index].levels or ()) >= 0
        return is_observed

    def transform(self, batch: Batch) -> Matrix:
        """Return the (rows, features) matrix of `batch`. Every command encodes rows with this.

        Missing values and unseen levels are NaN.
        """
        for step in self.steps:
            batch = step(batch)
        return batch.numbers

    @cached_property
    def steps(self) -> list[EncodingStep]:
        """The steps, in the order in which they apply. No text column remains after the last."""
        steps: list[EncodingStep] = []
        if self.transforms:
            steps.append(self.apply_transforms)
        if self.row_steps:
            steps.append(self._apply_row_steps)
        if self.text_columns:
            steps.append(DummyEncoder(self))
        return steps

    def transform_without_dummies(self, batch: Batch) -> tuple[Matrix, list[CategoricalCodes]]:
        """Return the numeric features of `batch`, and the codes of each text column.

        There must be a text column, every level must have a dummy, and no value may be missing.
        """
        categoricals = []
        for column, text in zip(self.text_columns, batch.categoricals, strict=True):
            start = self.feature_columns.index(column.name)
            features = slice(start, start + len(column.dummies))
            categoricals.append(CategoricalCodes(column.encode_levels(text), features))
        return self.transform_numbers(batch), categoricals

    def transform_numbers(self, batch: Batch) -> Matrix:
        """Return only the numeric features of `batch`."""
        for step in self.steps[:-1] if self.text_columns else self.steps:
            batch = step(batch)
        return batch.numbers

    def preprocess_numbers(self, numbers: Matrix) -> Matrix:
        """Return all the numeric columns `numbers` after their transforms and `row_steps`."""
        return apply_row_steps(self.apply_transforms(Batch(numbers, ())).numbers, self.row_steps)

    def apply_transforms(self, batch: Batch) -> Batch:
        """Return a copy of `batch` with each numeric column's transform applied."""
        numbers = batch.numbers.copy(order="K")
        for transform, indices in self.indices_by_transform.items():
            columns = slice(None) if len(indices) == numbers.shape[1] else indices
            numbers[:, columns] = TRANSFORMS[transform].apply(numbers[:, columns])
        return replace(batch, numbers=numbers)

    def _apply_row_steps(self, batch: Batch) -> Batch:
        numbers = apply_row_steps(batch.numbers, self.row_steps)
        if len(self.numeric_feature_indices) < numbers.shape[1]:
            numbers = numbers[:, self.numeric_feature_indices]
        return replace(batch, numbers=numbers)


def _sort_levels(levels: Sequence[str]) -> tuple[str, ...]:
    """Sort `levels` with `MISSING_LEVEL` last, since the first becomes the reference level."""
    return tuple(sorted(levels, key=lambda level: (level == MISSING_LEVEL, level)))


class DummyEncoder:
    """The step that converts each text column to a 0/1 feature for each of its dummies."""

    def __init__(self, encoder: FeatureEncoder) -> None:
        self._columns = encoder.text_columns
        self._is_numeric = encoder.is_numeric
        first_keys = [
            (column.name, column.dummies[0] if column.dummies else "") for column in self._columns
        ]
        self._start_indices = find_indices(first_keys, encoder.feature_keys)
        self._dummy_indices = [
            find_indices(column.levels or (), column.dummies) for column in self._columns
        ]

    def __call__(self, batch: Batch) -> Batch:
        x = np.zeros((len(batch), len(self._is_numeric)))
        x[:, self._is_numeric] = batch.numbers
        row_starts = np.arange(len(batch)) * x.shape[1]
        for index, (column, text) in enumerate(zip(self._columns, batch.categoricals, strict=True)):
            codes = column.encode_levels(text)
            start = self._start_indices[index]
            dummy_indices = np.append(self._dummy_indices[index], -1)[codes]
            x.ravel()[(row_starts + start + dummy_indices)[dummy_indices >= 0]] = 1
            if codes.min(initial=0) < 0:
                x[codes < 0, start : start + len(column.dummies)] = np.nan
        return replace(batch, numbers=x, categoricals=())
