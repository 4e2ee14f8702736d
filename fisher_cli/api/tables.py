"""The tables of `explain` and `evaluate` as DataFrames."""

import numpy as np
import pandas as pd
from msgspec import to_builtins
from msgspec.structs import asdict

from fisher_cli.evaluation.results import Assessment
from fisher_cli.model.fitted import FittedModel
from fisher_cli.reporting.model_statistics import compute_model_statistics

# The tables that are lists of records, and the field that becomes the index of each.
_INDEX_FIELDS = {
    "multivariate_tests": "test",
    "wilks_tests": "functions",
    "univariate": "feature",
    "stepwise": "entered",
    "components": "component",
}


def build_model_tables(model: FittedModel, classes: pd.Index) -> dict[str, pd.DataFrame]:
    """Return the tables of `model` by their JSON keys, with `classes` as the class labels."""
    statistics = compute_model_statistics(model)
    classes = classes.rename(model.label)
    features = pd.Index(model.encoder.feature_names, name="feature")
    axes = pd.Index(model.axis_names, name="axis")
    matrix_labels = {
        "group_means": (classes, features),
        "group_sds": (classes, features),
        "pooled_covariance": (features, features),
        "pooled_correlation": (features, features),
        "raw_coefficients": (features, axes),
        "standardized_coefficients": (features, axes),
        "structure_matrix": (features, axes),
        "centroids": (classes, axes),
        "squared_mahalanobis": (classes, classes),
    }
    tables = {
        key: pd.DataFrame(statistics[key], index, columns)
        for key, (index, columns) in matrix_labels.items()
        if key in statistics
    }
    axis_keys = ("eigenvalues", "percent_of_variance", "canonical_correlations")
    tables["eigenvalues"] = pd.DataFrame({key: statistics[key] for key in axis_keys}, axes)
    tables["counts"] = pd.DataFrame({"rows": statistics["counts"]}, classes)
    if "raw_constants" in statistics:
        tables["raw_coefficients"].loc["(constant)"] = statistics["raw_constants"]
    if functions := statistics.get("classification_functions"):
        values = np.vstack([functions["coefficients"].T, functions["constants"]])
        tables["classification_functions"] = pd.DataFrame(
            values, [*features, "(constant)"], classes
        )
    for key, index_field in _INDEX_FIELDS.items():
        if statistics.get(key):
            tables[key] = pd.DataFrame(statistics[key]).set_index(index_field)
    for key in ("tolerance", "vip"):
        if key in statistics:
            tables[key] = pd.DataFrame({key: statistics[key]}, features)
    if tests := statistics.get("pairwise_tests"):
        first, second = np.triu_indices(len(classes), 1)
        pairs = pd.MultiIndex.from_arrays([classes[first], classes[second]], names=["class", "and"])
        columns = tests | {key: tests[key][first, second] for key in ("f", "p")}
        tables["pairwise_tests"] = pd.DataFrame(columns, pairs)
    if box_test := statistics.get("box_m"):
        tables["box_m"] = pd.DataFrame([box_test]).drop(columns="log_determinants")
    if importances := statistics.get("permutation_importance"):
        tables["permutation_importance"] = pd.Series(importances).to_frame("log_loss_rise")
    if search := statistics.get("search"):
        tables["search"] = pd.DataFrame(search["candidates"])
    for key, table in tables.items():
        if note := statistics["notes"].get(key):
            table.attrs["note"] = note
    return tables


def build_evaluation_tables(assessment: Assessment, classes: pd.Index) -> dict[str, pd.DataFrame]:
    """Return the tables of `assessment`, with `classes` as the class labels."""
    scores = assessment.scores
    true_classes = classes.rename(assessment.label)
    per_class = pd.DataFrame(list(map(asdict, scores.per_class.values())), true_classes)
    tables = {
        "confusion": pd.DataFrame(
            list(scores.confusion), true_classes, classes.rename("predicted")
        ),
        "per_class": per_class.assign(unscored=list(scores.unscored)),
    }
    if assessment.cutoffs is not None:
        tables["cutoffs"] = pd.DataFrame(list(map(asdict, assessment.cutoffs.points)))
    if assessment.stability is not None:
        features = to_builtins(assessment.stability.features)
        tables["stability"] = pd.DataFrame(features).set_index("feature")
    if assessment.repetitions is not None:
        repeated_scores = assessment.repetitions.scores
        tables["repeats"] = pd.DataFrame(
            {name: each.values for name, each in repeated_scores.items()}
        )
    return tables
