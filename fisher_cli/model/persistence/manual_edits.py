"""Reconciling the threshold of a model file with manual edits to its priors, costs or weights."""

import numpy as np

from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Option
from fisher_cli.model.persistence.json_file import check_field
from fisher_cli.model.persistence.model_schema import CutoffEntry, ModelFile
from fisher_cli.model.priors import PRIOR_SUM_TOLERANCE
from fisher_cli.options import THRESHOLD_RULES
from fisher_cli.records import replace
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.fisher import compute_mean_difference


def apply_manual_edits(classifier: Classifier, file: ModelFile, source: str) -> Classifier:
    """Return `classifier`, which was read from `file`, with a consistent threshold.

    The threshold is recomputed from edited priors or costs, unless it or `w` was edited too.
    `source` names the file in messages.
    """
    costs = classifier.costs
    rule = classifier.rule
    check_field("priors", abs(classifier.priors.sum() - 1) < PRIOR_SUM_TOLERANCE)
    check_field("costs", costs is None or np.array_equal(costs == 0, np.eye(len(costs))))
    if file.cutoff:
        return _apply_cutoff(classifier, file.cutoff, file.classes)
    if rule is None:
        return classifier
    if not classifier.is_linear:
        return classifier.with_threshold(classifier.bayes_threshold)
    check_field("threshold_rule", rule.threshold_rule in (*THRESHOLD_RULES, "given"))
    check_field("costs", costs is None or rule.threshold_rule == "bayes")
    mean_difference = compute_mean_difference(classifier.means, classifier.positive_index)
    check_field("positive", rule.w @ mean_difference >= 0 or rule.criterion <= 0)

    is_bayes_threshold = _matches_threshold(classifier, classifier.bayes_threshold)
    if rule.threshold_rule != "bayes" or is_bayes_threshold:
        return classifier
    criterion_tolerance = 1e-12 * abs(rule.w) @ abs(mean_difference)
    has_fitted_w = abs(rule.w @ mean_difference - rule.criterion) <= criterion_tolerance
    if has_fitted_w and file.bayes_threshold == rule.threshold:
        return classifier.with_threshold(classifier.bayes_threshold)
    has_default_priors_and_costs = costs is None and classifier.has_proportional_priors
    if has_fitted_w and file.bayes_threshold is None and not has_default_priors_and_costs:
        raise DataError(
            "corrupt-file",
            t"{source} is damaged: its threshold does not follow from its priors and costs. "
            t"Fit it again with the {Option('priors')}, {Option('cost')} or "
            t"{Option('threshold')} that you want.",
        )
    return replace(classifier, rule=replace(rule, threshold_rule="given"))


def _apply_cutoff(
    classifier: Classifier, cutoff: CutoffEntry, classes: tuple[str, ...]
) -> Classifier:
    check_field("cutoff", len(classes) == 2 and cutoff.of in classes)
    adjusted = classifier.with_cutoff(classes.index(cutoff.of), cutoff.probability)
    # Either the cutoff or the threshold may have been edited, so they must agree.
    if classifier.rule and adjusted.rule and classifier.is_linear:
        check_field("threshold", _matches_threshold(classifier, adjusted.rule.threshold))
    return adjusted


def _matches_threshold(classifier: Classifier, threshold: float) -> bool:
    """Return whether `threshold` equals that of `classifier`, up to rounding error."""
    rule = classifier.rule
    assert rule is not None
    magnitude = float(abs(rule.w) @ abs(classifier.center) + abs(rule.threshold))
    log_odds_unit = classifier.log_odds_to_threshold(1) - classifier.log_odds_to_threshold(0)
    return bool(abs(rule.threshold - threshold) <= 1e-9 * log_odds_unit + 1e-13 * magnitude)
