"""The names of the metrics that options refer to."""

LOSS_METRICS = ("log_loss", "brier", "mean_cost")  # in all the others, a higher score is better
OVERALL_METRICS = ("accuracy", "balanced_accuracy", "auc", "macro_f1", "kappa")
_CLASS_METRICS = ("precision", "recall", "f1")
METRIC_CHOICES = (*OVERALL_METRICS, *(f"{metric}:CLASS" for metric in _CLASS_METRICS))


def is_metric_name(name: str, *extra_metrics: str) -> bool:
    """Return whether `name` is an overall metric, one of `extra_metrics`, or `metric:CLASS`."""
    metric, colon, _ = name.partition(":")
    return metric in (_CLASS_METRICS if colon else (*OVERALL_METRICS, *extra_metrics))
