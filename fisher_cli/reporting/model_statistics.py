"""A model's statistical tables under their JSON keys, without those that are invalid for it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fisher_cli.messages.formatting import pluralize
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.labelled_moments import should_keep_class_scatters
from fisher_cli.records import Record, field
from fisher_cli.reporting.components import describe_components, list_component_records
from fisher_cli.reporting.rule import describe_calibration
from fisher_cli.stats import inference, manova
from fisher_cli.stats.arrays import Vector, to_python_counts
from fisher_cli.stats.fisher import compute_degrees_of_freedom
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.training.fit_warnings import describe_sample_size

# A sentence, and the keys of the tables that it qualifies.
type _Caveat = tuple[str, list[str]]

OVERCONFIDENCE_NOTE = (
    "There are few rows per feature, and none were held out, so the distances and probabilities "
    "are optimistically biased. Fit again from CSV."
)
_HELD_OUT_NOTE = "Estimated from held-out rows."
_RANK_DEFICIENCY_NOTE = "Some features are constant or collinear, so these are not unique."
_SELECTION_BIAS_NOTE = "The features were selected on these rows, so the p-values are too small."
_PERFECT_SEPARATION_REASON = "some features separate classes perfectly"
_PREPROCESSED_NOTE = "For the preprocessed features, and not in the input's units."
_UNIT_TABLE_KEYS = (
    "group_means",
    "group_sds",
    "pooled_covariance",
    "raw_coefficients",
    "classification_functions",
    "rule",
)
_F_TEST_KEYS = ("multivariate_tests", "pairwise_tests")
# The tests of all features together, which share their assumptions.
_JOINT_TEST_KEYS = ("wilks_tests", *_F_TEST_KEYS)
_COEFFICIENT_TABLE_KEYS = (
    "raw_coefficients",
    "raw_constants",
    "standardized_coefficients",
    "structure_matrix",
)


def compute_model_statistics(model: FittedModel) -> dict[str, Any]:
    """Return the tables by key. `notes` has, by key, a table's caveats or why it is omitted."""
    traits = _get_kind_traits(model)
    omission_reasons = _collect_omission_reasons(model, traits)
    statistics = {
        key: compute_table()
        for key, compute_table in _get_table_functions(model).items()
        if key not in omission_reasons
    }
    if rule := model.classifier.linear_rule:
        positive = model.classes[model.classifier.positive_index]
        statistics["rule"] = {"positive": positive, "w": rule.w, "threshold": rule.threshold}
    statistics |= traits.extra_tables
    if components := model.diagnostics.components:
        if records := list_component_records(components):
            statistics["components"] = records
        if components.vip is not None:
            statistics["vip"] = components.vip
    if search := model.search_result:
        statistics["search"] = {"metric": search.metric, "candidates": search.to_records()}

    caveats = [*_iter_effect_size_caveats(model, traits), *_iter_test_caveats(model)]
    if model.encoder.row_steps:
        statistics["preprocess"] = list(map(str, model.encoder.preprocessing))
        caveats.append((_PREPROCESSED_NOTE, [key for key in _UNIT_TABLE_KEYS if key in statistics]))
    if "classification_functions" in statistics:
        caveats += _iter_classification_function_caveats(model)
    sentences_by_key: dict[str, list[str]] = {}
    for sentence, keys in caveats:
        for key in keys:
            sentences_by_key.setdefault(key, []).append(sentence)
    notes = {key: " ".join(sentences) for key, sentences in sentences_by_key.items()}
    notes |= {key: f"Left out, since {reason}." for key, reason in omission_reasons.items()}
    return statistics | {"notes": notes}


class _KindTraits(Record):
    """How the tables depend on the kind of model. The defaults are a linear model's.

    Attributes
    ----------
    omission_reasons : by key, why a table is invalid for this kind. They override other reasons.
    extra_tables : by key, the tables that only this kind has.
    requires_class_scatters : whether fitting computes each class's scatter, however large.
    has_held_out_eigenvalues : whether the eigenvalues are estimated from held-out rows.
    has_variance_floor : whether a perfectly separating feature is given a minimum variance.
    """

    omission_reasons: dict[str, str] = field(default_factory=dict)
    extra_tables: dict[str, Any] = field(default_factory=dict)
    requires_class_scatters: bool = False
    has_held_out_eigenvalues: bool = False
    has_variance_floor: bool = True


