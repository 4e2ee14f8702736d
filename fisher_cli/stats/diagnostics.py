"""The statistics that a model saves, so that it can be explained without its moments."""

from functools import partial
from typing import Self

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.components import ComponentSummary
from fisher_cli.stats.covariance import compute_eigenvalue_tolerance, compute_std
from fisher_cli.stats.discriminant import (
    MAX_SMALL_SCATTER_FEATURES,
    DistanceFunction,
    FTailFunction,
    TypicalityFunction,
    compute_f_tail,
    get_scatter_to_save,
)
from fisher_cli.stats.exceptions import MissingHeldOutScoresError
from fisher_cli.stats.held_out import HeldOutScores, compute_within_std
from fisher_cli.stats.imputer import Imputer
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.selection import Selection, compute_candidate_lambdas
from fisher_cli.stats.solver import Solution
from fisher_cli.stats.stepwise import SelectionStep


class Diagnostics(Record):
    """The statistics of the training rows that explanations, tests and imputation need.

    Attributes
    ----------
    shrinkage : the largest shrinkage of any covariance.
    components : the principal or PLS components, if the features were reduced.
    rank : the number of directions in which the rows differ.
    is_separating : of shape (n_features,), whether a feature, alone or in a combination, is
        constant within each class but not between them.
    within_std : of shape (n_features,), the pooled within-class standard deviations.
    class_std : of shape (n_classes, n_features), or None without the scatter of each class.
    structure : of shape (n_axes, n_features), the within-class correlations of axes and features.
    center_weights : of shape (n_features,), the inverse covariance times the center.
    within_scatter : Sw, of shape (n_features, n_features), or None if it is too large to save.
    log_determinants : of shape (n_classes + 1,), ln|S| of each class and then of the pooled
        covariance, or None unless all are known and have full rank.
    selection : how the features were selected, if they were.
    has_too_few_rows : whether the rows are too few for the candidate features.
    held_out : the held-out scores of a kernel model, or of a model with too few rows if any could
        be held out.
    has_few_units : whether the probabilities of normal theory are overconfident.
    unit_counts : of shape (n_classes,), the sampling units, or None if the rows are independent.
    atypical_rate : the proportion of training rows that are atypical, if it was measured.
    """

    shrinkage: float
    components: ComponentSummary | None
    rank: int
    is_separating: Mask
    within_std: Vector
    class_std: Matrix | None
    structure: Matrix
    center_weights: Vector
    within_scatter: Matrix | None
    log_determinants: Vector | None
    selection: Selection | None
    has_too_few_rows: bool
    held_out: HeldOutScores | None
    has_few_units: bool = False
    unit_counts: Vector | None = None
    atypical_rate: float | None = None

    @classmethod
    def from_solution(cls, solution: Solution, held_out: HeldOutScores | None) -> Self:
        """Compute the diagnostics of a linear or quadratic model.

        Parameters
        ----------
        solution
            The fitted model, with its moments.
        held_out
            Its held-out scores, if it has any.
        """
        moments = solution.moments
        pooled = solution.pooled
        components = solution.components
        axes = solution.classifier.axes
        sums_of_squares = moments.scatter.get_diagonal()
        cross_products = moments.scatter.multiply_vectors(axes)
        norms = np.sqrt(np.outer(abs((cross_products * axes).sum(axis=1)), sums_of_squares))
        center_weights = pooled.covariance.solve(components.transform(moments.center))
        is_separating = pooled.is_separating
        if components.summary:
            is_separating = (sums_of_squares == 0) & moments.offsets.any(axis=0)
        log_determinants = None if pooled.is_collinear.any() else _compute_log_determinants(moments)
        selection = solution.selection
        if selection is not None:
            lambdas = compute_candidate_lambdas(solution.candidate_moments)
            rejected_lambdas = np.sort(np.delete(lambdas, solution.selected_features))
            selection = replace(selection, rejected_lambdas=rejected_lambdas)
        return cls(
            shrinkage=solution.shrinkage,
            components=components.summary,
            rank=pooled.rank,
            is_separating=is_separating,
            within_std=compute_std(sums_of_squares, moments.dof, moments.center),
            class_std=_compute_class_std(moments),
            structure=(cross_products / np.where(norms > 0, norms, np.inf)).clip(-1, 1),
            center_weights=components.to_feature_weights(center_weights),
            within_scatter=get_scatter_to_save(moments),
            log_determinants=log_determinants,
            selection=selection,
            has_too_few_rows=solution.has_too_few_rows,
            held_out=held_out,
            has_few_units=solution.has_few_units,
            unit_counts=moments.known_unit_counts,
        )

    @classmethod
    def from_kernel_moments(cls, moments: Moments, held_out: HeldOutScores | None) -> Self:
        """Compute the diagnostics of a kernel model, which has no axes in feature space.

        Parameters
        ----------
        moments
            The moments of the features, not of the similarities. Sw is saved only for the drift
            test.
        held_out
            The model's held-out scores.
        """
        within_std = compute_within_std(moments)
        total_std = moments.compute_total_std()
        is_small = moments.n_features <= MAX_SMALL_SCATTER_FEATURES
        return cls(
            shrinkage=0.0,
            components=None,
            rank=int(np.count_nonzero(total_std)),
            is_separating=(within_std == 0) & (total_std > 0),
            within_std=within_std,
            class_std=_compute_class_std(moments),
            structure=np.empty((0, moments.n_features)),
            center_weights=np.empty(0),
            within_scatter=get_scatter_to_save(moments) if is_small else None,
            log_determinants=None,
            selection=None,
            has_too_few_rows=False,
            held_out=held_out,
            unit_counts=moments.known_unit_counts,
        )

    @property
    def selection_steps(self) -> tuple[SelectionStep, ...]:
        """The steps of stepwise selection, if it was used."""
        return self.selection.steps if self.selection else ()

    def get_unit_counts(self, classifier: Classifier) -> Vector:
        """Return the sampling units, of shape (n_classes,), which are the sample sizes of tests.

        Parameters
        ----------
        classifier
            The model, whose row counts apply if the rows are independent.
        """
        return classifier.counts if self.unit_counts is None else self.unit_counts

    def create_typicality_function(
        self, classifier: Classifier, tail: FTailFunction = compute_f_tail
    ) -> TypicalityFunction:
        """Return the typicality function: from held-out scores if any, or else from normal theory.

        Parameters
        ----------
        classifier
            The model that these diagnostics describe.
        tail
            Computes the upper tail of the F distribution.

        Raises
        ------
        TypicalityUnavailableError
            If the model lacks what either method needs.
        """
        discriminant = classifier.discriminant
        if self.held_out is not None:
            if isinstance(discriminant, KernelDiscriminant):
                return partial(discriminant.compute_held_out_typicality, self.held_out)
            return partial(self.held_out.compute_typicality, classifier, self.within_std)
        if self.has_too_few_rows:
            raise MissingHeldOutScoresError
        measure_distances = discriminant.create_distance_function(classifier, self.within_scatter)
        return partial(_compute_normal_typicality, measure_distances, classifier.counts, tail)

    def create_imputer(self, classifier: Classifier) -> Imputer:
        """Return a wrapper of `classifier` that accepts rows with missing values.

        Parameters
        ----------
        classifier
            The model that these diagnostics describe.
        """
        is_kernel = isinstance(classifier.discriminant, KernelDiscriminant)
        within_scatter = None if is_kernel else self.within_scatter
        return Imputer(classifier, within_scatter, self.shrinkage, bool(self.components))


