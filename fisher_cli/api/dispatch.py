"""Calling the commands that are both methods of `Model` and functions."""

from collections.abc import Mapping
from typing import Any

from fisher_cli.api.calls import PYTHON_FRONTEND
from fisher_cli.api.data import convert_data
from fisher_cli.commands.explain import ExplainResult, run_explain
from fisher_cli.commands.inputs import ModelSource
from fisher_cli.commands.plot import PlotResult, run_plot
from fisher_cli.commands.predict import run_predict
from fisher_cli.commands.project import run_project
from fisher_cli.commands.scoring import ScoringResult
from fisher_cli.options import (
    ClusterOptions,
    ExplainOptions,
    FigureOutputOptions,
    ModelReadOptions,
    OutputAndPlotOptions,
    PlotOptions,
    PredictOptions,
    ProjectOptions,
    ScoringOutputOptions,
    TableOptions,
    ThreadOptions,
    WriteOptions,
)
from fisher_cli.options.python_types import Data


def call_predict(model: ModelSource, data: Data, keywords: Mapping[str, Any]) -> ScoringResult:
    """Run `predict` with the options in `keywords`."""
    return run_predict(
        model,
        convert_data(data),
        options=PredictOptions.from_python(keywords),
        output_options=ScoringOutputOptions.from_python(keywords),
        write_options=WriteOptions.from_python(keywords),
        read_options=ModelReadOptions.from_python(keywords),
        cluster_options=ClusterOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )


def call_project(model: ModelSource, data: Data, keywords: Mapping[str, Any]) -> ScoringResult:
    """Run `project` with the options in `keywords`."""
    return run_project(
        model,
        convert_data(data),
        options=ProjectOptions.from_python(keywords),
        output_options=ScoringOutputOptions.from_python(keywords),
        write_options=WriteOptions.from_python(keywords),
        read_options=ModelReadOptions.from_python(keywords),
        cluster_options=ClusterOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )


def call_explain(model: ModelSource, keywords: Mapping[str, Any]) -> ExplainResult:
    """Run `explain` with the options in `keywords`."""
    return run_explain(
        model,
        options=ExplainOptions.from_python(keywords),
        table_options=TableOptions.from_python(keywords),
        output_options=OutputAndPlotOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )


def call_plot(model: ModelSource, data: Data, keywords: Mapping[str, Any]) -> PlotResult:
    """Run `plot` with the options in `keywords`."""
    return run_plot(
        model,
        convert_data(data),
        options=PlotOptions.from_python(keywords),
        output_options=FigureOutputOptions.from_python(keywords),
        read_options=ModelReadOptions.from_python(keywords),
        thread_options=ThreadOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )
