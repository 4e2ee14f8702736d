"""Principal or PLS components, as an optional step between the features and the discriminant."""

from typing import Self

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Matrix, Vector, divide_safely
from fisher_cli.stats.covariance import Spectrum
from fisher_cli.stats.hyperparameters import ReductionMethod
from fisher_cli.stats.moments import Moments
lazy from fisher_cli.stats.pls import fit_pls


class ComponentSummary(Record):
    """What a model saves about its components.

    Attributes
    ----------
    method : "pca" or "pls".
    count : the number of components.
    variance_ratios : of shape (n_components,), the proportion of the standardised features'
        variance in each. None in a model file of an earlier release.
    class_variance_ratios : for PLS, the same for the standardised class indicators.
    vip : for PLS, of shape (n_features,), the variable importance in projection.
    """

    method: ReductionMethod
    count: int
    variance_ratios: Vector | None = None
    class_variance_ratios: Vector | None = None
    vip: Vector | None = None


class Components(Record):
    """A projection on principal or PLS components.

    Attributes
    ----------
    basis : of shape (n_components, n_features), the weights of each component.
        None makes every method the identity, so that callers need no special case.
    summary : the statistics of components that have just been fitted.
    """

    basis: Matrix | None = None
    summary: ComponentSummary | None = None

    @classmethod
    def from_moments(
        cls, moments: Moments, method: ReductionMethod, n_components: float | None
    ) -> Self:
        """Find the leading components of the standardised features.

        Parameters
        ----------
        moments : Moments
            The moments of the training rows.
        method : {"pca", "pls"}
            Whether the components maximise the variance, or the covariance with the classes.
        n_components : number or None
            The number of components to keep or, if below 1, the proportion of the variance that
            principal components must reach. None gives the identity, and so do as many principal
            components as there are non-constant features.
        """
        if n_components is None:
            return cls()
        if method == "pca":
            return cls._fit_principal_components(moments, n_components)
        if (pls_fit := fit_pls(moments, int(n_components))) is None:
            return cls()
        basis, *statistics = pls_fit
        return cls(basis, ComponentSummary("pls", len(basis), *statistics))

    @classmethod
    def _fit_principal_components(cls, moments: Moments, n_components: float) -> Self:
        feature_count = np.count_nonzero(moments.compute_total_std())
        if n_components >= feature_count:
            return cls()
        dof = max(moments.total_weight - 1, 1)
        spectrum = Spectrum.from_scatter(moments.total_scatter, dof, moments.center)
        ratios = spectrum.eigenvalues / feature_count
        count = int(n_components) or int(np.searchsorted(ratios.cumsum(), n_components - 1e-12)) + 1
        basis = divide_safely(spectrum.eigenvectors[:count], spectrum.std)
        return cls(basis, ComponentSummary("pca", len(basis), ratios[:count]))

    def transform(self, x: Matrix) -> Matrix:
        """Return the projection of `x`, without centering, of shape (n_rows, n_components).

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values.
        """
        return x if self.basis is None else x @ self.basis.T

    def transform_moments(self, moments: Moments) -> Moments:
        """Return the moments of the components.

        Parameters
        ----------
        moments : Moments
            The moments of the features.
        """
        return moments if self.basis is None else moments.project_onto(self.basis)

    def to_feature_weights(self, weights: Matrix) -> Matrix:
        """Return the equivalent weights on the features, of shape (n_axes, n_features).

        Parameters
        ----------
        weights : of shape (n_axes, n_components)
            Weights on the components.
        """
        return weights if self.basis is None else weights @ self.basis

    def to_component_weights(self, weights: Matrix) -> Matrix:
        """Invert `to_feature_weights`, giving weights of shape (n_axes, n_components).

        Parameters
        ----------
        weights : of shape (n_axes, n_features)
            Weights on the features.
        """
        return weights if self.basis is None else weights @ np.linalg.pinv(self.basis)