def _compute_normal_typicality(
    measure_distances: DistanceFunction,
    counts: Vector,
    tail: FTailFunction,
    x: Matrix,
    classes: Indices,
) -> Vector:
    return measure_distances(x, classes).compute_p_values(counts[classes], tail)


def _compute_class_std(moments: Moments) -> Matrix | None:
    if not moments.by_class:
        return None
    class_moments = zip(moments.scatters, moments.counts, moments.means, strict=True)
    return np.array(
        [
            compute_std(scatter.get_diagonal(), max(count - 1, 1), mean)
            for scatter, count, mean in class_moments
        ]
    )


def _compute_log_determinants(moments: Moments) -> Vector | None:
    """Return ln|S| of each class and then the pooled one, or None unless all have full rank."""
    if not moments.by_class or moments.counts.min() <= moments.n_features:
        return None
    scatters = [*moments.scatters, moments.scatter]
    dofs = np.append(moments.counts - 1, moments.dof)[:, None]
    diagonals = np.array([scatter.get_diagonal() for scatter in scatters])
    std = compute_std(diagonals, dofs, np.array([*moments.means, moments.center]))
    if not std.all():
        return None
    eigenvalues = np.array(
        [
            np.linalg.eigvalsh(scatter.to_matrix() / dof / scale / scale[:, None])
            for scatter, dof, scale in zip(scatters, dofs, std, strict=True)
        ],
        float,
    )
    if any(row[0] <= compute_eigenvalue_tolerance(row, len(row)) for row in eigenvalues):
        return None
    log_determinants: Vector = np.log(eigenvalues).sum(axis=1) + 2 * np.log(std).sum(axis=1)
    return log_determinants