def _get_kind_traits(model: FittedModel) -> _KindTraits:
    if model.kernel:
        return _get_kernel_traits(model, model.kernel)
    if model.classifier.is_linear:
        return _KindTraits()
    return _KindTraits(_get_nonlinear_reasons(model), requires_class_scatters=True)


def _get_kernel_traits(model: FittedModel, kernel: KernelDiscriminant) -> _KindTraits:
    reasons = _get_nonlinear_reasons(model)
    reasons |= dict.fromkeys(_COEFFICIENT_TABLE_KEYS, "a kernel model has no feature coefficients")
    reasons |= dict.fromkeys(
        (*_JOINT_TEST_KEYS, "box_m"), "a kernel model does not assume normality"
    )
    importance = dict(zip(model.encoder.column_names, kernel.importance.tolist(), strict=True))
    return _KindTraits(
        omission_reasons=reasons,
        extra_tables={"permutation_importance": importance},
        has_held_out_eigenvalues=True,
        has_variance_floor=False,
    )


def _get_nonlinear_reasons(model: FittedModel) -> dict[str, str]:
    kind = model.classifier.discriminant.name
    reasons = {"classification_functions": f"a {kind} model does not classify by them"}
    if model.classifier.rule:
        reasons["rule"] = f"a {kind} model does not classify by it"
    return reasons


def _get_table_functions(model: FittedModel) -> dict[str, Callable[[], Any]]:
    """Return a function for each table, since one that must be omitted may fail to compute."""
    classifier = model.classifier
    diagnostics = model.diagnostics
    unit_counts = diagnostics.get_unit_counts(classifier)
    dof = round(compute_degrees_of_freedom(unit_counts), 9)
    # These are None only if the tables that use them are omitted.
    scatter: Any = diagnostics.within_scatter
    log_determinants: Any = diagnostics.log_determinants
    return {
        "label": lambda: model.label,
        "features": lambda: model.encoder.feature_names,
        "classes": lambda: list(model.classes),
        "counts": lambda: to_python_counts(classifier.counts),
        "group_means": lambda: classifier.means,
        "group_sds": lambda: diagnostics.class_std,
        "pooled_covariance": lambda: scatter / classifier.dof,
        "pooled_correlation": lambda: inference.compute_correlations(
            scatter, diagnostics.within_std
        ),
        "tolerance": lambda: compute_feature_tolerances(model),
        "eigenvalues": lambda: classifier.eigenvalues,
        "percent_of_variance": lambda: 100 * inference.compute_explained_variance_ratio(classifier),
        "canonical_correlations": lambda: inference.compute_canonical_correlations(
            classifier, diagnostics
        ),
        "multivariate_tests": lambda: manova.run_multivariate_tests(
            classifier.eigenvalues, diagnostics.rank, unit_counts
        ),
        "wilks_tests": lambda: inference.run_wilks_tests(
            classifier, diagnostics.rank, unit_counts.sum()
        ),
        "raw_coefficients": lambda: classifier.axes.T,
        "raw_constants": lambda: -classifier.axes @ classifier.center,
        "standardized_coefficients": lambda: (
            inference.compute_standardized_coefficients(classifier, diagnostics).T
        ),
        "structure_matrix": lambda: diagnostics.structure.T,
        "centroids": lambda: classifier.centroids,
        "classification_functions": lambda: inference.compute_classification_functions(
            classifier, diagnostics
        ),
        "univariate": lambda: _run_univariate_tests(model, dof),
        "box_m": lambda: inference.run_box_m_test(classifier, log_determinants, unit_counts),
        "squared_mahalanobis": lambda: inference.compute_squared_distances(classifier, diagnostics),
        "pairwise_tests": lambda: manova.run_pairwise_tests(
            inference.compute_centroid_distances(classifier), diagnostics.rank, unit_counts
        ),
        "stepwise": lambda: _run_stepwise_tests(model, dof),
    }


