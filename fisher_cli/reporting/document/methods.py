"""A paragraph for the methods section of a paper."""

from collections.abc import Iterator

from fisher_cli.data.group_patterns import describe_group
from fisher_cli.evaluation.inspection import Inspection
from fisher_cli.evaluation.results import Assessment, Evaluation
from fisher_cli.messages.formatting import format_names, pluralize, quote_names, quote_text
from fisher_cli.messages.quantities import (
    format_p_value,
    format_percent,
)
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.row_steps import describe_row_step
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.reporting.components import describe_components
from fisher_cli.reporting.evaluation import format_accuracy_interval
from fisher_cli.reporting.stability import describe_stability_method

_MAX_LISTED_NAMES = 8
_SELECTION_DESCRIPTIONS = {
    "ranking": "ranked by the t statistic of each class against the rest",
    "stepwise": "selected forward by Wilks' lambda",
}


def build_methods_paragraph(evaluation: Evaluation, version: str) -> str:
    """Describe the sample, the model and the validation of a cross-validated `evaluation`."""
    inspection = evaluation.inspection
    assessment = evaluation.assessment
    assert inspection is not None
    assert assessment is not None
    model = inspection.model
    variables = pluralize(len(inspection.input_encoder.columns), "variable")
    sample = pluralize(inspection.scored_count, "observation")
    if evaluation.weights_column:
        sample += f" weighted by {quote_text(evaluation.weights_column)}"
    sentences = [
        f"We used {_describe_model_type(model)} to separate the {len(model.classes):,} classes of "
        f"{quote_text(model.label)}, from {variables} in {sample} (fisher {version}).",
        *_describe_sample(evaluation, inspection, assessment),
        *_describe_sampling_units(model, assessment),
        *_describe_fitting(model),
        *_describe_decision_rule(model),
        *_describe_validation(model, assessment),
    ]
    return " ".join(sentences)


def _describe_model_type(model: FittedModel) -> str:
    if kernel := model.kernel:
        return (
            "kernel Fisher discriminant analysis (Mika et al., 1999), with a Gaussian kernel of "
            f"bandwidth {kernel.landmarks.bandwidth:g} on {len(kernel.landmarks):,} landmarks "
            f"and a ridge of {kernel.ridge:g},"
        )
    if pooling := getattr(model.classifier.discriminant, "pooling", 0):
        return f"regularised discriminant analysis (Friedman, 1989), with λ = {pooling:g},"
    if model.classifier.is_linear:
        return "linear discriminant analysis (Fisher, 1936)"
    return "quadratic discriminant analysis"


def _describe_sample(
    evaluation: Evaluation, inspection: Inspection, assessment: Assessment
) -> Iterator[str]:
    """Yield sentences on the excluded rows, the weights and the excluded levels."""
    skipped = evaluation.skipped
    if skipped.skipped_count:
        verb = "was" if skipped.skipped_count == 1 else "were"
        yield (
            f"Of {pluralize(skipped.read_count, 'observation')}, {skipped.skipped_count:,} with "
            f"missing values {verb} excluded."
        )
    if (zero_weight_count := skipped.used_count - inspection.scored_count) > 0:
        yield f"Observations of weight 0 ({zero_weight_count:,}) were excluded."
    if evaluation.weights_column and assessment.has_sampling_weights:
        sample_size = inspection.model.classifier.counts.sum()
        yield f"Weights were scaled to Kish's effective sample size, {sample_size:,.1f}."
    elif evaluation.weights_column:
        yield "Weights were treated as frequencies."
    if rare_features := evaluation.rare_features:
        yield f"Levels with one observation were not modelled: {format_names(rare_features)}."


def _describe_sampling_units(model: FittedModel, assessment: Assessment) -> Iterator[str]:
    has_dependent_rows = model.diagnostics.unit_counts is not None
    if group := assessment.group:
        yield f"Observations with the same {describe_group(group)} were held out together."
    elif has_dependent_rows:
        yield "Duplicate observations were counted once, as one sampling unit."
    if has_dependent_rows:
        assert assessment.sampling_unit_count is not None
        units = pluralize(round(assessment.sampling_unit_count), "sampling unit")
        yield f"Significance tests used a sample size of {units}."


