"""`FisherDiscriminant`, for scikit-learn's pipelines and searches."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        "FisherDiscriminant needs scikit-learn: pip install scikit-learn "
        "or, in a checkout: pip install '.[sklearn]' (the extra fisher-cli[sklearn])",
        name="sklearn",
    )

from fisher_cli.sklearn.estimator import FisherDiscriminant

__all__ = ["FisherDiscriminant"]