def compute_feature_tolerances(model: FittedModel) -> Vector:
    """Return the tolerance of each feature of `model`, which must store its scatter matrix."""
    scatter = model.diagnostics.within_scatter
    assert scatter is not None
    correlations = inference.compute_correlations(scatter, model.diagnostics.within_std)
    return manova.compute_tolerances(correlations)


def _run_univariate_tests(model: FittedModel, dof: float) -> list[dict[str, Any]]:
    class_count = len(model.classes)
    lambdas = inference.compute_univariate_lambdas(model.classifier, model.diagnostics)
    f_ratios = inference.compute_f_ratios(lambdas, class_count, dof)
    q_values = [None] * len(lambdas)
    selection = model.diagnostics.selection
    rejected_lambdas = selection.rejected_lambdas if selection else np.empty(0)
    if rejected_lambdas is not None:
        all_lambdas = np.append(lambdas, rejected_lambdas)
        q_values = inference.compute_q_values(all_lambdas, class_count, dof)[
            : len(lambdas)
        ].tolist()
    return [
        {
            "feature": name,
            "wilks_lambda": float(wilks_lambda),
            **inference.run_f_test(f_ratio, class_count - 1, dof),
            "q": q_value,
        }
        for name, wilks_lambda, f_ratio, q_value in zip(
            model.encoder.feature_names, lambdas, f_ratios, q_values, strict=True
        )
    ]


def _run_stepwise_tests(model: FittedModel, dof: float) -> list[dict[str, Any]]:
    return [
        {
            "entered": model.encoder.feature_names[step.feature_index],
            "wilks_lambda": step.wilks_lambda,
            **inference.run_f_test(step.f_to_enter, len(model.classes) - 1, dof - index),
        }
        for index, step in enumerate(model.diagnostics.selection_steps)
    ]


def _collect_omission_reasons(model: FittedModel, traits: _KindTraits) -> dict[str, str]:
    diagnostics = model.diagnostics
    reasons = {}
    if diagnostics.class_std is None:
        reasons["group_sds"] = "the model does not store each class's variances"
    if diagnostics.within_scatter is None:
        reason = "the model does not store the within-class scatter matrix, Sw"
        reasons |= dict.fromkeys(("pooled_covariance", "pooled_correlation", "tolerance"), reason)
    elif model.classifier.dof < len(model.encoder.feature_names):
        reasons["tolerance"] = "with fewer rows than features, every tolerance is 0"
    if diagnostics.shrinkage or diagnostics.is_separating.any():
        reason = "the covariance is shrunk" if diagnostics.shrinkage else _PERFECT_SEPARATION_REASON
        reasons["wilks_tests"] = f"{reason}, which invalidates the test"
    if diagnostics.components and diagnostics.components.method == "pls":
        reasons["wilks_tests"] = (
            "PLS components are fitted to the labels, which invalidates the test"
        )
    if diagnostics.log_determinants is None:
        shape = model.classifier.means.shape
        if traits.requires_class_scatters or should_keep_class_scatters(None, *shape):
            reasons["box_m"] = "a class's covariance is singular, or was not computed"
        else:
            reasons["box_m"] = "the class covariance matrices are too large to compute"
    if (unit_counts := diagnostics.unit_counts) is not None:
        reason = "there are too few sampling units for the number of features"
        if unit_counts.min() <= len(model.encoder.feature_names):
            reasons["box_m"] = reason
        if compute_degrees_of_freedom(unit_counts) < diagnostics.rank:
            reasons.setdefault("wilks_tests", reason)
    dof = compute_degrees_of_freedom(diagnostics.get_unit_counts(model.classifier))
    if "wilks_tests" in reasons or dof <= diagnostics.rank:
        reason = reasons.get("wilks_tests", "there are too few rows for the number of features")
        reasons |= dict.fromkeys(_F_TEST_KEYS, reason)
    return reasons | traits.omission_reasons


