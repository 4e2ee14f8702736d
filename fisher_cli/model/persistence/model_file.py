"""Converting a model to and from the JSON that `model_schema` defines."""

from itertools import compress
from typing import Any

import numpy as np

from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.persistence import json_file
from fisher_cli.model.persistence.json_file import (
    check_field,
)
from fisher_cli.model.persistence.manual_edits import apply_manual_edits
from fisher_cli.model.persistence.model_schema import (
    FORMAT,
    CalibrationEntry,
    CandidateEntry,
    ComponentsEntry,
    CovarianceEntry,
    CutoffEntry,
    HeldOutEntry,
    KernelEntry,
    ModelFile,
    QuadraticEntry,
    SearchEntry,
    SelectionEntry,
    StepEntry,
)
from fisher_cli.model.search_result import Candidate, SearchResult
from fisher_cli.stats.arrays import Matrix, to_python_counts
from fisher_cli.stats.calibration import Calibration
from fisher_cli.stats.classifier import BinaryRule, Classifier
from fisher_cli.stats.components import Components, ComponentSummary
from fisher_cli.stats.covariance import Covariance
from fisher_cli.stats.diagnostics import Diagnostics
from fisher_cli.stats.discriminant import Discriminant, LinearDiscriminant
from fisher_cli.stats.fisher import compute_degrees_of_freedom, compute_mean_difference
from fisher_cli.stats.held_out import HeldOutScores
from fisher_cli.stats.hyperparameters import ReductionMethod
from fisher_cli.stats.kernel import KernelDiscriminant, Landmarks
from fisher_cli.stats.quadratic import ClassCovariance, QuadraticDiscriminant
from fisher_cli.stats.selection import Selection
from fisher_cli.stats.stepwise import SelectionStep


def dump_model(model: FittedModel) -> bytes:
    """Return the content of the JSON file of `model`."""
    classifier = model.classifier
    diagnostics = model.diagnostics
    features = model.encoder.feature_names
    file = ModelFile(
        label=model.label,
        classes=model.classes,
        label_type=model.label_type,
        counts=to_python_counts(classifier.counts),
        priors=classifier.priors,
        costs=classifier.costs,
        na=model.na,
        filled_rows=model.imputed_row_count or None,
        means=classifier.means,
        center=classifier.center,
        eigenvalues=classifier.eigenvalues,
        likelihood_scale=classifier.calibration.likelihood_scale,
        atypical_rate=diagnostics.atypical_rate,
        few_units=diagnostics.has_few_units or None,
        too_few_rows=bool(diagnostics.has_too_few_rows),
        shrinkage=diagnostics.shrinkage,
        rank=diagnostics.rank,
        separating=list(compress(features, diagnostics.is_separating)),
        steps=[
            StepEntry(features[step.feature_index], step.wilks_lambda, step.f_to_enter)
            for step in diagnostics.selection_steps
        ],
        within_sd=diagnostics.within_std,
        class_sd=diagnostics.class_std,
        log_determinants=diagnostics.log_determinants,
        within_scatter=diagnostics.within_scatter,
        **json_file.serialize_shared_fields(model.encoder, model.saved_options),
        **_serialize_components(diagnostics.components),
        **_serialize_discriminant(classifier.discriminant),
    )
    if (selection := diagnostics.selection) and selection.rejected_lambdas is not None:
        file.selection = SelectionEntry(selection.method, selection.rejected_lambdas)
    calibration = classifier.calibration
    if calibration.smoothing:
        file.calibration = CalibrationEntry(
            calibration.scale, calibration.smoothing, calibration.offsets, calibration.background
        )
        if calibration.background is not None:
            file.calibration.priors = classifier.priors
    if diagnostics.unit_counts is not None:
        file.units = to_python_counts(diagnostics.unit_counts)
    if not model.kernel:
        file.axes = classifier.axes
        file.structure = diagnostics.structure
        file.center_weights = diagnostics.center_weights
    if len(model.classes) == 2:
        file.positive = model.classes[classifier.positive_index]
    if classifier.cutoff:
        class_index, probability = classifier.cutoff
        file.cutoff = CutoffEntry(model.classes[class_index], probability, model.recall)
    if search := model.search_result:
        candidates = [CandidateEntry(*candidate) for candidate in search.candidates]
        file.search = SearchEntry(search.metric, search.chosen_index, candidates)
    if rule := classifier.linear_rule:
        file.w = rule.w
        file.criterion = rule.criterion
        file.threshold = rule.threshold
        file.threshold_rule = rule.threshold_rule
        file.bayes_threshold = classifier.bayes_threshold
    if held_out := diagnostics.held_out:
        file.held_out = HeldOutEntry(
            classes=to_python_counts(held_out.labels),
            weights=to_python_counts(held_out.weights),
            distances=held_out.distances,
            scores=held_out.scores,
            hashes=None if held_out.hashes is None else to_python_counts(held_out.hashes),
        )
    return json_file.dump_json(file)


