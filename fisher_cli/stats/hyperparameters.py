"""The settings of a linear or quadratic model that the solver does not estimate."""

from typing import Literal

from fisher_cli.records import Record

# A value from 0 to 1; "auto" to estimate it; or None to estimate it only if rows are too few.
type Shrinkage = float | Literal["auto"] | None
type ReductionMethod = Literal["pca", "pls"]
type SelectionMethod = Literal["ranking", "stepwise"]


class Hyperparameters(Record):
    """The hyperparameters of one linear or quadratic model. The defaults give plain LDA.

    Attributes
    ----------
    shrinkage : how far each covariance is shrunk toward its diagonal.
    pooling : Friedman's λ, the weight of the pooled covariance in that of each class. 1 gives LDA
        and 0 gives QDA.
    reduction : the kind of components.
    n_components : the number of components to reduce to, or the proportion of the variance for
        them to reach, or None for no reduction.
    selection : how features are selected before any reduction, or None to use them all.
    max_features : the number of features at which selection stops, or None for no limit.
    min_features : the number of stepwise features that enter, whatever their F to enter.
    threshold : for two classes, the threshold on w·x, or "bayes", "midpoint" or "weighted".
    calibration : when to calibrate on held-out rows. "auto" does so if sampling units are few.
    """

    shrinkage: Shrinkage = None
    pooling: float = 1.0
    reduction: ReductionMethod = "pca"
    n_components: float | None = None
    selection: SelectionMethod | None = None
    max_features: int | None = None
    min_features: int = 0
    threshold: str | float = "bayes"
    calibration: Literal["auto", "always", "none"] = "auto"

    @property
    def needs_class_scatters(self) -> bool:
        """Whether each class has a covariance of its own."""
        return self.pooling < 1

    @property
    def is_supervised_reduction(self) -> bool:
        """Whether the labels choose the features or components, and so can overfit them."""
        return self.selection is not None or self.reduction == "pls"

    def should_calibrate(self, has_few_units: bool) -> bool:
        """Return whether the probabilities are calibrated on held-out rows.

        Parameters
        ----------
        has_few_units
            Whether the probabilities of normal theory are overconfident.
        """
        return self.calibration == "always" or (self.calibration == "auto" and has_few_units)
