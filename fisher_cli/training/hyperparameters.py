"""What the user's `FitOptions` mean to the solver."""

from fisher_cli.options import FitOptions
from fisher_cli.records import replace
from fisher_cli.stats.hyperparameters import Hyperparameters, SelectionMethod


def build_hyperparameters(options: FitOptions) -> Hyperparameters:
    """Return the hyperparameters of the linear or quadratic model that `options` describe."""
    default_pooling = 0.0 if options.quadratic else 1.0
    n_components = options.pca or options.pls
    shrinkage = options.shrinkage
    selection: SelectionMethod | None = "stepwise" if options.is_stepwise else None
    if options.select:
        selection = "ranking"
        if shrinkage is None and n_components is None:
            shrinkage = "auto"
    return Hyperparameters(
        shrinkage=shrinkage,
        pooling=default_pooling if options.pooling is None else options.pooling,
        reduction="pls" if options.pls else "pca",
        n_components=n_components,
        selection=selection,
        max_features=options.select or options.max_features,
        min_features=options.min_features,
        threshold=options.threshold,
        calibration=options.calibration,
    )


def is_plain_lda(options: FitOptions) -> bool:
    """Return whether the model follows from the means and Sw, with no data-dependent choice."""
    method_options = replace(
        options, positive=None, priors="proportional", cost=(), cutoff=None, calibration="auto"
    )
    return method_options in (FitOptions(), FitOptions(shrinkage=0), FitOptions(pooling=1))
