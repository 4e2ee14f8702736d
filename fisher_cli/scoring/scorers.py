"""The new columns that `project` and `predict` compute from a model's features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, override

import numpy as np

from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.formatting import pluralize
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.predictor import Predictor
from fisher_cli.model.typicality import create_distance_function, create_typicality_function
from fisher_cli.options import PredictOptions, ProjectOptions
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.discriminant import DistanceFunction, TypicalityFunction, compute_f_tail


class ScoredChunk(NamedTuple):
    """The new values of some rows."""

    classes: Indices | None  # None if there is no column `predicted`
    numbers: Matrix  # of shape (n_rows, n_numeric_columns)


class Scorer(ABC):
    """The columns that a command adds: any predicted class, numbers, any count, and any reasons."""

    model: FittedModel

    @property
    @abstractmethod
    def column_names(self) -> list[str]:
        """The names of the new columns."""

    @property
    def reason_count(self) -> int:
        """The number of text columns that come last."""
        return 0

    @property
    def counts_features(self) -> bool:
        """Whether the column `features_used` follows the numbers."""
        return False

    @abstractmethod
    def score_features(self, predictor: Predictor, x: Matrix) -> ScoredChunk:
        """Return the new values for the features `x`, by a `predictor` of `model`."""


class ProjectionScorer(Scorer, Record):
    """The columns of `project`."""

    model: FittedModel
    axis_count: int

    @classmethod
    def from_options(cls, model: FittedModel, options: ProjectOptions) -> ProjectionScorer:
        """Check `options` against `model`."""
        available_count = len(model.axis_names)
        axis_count = options.components or available_count
        check_usage(
            axis_count <= available_count,
            "too-few-axes",
            t"{Option('components', axis_count)}: the model has only "
            t"{pluralize(available_count, 'axis', 'axes')}.",
        )
        return cls(model, axis_count)

    @property
    @override
    def column_names(self) -> list[str]:
        names = self.model.axis_names[: self.axis_count]
        return [*names, "projection"] if self.model.classifier.rule else names

    @override
    def score_features(self, predictor: Predictor, x: Matrix) -> ScoredChunk:
        x = predictor.impute(x)
        scores = predictor.classifier.compute_scores(x)[:, : self.axis_count]
        if rule := predictor.classifier.rule:
            scores = np.vstack([scores.T, x @ rule.w]).T
        return ScoredChunk(None, scores)


class PredictionScorer(Scorer, Record):
    """The columns of `predict`."""

    model: FittedModel  # with the `cutoff` of `options` applied
    options: PredictOptions
    compute_typicality: TypicalityFunction | None
    measure_distances: DistanceFunction | None
    imputes: bool

    @classmethod
    def from_options(
        cls, model: FittedModel, options: PredictOptions, *, imputes: bool = False
    ) -> PredictionScorer:
        """Check `options` against `model`. If it `imputes`, each row's columns are counted."""
        if options.cutoff:
            model = model.with_cutoff(*options.cutoff)
        check_usage(
            not (options.reasons and model.encoder.row_steps),
            "conflicting-options",
            t"{Option('reasons')} names single columns, but this model has "
            t"{model.encoder.row_steps_option}, which combines the columns of each row.",
        )
        column_count = len(model.encoder.columns)
        check_usage(
            (options.reasons or 0) <= column_count,
            "too-few-columns",
            t"{Option('reasons', options.reasons)}: the model has only "
            t"{pluralize(column_count, 'column')}.",
        )
        compute_typicality = None
        measure_distances = None
        if options.distances:
            measure_distances = create_distance_function(model, Option("distances", True))
        if options.typicality or options.distances:
            option = Option("typicality" if options.typicality else "distances", True)
            compute_typicality = create_typicality_function(model, option)
        if options.min_confidence is not None and model.classifier.implied_costs is not None:
            emit_warning(
                "cost-weighted-confidence",
                t"With costs or a cut-off, {Option('min_confidence')} weights each probability by "
                t"its cost, and so leaves rows near the decision boundary empty. `confidence` "
                t"stays the plain probability.",
            )
        return cls(model, options, compute_typicality, measure_distances, imputes)

    @property
    @override
    def column_names(self) -> list[str]:
        classes = self.model.classes if self.options.probabilities else ()
        names = get_prediction_column_names(classes)
        if self.options.typicality:
            names.append("typicality")
        if self.options.distances:
            names += (
                f"{stem}_{name}" for stem in ("d2", "typicality") for name in self.model.classes
            )
        if self.counts_features:
            names.append("features_used")
        return names + [f"reason_{rank + 1}" for rank in range(self.reason_count)]

    @property
    @override
    def reason_count(self) -> int:
        return self.options.reasons or 0

    @property
    @override
    def counts_features(self) -> bool:
        return self.imputes

    @override
    def score_features(self, predictor: Predictor, x: Matrix) -> ScoredChunk:
        predictions = predictor.predict(x)
        classes = predictions.classes
        min_confidence = self.options.min_confidence
        if not self.options.probabilities and min_confidence is None:  # the usual, quicker case
            columns = [predictions.compute_confidence()]
        else:
            confidence, probabilities = predictions.compute_probabilities()
            columns = [confidence, probabilities.T] if self.options.probabilities else [confidence]
            if min_confidence is not None:
                weighted = self._compute_cost_weighted_confidence(
                    classes, confidence, probabilities
                )
                classes = np.where(weighted < min_confidence, -1, classes)
        if self.options.typicality:
            assert self.compute_typicality is not None
            columns.append(self.compute_typicality(x, predictions.classes))
        if self.options.distances:
            columns += self._compare_with_each_class(x)
        return ScoredChunk(classes, np.column_stack(columns))

    def _compare_with_each_class(self, x: Matrix) -> list[Vector]:
        """Return the squared distances of `x` from each class, followed by its typicalities."""
        assert self.measure_distances is not None
        assert self.compute_typicality is not None
        squared_distances = []
        typicalities = []
        for index, count in enumerate(self.model.classifier.counts):
            classes = np.full(len(x), index)
            distances = self.measure_distances(x, classes)
            squared_distances.append(distances.squared_distances)
            if self.model.diagnostics.held_out:
                typicalities.append(self.compute_typicality(x, classes))
            else:  # the same values, without measuring the distances again
                typicalities.append(distances.compute_p_values(count, compute_f_tail))
        return squared_distances + typicalities

    def _compute_cost_weighted_confidence(
        self, classes: Indices, confidence: Vector, probabilities: Matrix
    ) -> Vector:
        """Return the cost that each prediction avoids, over that plus the cost that it risks."""
        if (costs := self.model.classifier.implied_costs) is None:
            return confidence
        avoided = confidence * costs.sum(axis=1)[classes] / (len(costs) - 1)
        risked = (costs[:, classes] * probabilities).sum(axis=0)
        weighted_confidence: Vector = avoided / (avoided + risked)
        return weighted_confidence


def get_prediction_column_names(classes: Sequence[str]) -> list[str]:
    """Return the columns of a prediction, with a probability for each of `classes`."""
    return ["predicted", "confidence", *(f"p_{name}" for name in classes)]