def parse_model(data: bytes, source: str) -> FittedModel:
    """Validate and load `data`, a model file of any version. `source` names it in messages."""
    with json_file.translate_validation_errors(source):
        defaults = {"likelihood_scale": 1, "too_few_rows": False}
        file = json_file.load_json(data, source, FORMAT, schema=ModelFile, defaults=defaults)
        if file.version == 1:
            _migrate_version_1(file)
        encoder, saved_options = json_file.deserialize_shared_fields(file)
        classifier = apply_manual_edits(_read_classifier(file), file, source)
        diagnostics = _read_diagnostics(file)
        search_result = _read_search_result(file.search) if file.search else None
    return FittedModel(
        label=file.label,
        classes=file.classes,
        encoder=encoder,
        na=file.na,
        saved_options=saved_options,
        classifier=classifier,
        diagnostics=diagnostics,
        imputed_row_count=file.filled_rows or 0,
        recall=file.cutoff.recall if file.cutoff else None,
        search_result=search_result,
        label_type=file.label_type,
    )


def _migrate_version_1(file: ModelFile) -> None:
    """Set `too_few_rows` by the rule under which the model was fitted."""
    residual_dof = file.counts.sum() - len(file.counts)
    feature_count = int(np.count_nonzero(file.within_sd))
    file.too_few_rows = bool(residual_dof < feature_count * (2 if feature_count > 10 else 1))


def _serialize_components(components: ComponentSummary | None) -> dict[str, Any]:
    """Return the fields of `ModelFile` for `components`. Their method is the key of the count."""
    if components is None:
        return {}
    entry = None
    if components.variance_ratios is not None:
        entry = ComponentsEntry(
            components.variance_ratios, components.class_variance_ratios, components.vip
        )
    return {components.method: components.count, "components": entry}


def _serialize_discriminant(discriminant: Discriminant) -> dict[str, Any]:
    """Return the field of `ModelFile` for `discriminant`. A linear one needs none."""
    if isinstance(discriminant, KernelDiscriminant):
        return {"kernel": _serialize_kernel(discriminant)}
    if isinstance(discriminant, QuadraticDiscriminant):
        return {"quadratic": _serialize_quadratic(discriminant)}
    return {}


def _serialize_kernel(kernel: KernelDiscriminant) -> KernelEntry:
    return KernelEntry(
        bandwidth=kernel.landmarks.bandwidth,
        ridge=kernel.ridge,
        sd=kernel.landmarks.std,
        importance=kernel.importance,
        slopes=kernel.slopes,
        constants=kernel.constants,
        centroids=kernel.class_scores,
        offsets=kernel.offsets,
        landmark_classes=to_python_counts(kernel.landmarks.classes),
        axes=kernel.axes,
        landmarks=kernel.landmarks.rows,
        support_radius=kernel.support_radius,
    )


