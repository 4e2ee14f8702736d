"""The parameters that would fit a saved model's kind again, so that `clone` keeps it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fisher_cli.data.number_format import NumberFormat
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.transforms import TRANSFORM_OPTIONS
from fisher_cli.options.preprocessing import format_steps
from fisher_cli.stats.quadratic import QuadraticDiscriminant


def infer_parameters(model: FittedModel, classes: Sequence[Any]) -> dict[str, Any]:
    """Return the parameters of `model`, whose `classes` are given in their own type.

    A search is replaced by the candidate that it chose.
    """
    return {
        "missing": "fill" if model.saved_options.imputes else "error",
        **_infer_column_parameters(model),
        **_infer_method_parameters(model),
        **_infer_decision_parameters(model, classes),
    }


def _infer_column_parameters(model: FittedModel) -> dict[str, Any]:
    encoder = model.encoder
    is_number = NumberFormat().is_plain_number
    parameters: dict[str, Any] = {
        "categorical": [
            column.name
            for column in encoder.text_columns
            if any(map(is_number, column.levels or ()))
        ],
        "preprocess": format_steps(encoder.preprocessing),
        "na": list(model.na),
        "column_na": {
            name: list(sentinels)
            for name, sentinels in model.saved_options.column_na.items()
            if name in encoder.column_names
        },
    }
    for name, transform in encoder.transforms.items():
        if transform in TRANSFORM_OPTIONS:
            parameters.setdefault(transform, []).append(name)
    return {name: values for name, values in parameters.items() if values}


def _infer_method_parameters(model: FittedModel) -> dict[str, Any]:
    if kernel := model.kernel:
        return {
            "kernel": True,
            "ridge": kernel.ridge,
            "bandwidth": kernel.landmarks.bandwidth,
            "landmarks": len(kernel.landmarks),
        }
    diagnostics = model.diagnostics
    parameters: dict[str, Any] = {}
    if components := diagnostics.components:
        parameters[components.method] = components.count
    if selection := diagnostics.selection:
        name = "select" if selection.method == "ranking" else "max_features"
        parameters[name] = len(model.encoder.feature_keys)
    if model.classifier.calibration.offsets is not None:
        parameters["calibration"] = "always"
    elif model.is_overconfident:
        parameters["calibration"] = "none"
    discriminant = model.classifier.discriminant
    if isinstance(discriminant, QuadraticDiscriminant):
        if discriminant.pooling:
            parameters["pooling"] = discriminant.pooling
        else:
            parameters["quadratic"] = True
            # A given shrinkage would turn off the automatic pooling of a small class.
            if any(covariance.pooling for covariance in discriminant.class_covariances):
                return parameters
    would_shrink = "select" in parameters or (diagnostics.has_too_few_rows and not selection)
    would_shrink = would_shrink and not components
    parameters["shrinkage"] = diagnostics.shrinkage or (0.0 if would_shrink else None)
    return parameters


def _infer_decision_parameters(model: FittedModel, classes: Sequence[Any]) -> dict[str, Any]:
    classifier = model.classifier
    parameters: dict[str, Any] = {}
    if not classifier.has_proportional_priors:
        parameters["priors"] = dict(zip(classes, classifier.priors.tolist(), strict=True))
    if classifier.costs is not None:
        parameters["cost"] = {
            (classes[true], classes[predicted]): float(cost)
            for (true, predicted), cost in np.ndenumerate(classifier.costs)
            if true != predicted
        }
    if len(classes) == 2 and not classifier.positive_index:
        parameters["positive"] = classes[0]
    if classifier.cutoff:
        class_index, cutoff = classifier.cutoff
        name = "recall" if model.recall else "cutoff"
        parameters[name] = {classes[class_index]: model.recall or cutoff}
    elif rule := classifier.rule:
        is_numeric = rule.threshold_rule == "given"
        parameters["threshold"] = rule.threshold if is_numeric else rule.threshold_rule
    return parameters
