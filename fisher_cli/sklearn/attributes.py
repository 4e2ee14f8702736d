"""The fitted attributes of `LinearDiscriminantAnalysis`, from a model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fisher_cli.api import Model
from fisher_cli.data.batch import find_indices
from fisher_cli.io.label_types import detect_label_type
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.records import replace
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.discriminant import restore_pooled_covariance


class FittedAttributes:
    """Classes are in the order of `classes_`. An inapplicable attribute is an `AttributeError`."""

    classes_: NDArray[Any]
    _moments: LabelledMoments | None  # None in a loaded model
    _class_indices: Indices  # of the model's classes in `classes_`

    @property
    def model_(self) -> Model:
        """The model, for its explanation, tables and plots."""
        model = self._get_model()
        if self._moments is not None:
            saved_type = detect_label_type(pd.Series(self.classes_), model.classes)
            model = replace(model, label_type=saved_type)
        return Model(model)

    @property
    def features_(self) -> list[str]:
        """The columns of `coef_` and `means_`: those of `X`, with dummies in place of text."""
        model = self._get_model()
        if self._moments is None:
            return list(model.encoder.feature_names)
        return self._moments.encoder.drop_reference_levels()[0].feature_names

    @property
    def priors_(self) -> Vector:
        """The class priors, of shape (n_classes,)."""
        return self._expand_classes(self._get_model().classifier.priors.copy(), 0)

    @property
    def means_(self) -> Matrix:
        """The class means, of shape (n_classes, n_features)."""
        means = self._get_model().classifier.means.copy()
        if (labelled_moments := self._moments) is not None:
            means = labelled_moments.moments.means[
                :, labelled_moments.encoder.drop_reference_levels()[1]
            ]
        return self._expand_classes(means, np.nan)

    @property
    def xbar_(self) -> Vector:
        """The mean of the training rows, of shape (n_features,), on which `transform` centres."""
        counts = self._get_model().classifier.counts
        return np.asarray(counts @ self.means_[self._class_indices] / counts.sum())

    @property
    def scalings_(self) -> Matrix:
        """The axes, of shape (n_features, n_axes). `transform` is `(X - xbar_) @ scalings_`."""
        if (model := self._get_model()).kernel:
            raise AttributeError("A kernel model has no scalings_.")
        return self._expand_features(model.classifier.axes).T

    @property
    def explained_variance_ratio_(self) -> Vector:
        """Each axis's proportion of the between-class variance, of shape (n_axes,)."""
        ratios = inference.compute_explained_variance_ratio(self._get_model().classifier)
        return ratios[: self._n_features_out]

    @property
    def covariance_(self) -> Matrix:
        """The pooled covariance of the model's own features, over n − K and after shrinkage."""
        model = self._get_model()
        if (scatter := model.diagnostics.within_scatter) is None or not model.classifier.is_linear:
            raise AttributeError("Only a linear model that holds Sw has covariance_.")
        shrinkage = 0 if model.diagnostics.components else model.diagnostics.shrinkage
        covariance = restore_pooled_covariance(model.classifier, scatter, shrinkage)
        return covariance.compute_projected_covariance(np.eye(len(scatter)))

    @property
    def coef_(self) -> Matrix:
        """The weights, of shape (n_classes, n_features), or (1, n_features) for two classes."""
        return self._compute_linear_functions()[0]

    @property
    def intercept_(self) -> Vector:
        """The intercepts, of shape (n_classes,), or (1,) for two classes."""
        return self._compute_linear_functions()[1]

    @property
    def _n_features_out(self) -> int:
        raise NotImplementedError

    def _get_model(self) -> FittedModel:
        raise NotImplementedError

    def _compute_linear_functions(self) -> tuple[Matrix, Vector]:
        classifier = self._get_model().classifier
        if not classifier.is_linear:
            raise AttributeError("Only a linear model has coef_ and intercept_.")
        weights = classifier.class_weights
        constants = classifier.unsmoothed.compute_log_posteriors(classifier.center[None])[:, 0]
        constants = constants + classifier.decision_offsets - weights @ classifier.center
        weights = self._expand_features(self._expand_classes(weights, 0))
        constants = self._expand_classes(constants, -np.inf)
        if len(self.classes_) == 2:
            return np.diff(weights, axis=0), np.diff(constants)
        return weights, constants

    def _expand_classes(self, values: Matrix, fill_value: float) -> Matrix:
        """Return the rows of `values` in the order of `classes_`, which may have more classes."""
        if np.array_equal(self._class_indices, np.arange(len(self.classes_))):
            return values
        expanded = np.full((len(self.classes_), *values.shape[1:]), fill_value, float)
        expanded[self._class_indices] = values
        return expanded

    def _expand_features(self, values: Matrix) -> Matrix:
        """Add a column of zeros for each feature that was not selected."""
        features = self.features_
        expanded = np.zeros((len(values), len(features)))
        expanded[:, find_indices(self._get_model().encoder.feature_names, features)] = values
        return expanded