def _serialize_quadratic(quadratic: QuadraticDiscriminant) -> QuadraticEntry:
    covariances = [
        CovarianceEntry(
            shrinkage=item.shrinkage,
            pooling=item.pooling,
            log_determinant=item.log_determinant,
            scale=item.covariance.scale,
            values=item.covariance.eigenvalues,
            vectors=item.covariance.eigenvectors,
            rest=item.covariance.residual_variances,
        )
        for item in quadratic.class_covariances
    ]
    return QuadraticEntry(
        basis=quadratic.components.basis,
        used=to_python_counts(quadratic.feature_indices),
        classes=covariances,
        pooling=quadratic.pooling or None,
    )


def _read_discriminant(file: ModelFile) -> Discriminant:
    """Invert `_serialize_discriminant`."""
    if file.kernel:
        return _read_kernel(file.kernel, file)
    if file.quadratic:
        return _read_quadratic(file.quadratic, file)
    return LinearDiscriminant()


def _read_kernel(entry: KernelEntry, file: ModelFile) -> KernelDiscriminant:
    check_field("kernel", file.held_out and not file.quadratic)
    check_field("kernel", len(entry.landmarks) and entry.sd.any())
    check_field("importance", len(entry.importance) == len(file.columns))
    landmarks = Landmarks(
        rows=entry.landmarks,
        classes=entry.landmark_classes.astype(np.intp),
        center=file.center,
        std=entry.sd,
        bandwidth=entry.bandwidth,
    )
    return KernelDiscriminant(
        landmarks=landmarks,
        ridge=entry.ridge,
        axes=entry.axes,
        offsets=entry.offsets,
        slopes=entry.slopes,
        constants=entry.constants,
        class_scores=entry.centroids,
        importance=entry.importance,
        support_radius=entry.support_radius,
    )


def _read_quadratic(entry: QuadraticEntry, file: ModelFile) -> QuadraticDiscriminant:
    check_field("quadratic", len(entry.classes) == len(file.classes))
    check_field("used", (np.diff(entry.used) >= 1).all() and not (entry.used % 1).any())
    dimension_count = len(file.features if entry.basis is None else entry.basis)
    check_field("used", (entry.used < dimension_count).all())
    covariances = tuple(
        ClassCovariance(
            Covariance(item.scale, item.values, item.vectors, item.rest),
            item.log_determinant,
            item.shrinkage,
            item.pooling,
        )
        for item in entry.classes
    )
    return QuadraticDiscriminant(
        Components(entry.basis), entry.used.astype(np.intp), covariances, entry.pooling or 0
    )


def _read_binary_rule(file: ModelFile, positive_index: int) -> BinaryRule | None:
    """Return the rule of a two-class model, or None for a kernel model."""
    if file.quadratic and file.w is None and file.axes is not None:
        mean_difference = compute_mean_difference(file.means, positive_index)
        axis = file.axes[0]
        w = axis * (axis @ mean_difference) / compute_degrees_of_freedom(file.counts)
        return BinaryRule(
            w=w, threshold=0, threshold_rule="bayes", criterion=float(w @ mean_difference)
        )
    if file.kernel:
        return None
    values = {key: getattr(file, key) for key in ("w", "threshold", "threshold_rule", "criterion")}
    for key, value in values.items():
        check_field(key, value is not None)
    return BinaryRule(**values)


def _read_classifier(file: ModelFile) -> Classifier:
    check_field("axes", 0 < len(file.eigenvalues) < len(file.classes))
    for key in ("axes", "structure", "center_weights"):
        check_field(key, (getattr(file, key) is None) == bool(file.kernel))
    rule = None
    positive_index = 1
    if len(file.classes) == 2:
        check_field("positive", file.positive in file.classes)
        positive_index = file.classes.index(file.positive)
        rule = _read_binary_rule(file, positive_index)
    return Classifier(
        discriminant=_read_discriminant(file),
        counts=file.counts,
        priors=file.priors,
        costs=file.costs,
        means=file.means,
        center=file.center,
        axes=_get_matrix_or_empty(file.axes, file),
        positive_index=positive_index,
        eigenvalues=file.eigenvalues,
        rule=rule,
        calibration=_read_calibration(file),
    )


