"""The failures of the numerical code. `fisher_cli.training.errors` words them for users."""


class NoSolutionError(Exception):
    """The moments have no feature from which to fit a classifier."""


class ConstantFeaturesError(NoSolutionError):
    """Every feature has zero variance."""


class EmptySelectionError(NoSolutionError):
    """No feature reaches the F to enter of stepwise selection."""


class TypicalityUnavailableError(Exception):
    """The model lacks something that typicality is computed from."""


class MissingHeldOutScoresError(TypicalityUnavailableError):
    """The model has too few rows for normal theory, and no held-out scores to use instead."""


class MissingScatterError(TypicalityUnavailableError):
    """The model was saved without its within-class scatter.

    Attributes
    ----------
    n_features : the number of features of the model.
    """

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        self.n_features = n_features


class FullShrinkageError(TypicalityUnavailableError):
    """A class covariance has a shrinkage of 1, which cannot be undone."""


class NonGaussianModelError(TypicalityUnavailableError):
    """The discriminant does not model the classes as normal distributions.

    Attributes
    ----------
    discriminant_name : the `name` of the discriminant.
    """

    def __init__(self, discriminant_name: str) -> None:
        super().__init__(discriminant_name)
        self.discriminant_name = discriminant_name
