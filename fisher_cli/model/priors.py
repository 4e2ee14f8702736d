"""Converting priors, costs and the positive class from class names to arrays in class order."""

from collections.abc import Sequence

import numpy as np

from fisher_cli.data.classes import find_class_index
from fisher_cli.messages.errors import DataError, check_usage
from fisher_cli.messages.formatting import quote_text, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.names import normalize_text
from fisher_cli.options import Cost, FitOptions, Priors
from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.solver import PriorsAndCosts

# Accepts thirds that are written as 0.33.
PRIOR_SUM_TOLERANCE = 0.011


def resolve_priors_and_costs(
    options: FitOptions, classes: Sequence[str], counts: Vector
) -> PriorsAndCosts:
    """Resolve the class names in `options` against `classes`, whose row counts are `counts`."""
    if len(classes) != 2:
        _check_no_binary_options(options, len(classes))
    cutoff = _resolve_class_value(options.cutoff, classes, Option("cutoff"))
    recall = _resolve_class_value(options.recall, classes, Option("recall"))
    positive_index = len(classes) - 1
    if options.positive is not None:
        positive_index = find_class_index(options.positive, classes, Option("positive"))
    priors = _resolve_priors(options.priors, classes, counts)
    costs = build_cost_matrix(options.cost, classes)
    return PriorsAndCosts(priors, costs, positive_index, cutoff=cutoff, recall=recall)


def _check_no_binary_options(options: FitOptions, class_count: int) -> None:
    """Raise a `UsageError` if `options` has one that applies only to two classes."""
    binary_options = [
        (options.positive is not None, Option("positive", options.positive)),
        (options.threshold != "bayes", Option("threshold", options.threshold)),
        (options.cutoff is not None, Option("cutoff")),
        (options.recall is not None, Option("recall")),
        (options.optimize == "auc", Option("optimize", "auc")),
    ]
    for is_given, option in binary_options:
        check_usage(
            not is_given,
            "needs-two-classes",
            t"{option} needs two classes, and there are {class_count}.",
        )


def _resolve_class_value(
    pair: tuple[str, float] | None, classes: Sequence[str], option: Option
) -> tuple[int, float] | None:
    """Replace the class name in `pair`, the value of `option`, with its index in `classes`."""
    if pair is None:
        return None
    name, value = pair
    return find_class_index(name, classes, option), value


def _resolve_priors(priors: Priors, classes: Sequence[str], counts: Vector) -> Vector:
    if isinstance(priors, str):
        weights = counts if priors == "proportional" else np.ones(len(classes))
        return weights / float(weights.sum())
    option = Option("priors")
    weights = np.zeros(len(classes))
    for name, prior in priors.items():
        weights[find_class_index(name, classes, option)] = prior
    if omitted := [name for name, prior in zip(classes, weights, strict=True) if not prior]:
        subject = select_plural_form(omitted, "class {}", "classes {}")
        raise DataError("missing-prior", t"{option} has no value for {subject}.")
    total = float(weights.sum())
    check_usage(
        abs(total - 1) < PRIOR_SUM_TOLERANCE,
        "invalid-option-value",
        t"{option} must sum to 1, not {total:g}.",
    )
    return weights / total


def build_cost_matrix(cost: Sequence[Cost], classes: Sequence[str]) -> Matrix | None:
    """Return the (true class, predicted class) matrix of costs, or None if `cost` is empty."""
    if not cost:
        return None
    option = Option("cost")
    costs = 1 - np.eye(len(classes))
    for candidate_pairs, value in cost:
        true_name, predicted_name = max(
            candidate_pairs, key=lambda pair: sum(normalize_text(name) in classes for name in pair)
        )
        true_index = find_class_index(true_name, classes, option)
        predicted_index = find_class_index(predicted_name, classes, option)
        check_usage(
            true_index != predicted_index,
            "invalid-option-value",
            t"{option} is for misclassifications, so its two classes must differ. Both are "
            t"{quote_text(classes[true_index])}.",
        )
        costs[true_index, predicted_index] = value
    return costs