def _describe_fitting(model: FittedModel) -> Iterator[str]:
    """Yield sentences on preprocessing, regularisation, calibration and model selection."""
    diagnostics = model.diagnostics
    encoder = model.encoder
    if encoder.text_columns:
        yield "Categorical variables were dummy-coded."
    for transform_name, transform in TRANSFORMS.items():
        names = [column.name for column in encoder.columns if column.transform == transform_name]
        if len(names) == len(encoder.numeric_names) > _MAX_LISTED_NAMES:
            yield f"The transform {transform.formula} was applied to every numeric variable."
        elif names:
            yield f"The transform {transform.formula} was applied to {format_names(names)}."
    if encoder.row_steps:
        steps = ", then ".join(map(describe_row_step, encoder.row_steps))
        yield f"Each observation's numeric variables were preprocessed by {steps}."
    if model.imputed_row_count:
        yield f"Missing values in {pluralize(model.imputed_row_count, 'observation')} were imputed."
    if selection := diagnostics.selection:
        count = len(set(encoder.feature_columns))
        selected = "1 was" if count == 1 else f"{count:,} were"
        yield f"Variables were {_SELECTION_DESCRIPTIONS[selection.method]}, and {selected} kept."
    if components := diagnostics.components:
        yield f"The standardised variables were reduced to {describe_components(components)}."
    if diagnostics.shrinkage:
        yield f"Covariances were shrunk toward their diagonal by {diagnostics.shrinkage:.3g}."
    if model.kernel or not model.classifier.calibration.is_identity:
        yield "Probabilities were calibrated on held-out observations."
    if model.search_result and len(model.search_result.candidates) > 1:
        candidate_count = len(model.search_result.candidates)
        yield f"The model was one of {candidate_count:,} candidates, chosen by five inner folds."


def _describe_decision_rule(model: FittedModel) -> Iterator[str]:
    classifier = model.classifier
    priors = "proportional to the classes' sizes"
    if not classifier.has_proportional_priors:
        priors = "equal" if len(set(classifier.priors)) == 1 else "set in advance"
    yield f"Prior probabilities were {priors}."
    if classifier.cutoff:
        class_index, cutoff = classifier.cutoff
        reason = f", chosen for a recall of {format_percent(model.recall)}" if model.recall else ""
        name = quote_names(model.classes)[model.classes[class_index]]
        yield f"The cut-off for {name} was {cutoff:.3g}{reason}."
    elif classifier.costs is not None:
        yield "Each observation was assigned to the class of least expected cost."
    elif classifier.rule and classifier.rule.threshold_rule != "bayes":
        rule = classifier.rule
        yield f"The threshold was {rule.threshold:.4g} ({rule.threshold_rule})."


def _describe_validation(model: FittedModel, assessment: Assessment) -> Iterator[str]:
    method = assessment.method[0].lower() + assessment.method[1:]
    if assessment.repetitions:
        method += f", repeated {pluralize(assessment.repetitions.count, 'time')}"
    steps = "every step of fitting"
    if _is_calibration_shared(model, assessment):
        steps += " but the calibration"
    yield f"Performance was estimated by {method}, with {steps} repeated in each fold."

    scores = assessment.scores
    bounds = format_accuracy_interval(scores)
    interval = f"95% Wilson interval {bounds}"
    if scores.design_effect > 1:
        interval = (
            f"95% interval {bounds}, by Wilson's method widened for a design effect of "
            f"{scores.design_effect:.3g}"
        )
    yield (
        f"Accuracy was {format_percent(scores.accuracy)} ({interval}), "
        f"and balanced accuracy {format_percent(scores.balanced_accuracy)}."
    )
    if test := assessment.permutation_test:
        permutations = pluralize(test.permutation_count, "permutation")
        yield f"In {permutations} of the labels, {format_p_value(test.p_value)}."
    if assessment.stability:
        yield describe_stability_method(assessment.stability)


def _is_calibration_shared(model: FittedModel, assessment: Assessment) -> bool:
    """Return whether all folds used one calibration, as leave-one-out in closed form does."""
    if not assessment.method.startswith("Leave-one-out"):
        return False
    refits_each_fold = model.diagnostics.has_too_few_rows or model.search_result or model.recall
    return not (refits_each_fold or model.classifier.calibration.is_identity)
