"""The functions that create models, moments files and synthetic data."""

from collections.abc import Hashable
from typing import Literal, Unpack

import numpy as np
lazy import pandas as pd

from fisher_cli.api.calls import PYTHON_FRONTEND, wrap_api_call
from fisher_cli.api.data import convert_data
from fisher_cli.api.frames import find_labels
from fisher_cli.api.model import Model, convert_column_options
from fisher_cli.commands.fit import run_fit
from fisher_cli.commands.inputs import open_model
from fisher_cli.options import (
    ClusterOptions,
    FitOptions,
    FoldOptions,
    GenDataOptions,
    MomentsOptions,
    OutputAndPlotOptions,
    OutputOptions,
    ReadOptions,
)
from fisher_cli.options.keywords import FitKeywords, GenDataKeywords, MomentsKeywords
from fisher_cli.options.python_types import Data, DataFrame, Path
from fisher_cli.options.values import convert_path
from fisher_cli.records import replace
lazy from fisher_cli.commands.gen_data import run_gen_data
lazy from fisher_cli.commands.moments import run_moments
lazy from fisher_cli.io.label_types import detect_label_type


@wrap_api_call(FitKeywords)
def fit(data: Data, label: Hashable | None = None, **keywords: Unpack[FitKeywords]) -> Model:
    """Fit a discriminant to labelled rows.

    Parameters
    ----------
    data : pandas.DataFrame, path, or list of them
        The training rows. A path can also name a moments file.
    label : hashable, optional
        The class column. Default: `label`, `class` or the only text column.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    Model
    """
    result = run_fit(
        convert_data(data),
        output_options=OutputAndPlotOptions(),
        column_options=convert_column_options(label, keywords),
        read_options=ReadOptions.from_python(keywords),
        fit_options=FitOptions.from_python(keywords),
        fold_options=FoldOptions.from_python(keywords),
        cluster_options=ClusterOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )
    model = result.model
    labels = find_labels(result.inputs, model.label)
    if labels is not None:
        model = replace(model, label_type=detect_label_type(labels, model.classes))
    return Model(model)


@wrap_api_call(MomentsKeywords)
def moments(
    data: Data, output: Path, label: Hashable | None = None, **keywords: Unpack[MomentsKeywords]
) -> None:
    """Save the counts, means and scatter of some rows, to `fit` with others later.

    Parameters
    ----------
    data : pandas.DataFrame, path, or list of them
        The rows.
    output : path
        The JSON file to write.
    label : hashable, optional
        The class column. Default: `label`, `class` or the only text column.
    **keywords
        The options under Other Parameters.
    """
    run_moments(
        convert_data(data),
        options=MomentsOptions.from_python(keywords),
        output_options=OutputOptions(output=convert_path("output", output)),
        column_options=convert_column_options(label, keywords),
        read_options=ReadOptions.from_python(keywords),
        cluster_options=ClusterOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )


@wrap_api_call()
def load(path: Path) -> Model:
    """Read a saved model.

    Parameters
    ----------
    path : path
        A file from `Model.save` or `fisher fit`.

    Returns
    -------
    Model
    """
    return Model(open_model(convert_path("path", path)))


@wrap_api_call(GenDataKeywords)
def gen_data(
    kind: Literal["line", "boxes", "gaussian"] = "line", **keywords: Unpack[GenDataKeywords]
) -> DataFrame:
    """Generate synthetic labelled rows.

    Parameters
    ----------
    kind : {"line", "boxes", "gaussian"}, default "line"
        Points on either side of a line, two boxes, or Gaussian classes.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    pandas.DataFrame
        The features, and the classes as integers in the column `label`.
    """
    result = run_gen_data(
        options=GenDataOptions.from_python({**keywords, "kind": kind}),
        output_options=OutputAndPlotOptions(),
        frontend=PYTHON_FRONTEND,
    )
    points, class_indices = map(np.concatenate, zip(*result.blocks, strict=True))
    frame = pd.DataFrame(points, columns=result.dataset.features, copy=False)
    return frame.assign(label=np.array(result.dataset.classes, int)[class_indices])
