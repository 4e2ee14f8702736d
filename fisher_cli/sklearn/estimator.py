"""The estimator: scikit-learn's conventions, on the same steps as `fit` and `predict`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Self, Unpack, override

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from fisher_cli import api
from fisher_cli.data.batch import Categorical, find_indices
from fisher_cli.dataset.dataset import SERIAL_WORKERS, Dataset
from fisher_cli.dataset.imputation import compute_labelled_moments
from fisher_cli.execution.blas import open_blas_limited_executor
from fisher_cli.io.header import Header
from fisher_cli.io.label_types import infer_label_type_from_text, restore_class_types
from fisher_cli.messages.errors import DataError, FisherError, check_usage
from fisher_cli.messages.python import use_python_messages
from fisher_cli.messages.syntax import PYTHON
from fisher_cli.messages.text import Option
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.predictor import Predictor
from fisher_cli.names import normalize_text
from fisher_cli.options import (
    HYPERPARAMETERS,
    ColumnOptions,
    FitOptions,
    FoldOptions,
    ReadOptions,
    SavedReadOptions,
    ThreadOptions,
)
from fisher_cli.options.estimator import EstimatorOptions
from fisher_cli.options.keywords import EstimatorKeywords
from fisher_cli.options.python_types import Path
from fisher_cli.records import replace
from fisher_cli.sampling.sampling_units import estimate_unit_fractions
from fisher_cli.sklearn import columns, targets
from fisher_cli.sklearn.attributes import FittedAttributes
from fisher_cli.sklearn.parameters import infer_parameters
from fisher_cli.sklearn.rows import ArraySource
from fisher_cli.sklearn.signature import PARAMETER_DEFAULTS, declare_parameters
from fisher_cli.stats.arrays import Indices, Matrix, softmax
from fisher_cli.stats.classifier import Predictions
from fisher_cli.training.errors import NoFeaturesSelectedError
from fisher_cli.training.fit import fit_model


@declare_parameters
class FisherDiscriminant(
    FittedAttributes,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    ClassifierMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Fisher's discriminant, as a classifier and a transformer.

    It uses every column of `X`. In a DataFrame, text, booleans and categories become dummies.
    The parameters are keywords of `fisher_cli.fit`, and a list gives candidates for a search.
    `priors` can also be a list in the order of `classes_`, and `jobs` can be -1 for every core.
    """

    # With metadata routing, the groups of a splitter also reach `fit`, and need no request.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    _fitted_model: FittedModel | None = None
    _moments: LabelledMoments | None = None
    _unfitted_reason = "Call fit first."

    def __init__(self, **parameters: Unpack[EstimatorKeywords]) -> None:
        for name in parameters.keys() - PARAMETER_DEFAULTS.keys():
            raise TypeError(f"FisherDiscriminant() got an unexpected keyword argument {name!r}")
        for name, value in {**PARAMETER_DEFAULTS, **parameters}.items():
            setattr(self, name, value)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model to all the rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their classes.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights. Unless `weight_type` says otherwise, an integer repeats its row.
        groups : array-like of shape (n_rows,), optional
            Their sampling units. Each stays in one fold wherever rows are held out.

        Returns
        -------
        self
        """
        with _raise_value_errors():
            self._fitted_model = self._moments = None
            source, labels = self._read_training_rows(X, y, sample_weight, reset=True)
            source = replace(source, groups=targets.hash_groups(groups, len(source.x)))
            self.classes_ = targets.sort_labels(labels)
            options = self._create_fit_options(self.classes_)
            labelled_moments = self._compute_moments(source, options)
            from_all_rows = bool(options.option_requiring_rows or options.needs_class_scatters)
            sampled_rows, row_counts = source.draw_sample(from_all_rows=from_all_rows)
            unit_fractions = estimate_unit_fractions(
                sampled_rows, labelled_moments.encoder, labelled_moments.classes, row_counts
            )
            self._moments = replace(labelled_moments, unit_fractions=unit_fractions)
            self._fit_moments(options, Dataset(source, sampler=lambda: sampled_rows))
        return self

    def _check_partial_fit(self) -> bool:
        has_candidates = any(np.size(getattr(self, name)) > 1 for name in HYPERPARAMETERS)
        if self.auto or self.kernel or self.recall is not None or has_candidates:
            raise AttributeError("A kernel, a search and `recall` need all the rows at once.")
        if self.calibration == "always":
            raise AttributeError("calibration='always' needs all the rows at once.")
        return True

    @available_if(_check_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to those fitted so far.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            More training rows.
        y : array-like of shape (n_rows,)
            Their classes.
        classes : array-like of shape (n_classes,), optional
            Every class that any call may have.
        sample_weight : array-like of shape (n_rows,), optional
            The weights of the rows.

        Returns
        -------
        self
        """
        with _raise_value_errors():
            is_first_call = self._moments is None
            if is_first_call and self._fitted_model is not None:
                raise ValueError("A loaded model has no moments to add to.")
            source, labels = self._read_training_rows(X, y, sample_weight, reset=is_first_call)
            if classes is not None and not np.isin(labels, np.asarray(classes)).all():
                raise ValueError("y has a label that is not in classes.")
            all_classes = np.asarray(labels if classes is None else classes)
            if not is_first_call:
                all_classes = targets.merge_labels(self.classes_, all_classes)
            all_classes = targets.sort_labels(all_classes)
            # The names follow the type of `classes_`, which may differ from that of `y`.
            names = targets.format_class_names(all_classes[np.searchsorted(all_classes, labels)])
            assert source.labels is not None
            source = replace(source, labels=replace(source.labels, levels=names))
            options = self._create_fit_options(all_classes)
            labelled_moments = self._compute_moments(source, options)
            self.classes_ = all_classes
            self._moments = (
                labelled_moments if self._moments is None else self._moments + labelled_moments
            )
            self._fitted_model = None
            try:
                self._fit_moments(options, None)
            except DataError as error:  # later rows may supply what is lacking
                self._unfitted_reason = PYTHON.render(error.text)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's class, under any costs or cut-off.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        predictor = self._create_predictor()
        classes = self.classes_[self._class_indices]

        def predict_labels(x: Matrix) -> NDArray[Any]:
            indices = predictor.predict_classes(x)
            _check_scored(indices)
            return np.asarray(classes.take(indices))

        return self._map_features(X, predict_labels, predictor)

    def predict_proba(self, X: Any) -> Matrix:
        """Estimate each row's probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        predictor = self._create_predictor()

        def compute_probabilities(x: Matrix) -> Matrix:
            return softmax(self._get_class_values(predictor.predict(x))).T

        return self._map_features(X, compute_probabilities, predictor)

    def predict_log_proba(self, X: Any) -> Matrix:
        """Estimate the log probabilities, which stay finite where the probabilities round to 0.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        predictor = self._create_predictor()

        def compute_log_probabilities(x: Matrix) -> Matrix:
            log_posteriors = self._get_class_values(predictor.predict(x))
            log_posteriors -= log_posteriors.max(axis=0)
            return np.asarray(log_posteriors - np.log(np.exp(log_posteriors).sum(axis=0))).T

        return self._map_features(X, compute_log_probabilities, predictor)

    def decision_function(self, X: Any) -> Matrix:
        """Compute the values by which `predict` decides.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            The class with the highest value is predicted; of two, the second if it is above 0.
        """
        predictor = self._create_predictor()

        def compute_values(x: Matrix) -> Matrix:
            values = self._get_class_values(predictor.decision_function(x))
            return values[1] - values[0] if len(values) == 2 else values.T

        return self._map_features(X, compute_values, predictor)

    def transform(self, X: Any) -> Matrix:
        """Compute each row's scores on the discriminant axes.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_axes)
        """
        predictor = self._create_predictor()
        axis_count = self._n_features_out

        def compute_scores(x: Matrix) -> Matrix:
            return predictor.classifier.compute_scores(predictor.impute(x))[:, :axis_count]

        return self._map_features(X, compute_scores, predictor)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Return the names of the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of shape (n_columns,), optional
            Only checked against the names seen in `fit`.

        Returns
        -------
        ndarray of shape (n_axes,)
            `LD1`, `LD2`, ...
        """
        axis_count = len(super().get_feature_names_out(input_features))
        return np.array(self._get_model().axis_names[:axis_count], object)

    def save(self, path: Path) -> None:
        """Write a model that the command reads. An array's columns are named `x0`, `x1`, ...

        Parameters
        ----------
        path : path
            The JSON file.
        """
        self.model_.save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Create a fitted estimator from a saved model, with the parameters of its kind.

        Parameters
        ----------
        path : path
            The JSON file.

        Returns
        -------
        FisherDiscriminant
        """
        model = api.load(path).fitted_model
        label_type = model.label_type or infer_label_type_from_text(model.classes)
        classes = np.asarray(restore_class_types(model.classes, label_type, None))
        names = model.encoder.column_names
        estimator = cls(**infer_parameters(model, classes.tolist()))
        estimator.classes_ = targets.sort_labels(classes)
        estimator._class_indices = find_indices(classes.tolist(), estimator.classes_.tolist())
        estimator._fitted_model = replace(model, label_type=label_type)
        estimator._input_encoder = model.encoder
        estimator.n_features_in_ = len(names)
        if names != columns.create_array_names(len(names)):
            estimator.feature_names_in_ = np.array(names, object)
        return estimator

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """Avoid inspecting the signature, which a grid search would do many times for each fit."""
        if cls.__init__ is FisherDiscriminant.__init__:
            return sorted(PARAMETER_DEFAULTS)
        return list(super()._get_param_names())

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_model is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._imputes
        tags.classifier_tags.multi_class = not self._needs_two_classes
        return tags

    @property
    def _needs_two_classes(self) -> bool:
        has_class = any(value is not None for value in (self.positive, self.cutoff, self.recall))
        return has_class or self.threshold not in ("bayes", None)

    @property
    def _imputes(self) -> bool:
        return bool(self.missing == "fill")

    @property
    def _thread_count(self) -> int | None:
        return None if self.jobs == -1 else self.jobs

    @property
    @override
    def _n_features_out(self) -> int:
        axis_names = self._get_model().axis_names
        self._check_component_count(len(axis_names))
        return len(axis_names[: self.n_components])

    @override
    def _get_model(self) -> FittedModel:
        if self._fitted_model is None:
            raise NotFittedError(
                f"This FisherDiscriminant is not fitted yet. {self._unfitted_reason}"
            )
        return self._fitted_model

    def _create_fit_options(self, classes: NDArray[Any]) -> FitOptions:
        """Validate the parameters, and return those that are options of `fit`."""
        parameters = dict(vars(self))
        if isinstance(self.priors, list | tuple | np.ndarray):
            check_usage(
                len(self.priors) == len(classes),
                "invalid-option-value",
                t"{Option('priors')} needs a value for each of the {len(classes):,} classes.",
            )
            parameters["priors"] = dict(zip(classes, self.priors, strict=True))
        EstimatorOptions.from_python(parameters)
        ThreadOptions.from_python({"jobs": self._thread_count})
        return FitOptions.from_python(parameters)

    def _create_read_options(self, model: FittedModel | None = None) -> ReadOptions:
        """Return the options for the rows that `model` predicts, or else for training rows."""
        saved = model.saved_options if model else SavedReadOptions()
        na = model.na if model else ()
        if self.na is not None:
            na = (*na, *ReadOptions.from_python({"na": self.na}).na)
        if model is None and self.column_na is not None:
            options = ReadOptions.from_python({"column_na": self.column_na})
            header = Header("X", tuple(self._input_encoder.column_names))
            saved = replace(saved, column_na=header.resolve_sentinels_by_name(options))
        missing: Any = "fill" if self._imputes else "error"
        return ReadOptions(missing=missing, na=na, ignore_case=saved.ignore_case, saved=saved)

    def _validate_x(self, X: Any, *, reset: bool) -> Any:
        """Return an array of numbers in its own dtype, or a DataFrame as it is."""
        X = columns.convert_polars_frame(X)
        is_numeric_array = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"
        if (is_numeric_array or isinstance(X, pd.DataFrame)) and X.size:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, ensure_all_finite=False)

    def _read_training_rows(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool
    ) -> tuple[ArraySource, NDArray[Any]]:
        """Return the validated rows, and the distinct labels of `y`."""
        x = self._validate_x(X, reset=reset)
        codes, labels = targets.encode_labels(y, len(x))
        column_options = ColumnOptions.from_python(vars(self))
        if reset:
            self._input_encoder = _create_encoder(x, column_options)
            name = getattr(y, "name", None)
            self._label = "label" if name is None else normalize_text(str(name))
        weights = targets.convert_weights(sample_weight, len(x))
        weight_type = None if weights is None else column_options.weight_type
        if weight_type == "frequency" and weights is not None and (weights % 1).any():
            raise ValueError("weight_type='frequency' needs integers in sample_weight.")
        source = ArraySource(
            x=x,
            names=self._input_encoder.column_names,
            encoder=self._input_encoder,
            options=self._create_read_options(),
            jobs=self._thread_count,
            labels=Categorical(codes, targets.format_class_names(labels)),
            weights=weights,
            weight_type=weight_type,
        )
        return source, labels

    def _compute_moments(self, source: ArraySource, options: FitOptions) -> LabelledMoments:
        labelled_moments = compute_labelled_moments(
            Dataset(source),
            self._label,
            source.encoder,
            by_class=(options.needs_class_scatters and not options.auto) or None,
            imputes=self._imputes,
        )
        saved_options = replace(
            labelled_moments.saved_options, column_na=source.options.saved.column_na
        )
        return replace(labelled_moments, na=tuple(source.options.na), saved_options=saved_options)

    def _fit_moments(self, options: FitOptions, rows: Dataset | None) -> None:
        labelled_moments = self._moments
        assert labelled_moments is not None
        if len(labelled_moments.classes) > 2 and self._needs_two_classes:
            raise ValueError(
                "Only binary classification is supported with `positive`, `threshold`, `cutoff` or "
                f"`recall`, and y has {len(labelled_moments.classes):,} classes."
            )
        feature_count = labelled_moments.encoder.n_features
        if option := options.find_excess_count(feature_count):
            raise ValueError(f"`{option.name}` is more than the {feature_count:,} feature(s) of X.")
        fold_options = FoldOptions.from_python(vars(self))
        with (
            open_blas_limited_executor(self._thread_count)
            if options.option_requiring_rows
            else nullcontext(SERIAL_WORKERS)
        ) as workers:
            try:
                model, result = fit_model(labelled_moments, options, rows, fold_options, workers)
            except NoFeaturesSelectedError:  # which must not fail a grid search
                options = replace(options, min_features=1)
                model, result = fit_model(labelled_moments, options, rows, fold_options, workers)
        if rows is not None:  # `transform` checks after `partial_fit`, which can add classes
            self._check_component_count(len(model.axis_names))
        if result.options.added_steps:  # `features_` and `means_` must be those of the model
            self._moments = result.labelled_moments
        self._class_indices = find_indices(model.classes, targets.format_class_names(self.classes_))
        self._fitted_model = model

    def _check_component_count(self, axis_count: int) -> None:
        if (self.n_components or 0) > axis_count:
            raise ValueError(
                f"n_components={self.n_components} is more than the number of axes, {axis_count}. "
                "That is at most the number of features, and one less than the number of classes."
            )

    def _create_predictor(self) -> Predictor:
        return self._get_model().create_predictor(imputes=self._imputes)

    def _get_class_values(self, predictions: Predictions) -> Matrix:
        """Return the values of `predictions` in the order of `classes_`, if every row has some."""
        _check_scored(predictions.classes)
        return self._expand_classes(predictions.log_posteriors, -np.inf)

    def _map_features(
        self, X: Any, function: Callable[[Matrix], NDArray[Any]], predictor: Predictor
    ) -> NDArray[Any]:
        model = self._get_model()
        with _raise_value_errors():
            is_loaded = self._moments is None
            if is_loaded:  # so `X` may have columns that the model left out
                X = columns.convert_polars_frame(X)
                X = columns.select_columns(X, model.encoder.column_names)
            is_matched_by_name = is_loaded and isinstance(X, pd.DataFrame) and len(X)
            source = ArraySource(
                x=X if is_matched_by_name else self._validate_x(X, reset=False),
                names=self._input_encoder.column_names,
                encoder=model.encoder,
                options=self._create_read_options(model),
                jobs=self._thread_count,
            )
            return source.map_features(function, predictor)


def _create_encoder(x: Any, options: ColumnOptions) -> FeatureEncoder:
    encoder = columns.infer_columns(x)
    if not options.list_non_default_options():  # the usual case, which a grid search repeats
        return encoder
    return columns.apply_column_options(encoder, options)


def _check_scored(classes: Indices) -> None:
    if classes.min() < 0:
        raise ValueError("A row has no value at all, or lies too far out to score.")


@contextmanager
def _raise_value_errors() -> Iterator[None]:
    """Log warnings, and raise errors as the `ValueError` that scikit-learn expects."""
    try:
        with use_python_messages():
            yield
    except FisherError as error:
        raise ValueError(str(error)) from None
