"""The maximum of a loss, and the outputs of a failed gate."""

from pathlib import Path

import pytest
from helpers import IRIS, raises_code, run_failing, run_fisher

import fisher_cli

COST = "virginica:versicolor=3"


@pytest.mark.parametrize("metric", ["log_loss", "brier", "mean_cost"])
def test_maximum_fails_only_below_the_loss(metric):
    scores = fisher_cli.evaluate(IRIS, cost=COST)
    assert fisher_cli.evaluate(IRIS, cost=COST, max={metric: scores[metric]}) == scores
    with raises_code("gate-failed", fisher_cli.GateError) as raised:
        fisher_cli.evaluate(IRIS, cost=COST, max={metric: scores[metric] * 0.99})
    assert raised.value.report == scores


@pytest.mark.parametrize("output_flags", [[], ["-o", "scores.json", "--plot", "scores.png"]])
def test_failed_gate_prints_its_json_and_writes_no_file(output_flags):
    gates = ["--max", "log_loss=0.001", "--min", "accuracy=1"]
    run = run_fisher("evaluate", IRIS, "--json", *gates, *output_flags, status=3)
    assert run.json == run_fisher("evaluate", IRIS, "--json").json
    assert "accuracy is 0.98, below 1; log_loss is" in run.errors
    assert not list(Path().glob("*scores*"))


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--max", "accuracy=0.9"], "Give it to --min"),
        (["--min", "log_loss=0.2"], "Give it to --max"),
        (["--max", "logloss=0.2"], "Did you mean 'log_loss'"),
        (["--max", "brier=-1"], "cannot be met"),
        (["--max", "mean_cost=1"], "needs --cost"),
    ],
)
def test_invalid_gate_is_refused_before_reading(flags, advice):
    assert advice in run_failing("evaluate", "absent.csv", *flags, status=2)


def test_maximum_of_an_undefined_loss_is_an_error():
    rows = run_fisher("predict", "-", IRIS, stdin=run_fisher("fit", IRIS).data).data
    message = run_failing("evaluate", "--max", "brier=1", stdin=rows)
    assert "needs the probability of every class" in message
