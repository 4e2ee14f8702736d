"""Quality gates: the minimum of a score that `min` sets, and the maximum of a loss by `max`."""

from fisher_cli.messages.errors import UsageError, check_usage
from fisher_cli.messages.formatting import format_suggestion, quote_text, to_printable
from fisher_cli.messages.text import Option, Text
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.options import LOSS_METRICS, METRIC_CHOICES, EvaluateOptions, is_metric_name

_MIN_OPTION = Option("min")
_MAX_OPTION = Option("max")


def validate_gates(options: EvaluateOptions, *, may_have_costs: bool) -> None:
    """Raise a `UsageError`, before any work is done, for a gate that no model could pass."""
    for name, minimum in options.min:
        if not is_metric_name(name):
            raise UsageError("invalid-option-value", _describe_invalid_score(name))
        check_usage(
            not minimum > 1,
            "invalid-option-value",
            t"{_MIN_OPTION}: scores are at most 1, so {minimum:g} cannot be met.",
        )
    for name, maximum in options.max:
        if name not in LOSS_METRICS:
            advice = t"Give it to {_MIN_OPTION}."
            if not is_metric_name(name):
                advice = t"{format_suggestion(name, LOSS_METRICS)}"
            raise UsageError(
                "invalid-option-value",
                t"{_MAX_OPTION}: {quote_text(name)} is not a loss, where lower is better. {advice}",
            )
        check_usage(
            maximum >= 0,
            "invalid-option-value",
            t"{_MAX_OPTION}: losses are at least 0, so {maximum:g} cannot be met.",
        )
        check_usage(
            may_have_costs or name != "mean_cost",
            "missing-option",
            t"{_MAX_OPTION}: mean_cost needs {Option('cost')}.",
        )


def _describe_invalid_score(name: str) -> Text:
    problem = "is not a score where higher is better"
    if is_metric_name(f"{name}:CLASS"):
        problem = "needs a class"
    advice = t"Give it to {_MAX_OPTION}."
    if name not in LOSS_METRICS:
        advice = t"{format_suggestion(name, METRIC_CHOICES, max_items=len(METRIC_CHOICES))}"
    return t"{_MIN_OPTION}: {quote_text(name)} {problem}. {advice}"


def list_gate_failures(options: EvaluateOptions, scores: ClassificationScores) -> list[str]:
    """Return a phrase for each of `scores` that is below its minimum or above its maximum."""
    failures = []
    for name, minimum in options.min:
        if (value := scores.get_score(name, _MIN_OPTION)) < minimum:
            failures.append(f"{to_printable(name)} is {value:.6g}, below {minimum:g}")
    for name, maximum in options.max:
        if (value := scores.get_score(name, _MAX_OPTION)) > maximum:
            failures.append(f"{name} is {value:.6g}, above {maximum:g}")
    return failures