def _read_calibration(file: ModelFile) -> Calibration:
    """Return the calibration. Before version 3, a file had only its `likelihood_scale`."""
    if (entry := file.calibration) is None:
        return Calibration(likelihood_scale=file.likelihood_scale)
    check_field("priors", entry.priors is None or np.array_equal(entry.priors, file.priors))
    check_field("background", entry.background is None or len(entry.background) == 2)
    return Calibration(
        scale=entry.scale,
        smoothing=entry.smoothing,
        likelihood_scale=file.likelihood_scale,
        offsets=entry.offsets,
        background=entry.background,
    )


def _get_matrix_or_empty(matrix: Matrix | None, file: ModelFile) -> Matrix:
    return np.empty((0, len(file.features))) if matrix is None else matrix


def _read_search_result(entry: SearchEntry) -> SearchResult:
    check_field("chosen", entry.chosen < len(entry.candidates))
    candidates = (Candidate(item.family, item.flags, item.score) for item in entry.candidates)
    return SearchResult(entry.metric, tuple(candidates), entry.chosen)


def _read_held_out(entry: HeldOutEntry, class_count: int) -> HeldOutScores:
    check_field("held_out", len(entry.classes) and entry.classes.max() < class_count)
    return HeldOutScores(
        labels=entry.classes.astype(np.intp),
        weights=entry.weights,
        scores=entry.scores,
        distances=entry.distances,
        hashes=None if entry.hashes is None else entry.hashes.astype(np.intp),
    )


def _read_components(file: ModelFile) -> ComponentSummary | None:
    """Invert `_serialize_components`."""
    method: ReductionMethod = "pca" if file.pls is None else "pls"
    if (count := getattr(file, method)) is None:
        return None
    check_field(method, 1 <= count <= len(file.features))
    if (entry := file.components) is None:
        return ComponentSummary(method, count)
    check_field("variance_ratios", len(entry.variance_ratios) == count)
    return ComponentSummary(
        method, count, entry.variance_ratios, entry.class_variance_ratios, entry.vip
    )


def _read_selection(file: ModelFile) -> Selection | None:
    check_field("steps", all(step.entered in file.features for step in file.steps))
    steps = tuple(
        SelectionStep(file.features.index(step.entered), step.wilks_lambda, step.f)
        for step in file.steps
    )
    if entry := file.selection:
        return Selection(entry.method, steps, entry.rejected_lambdas)
    return Selection("stepwise", steps) if steps else None


def _read_diagnostics(file: ModelFile) -> Diagnostics:
    features = file.features
    check_field("rank", 1 <= file.rank <= len(features))
    if file.log_determinants is not None:
        check_field("log_determinants", len(file.log_determinants) == len(file.classes) + 1)
    separating = set(file.separating)
    held_out = _read_held_out(file.held_out, len(file.classes)) if file.held_out else None
    return Diagnostics(
        shrinkage=file.shrinkage,
        components=_read_components(file),
        rank=file.rank,
        is_separating=np.array([name in separating for name in features]),
        within_std=file.within_sd,
        class_std=file.class_sd,
        structure=_get_matrix_or_empty(file.structure, file),
        center_weights=np.empty(0) if file.center_weights is None else file.center_weights,
        within_scatter=file.within_scatter,
        log_determinants=file.log_determinants,
        selection=_read_selection(file),
        has_too_few_rows=file.too_few_rows,
        has_few_units=bool(file.few_units or file.too_few_rows),
        unit_counts=file.units,
        atypical_rate=file.atypical_rate,
        held_out=held_out,
    )