def _iter_effect_size_caveats(model: FittedModel, traits: _KindTraits) -> Iterator[_Caveat]:
    """Yield the caveats on the eigenvalues, correlations, distances and centroids."""
    diagnostics = model.diagnostics
    axis_keys = ["eigenvalues", "canonical_correlations"]
    # The tables that are computed from the fitted covariance, and not from held-out rows.
    fitted_keys = [*axis_keys, "squared_mahalanobis"]
    if diagnostics.held_out:
        fitted_keys = ["eigenvalues"]
        yield _HELD_OUT_NOTE, ["squared_mahalanobis"]
        if traits.has_held_out_eigenvalues:
            yield _HELD_OUT_NOTE, axis_keys
        else:
            yield "The canonical correlations are estimated from held-out rows.", axis_keys
            sentence = "The eigenvalues are from the training rows, and optimistically biased."
            yield sentence, ["eigenvalues"]
        sentence = (
            "From the training rows, and optimistically biased: new rows lie nearer the overall "
            "mean."
        )
        yield sentence, ["centroids"]
    elif diagnostics.has_too_few_rows:
        yield OVERCONFIDENCE_NOTE, [*fitted_keys, "centroids"]
    if diagnostics.shrinkage:
        shrinkage = f"shrunk by up to {diagnostics.shrinkage:.3g}"
        yield f"From a covariance {shrinkage}, so not the classical values.", fitted_keys
    elif diagnostics.is_separating.any() and traits.has_variance_floor:
        sentence = (
            f"Infinite where {_PERFECT_SEPARATION_REASON}; the value shown results from a lower "
            "bound on the variance."
        )
        yield sentence, fitted_keys
    if diagnostics.components:
        sentence = f"Computed on the {describe_components(diagnostics.components)}."
        yield sentence, [*fitted_keys, *_JOINT_TEST_KEYS]


def _iter_test_caveats(model: FittedModel) -> Iterator[_Caveat]:
    """Yield the caveats on the hypothesis tests, and on rank-deficient coefficients."""
    diagnostics = model.diagnostics
    is_regularized = diagnostics.components or diagnostics.shrinkage
    if diagnostics.rank < len(model.encoder.feature_names) and not is_regularized:
        sentence = f"The features span only {diagnostics.rank} dimensions, which the test uses."
        yield sentence, [*_JOINT_TEST_KEYS]
        yield _RANK_DEFICIENCY_NOTE, ["raw_coefficients", "standardized_coefficients"]
    if diagnostics.unit_counts is not None:
        size = describe_sample_size(model)
        sentence = f"The sample size is {size}, since rows are not independent."
        yield sentence, [*_JOINT_TEST_KEYS, "univariate", "stepwise", "box_m"]
    if selection := diagnostics.selection:
        yield _SELECTION_BIAS_NOTE, [*_JOINT_TEST_KEYS, "univariate", "stepwise"]
        sentence = "For q-values, fit the model again: this file lacks the other candidates."
        if selection.rejected_lambdas is not None:
            count = len(model.encoder.feature_names) + len(selection.rejected_lambdas)
            sentence = f"The q-values allow for that: they count all {count:,} candidates."
        yield sentence, ["univariate"]
    if model.imputed_row_count:
        rows = pluralize(model.imputed_row_count, "row")
        cause = f"Imputed values in {rows} are treated as observed"
        yield f"{cause}, so the p-values are too small.", [*_JOINT_TEST_KEYS, "univariate"]
        yield f"{cause}, which biases the class covariances towards equality.", ["box_m"]


def _iter_classification_function_caveats(model: FittedModel) -> Iterator[_Caveat]:
    classifier = model.classifier
    rule = classifier.rule
    keys = ["classification_functions"]
    if rule and (classifier.costs is not None or rule.threshold_rule != "bayes"):
        yield "The constants include the model's costs or threshold.", keys
    elif classifier.costs is not None:
        sentence = (
            "A class's probability is proportional to the exponential of its function. "
            f"{describe_calibration(classifier.calibration, len(model.classes), digits=9)}"
            "Predict the class with the lowest expected cost, the sum of probability × cost."
        )
        yield sentence, keys
    if inference.has_large_common_term(classifier, model.diagnostics):
        yield "A large term common to all classes is left out, to preserve precision.", keys
