"""The format of an output follows its suffix, and conflicting output options are errors."""

from pathlib import Path

import pytest
from helpers import make_blobs, raises_code, run_fisher

import fisher_cli
from fisher_cli import UsageError, options
from fisher_cli.api.calls import PYTHON_FRONTEND
from fisher_cli.commands import executors
from fisher_cli.commands.fit import run_fit

ROWS = make_blobs(60, 2, 2)


@pytest.fixture(autouse=True)
def forbid_cluster_connections(monkeypatch):
    monkeypatch.setattr(executors, "connect_to_cluster", lambda *_: pytest.fail("It connected."))


def test_a_cluster_cannot_read_a_dataframe():
    with raises_code("cluster-needs-paths", UsageError):
        fisher_cli.fit(ROWS, cluster="scheduler.json")


def test_a_cluster_needs_an_output_directory(timber):
    with raises_code("missing-option", UsageError) as raised:
        fisher_cli.predict(fisher_cli.fit(timber), timber, "out.csv", cluster="scheduler.json")
    raised.match("output_dir")


def test_digits_are_rejected_for_a_dataframe():
    with raises_code("conflicting-options", UsageError) as raised:
        fisher_cli.predict(fisher_cli.fit(ROWS), ROWS, digits=3)
    raised.match("digits")


def test_evaluate_writes_markdown_for_its_suffix(timber):
    run_fisher("evaluate", timber, "--loo", "-o", "scores.md")
    lines = Path("scores.md").read_text().splitlines()
    assert any(line.startswith("| ash ") for line in lines)


def test_a_cluster_cannot_plot_a_fit(timber):
    with raises_code("conflicting-options", UsageError) as raised:
        run_fit(
            [timber],
            output_options=options.OutputAndPlotOptions(plot="a.png"),
            column_options=options.ColumnOptions(),
            fit_options=options.FitOptions(),
            fold_options=options.FoldOptions(),
            read_options=options.ReadOptions(),
            cluster_options=options.ClusterOptions(cluster="scheduler.json"),
            frontend=PYTHON_FRONTEND,
        )
    raised.match("--plot cannot be combined with --cluster")
