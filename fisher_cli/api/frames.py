"""Results as pandas objects, with the classes in the type of the caller's labels."""

lazy import pandas as pd

from fisher_cli.io.dataframe import create_frame_header
from fisher_cli.io.inputs import Inputs
from fisher_cli.model.fitted import FittedModel
lazy from fisher_cli.commands.scoring import ScoringResult
lazy from fisher_cli.io.label_types import restore_class_types
lazy from fisher_cli.scoring.frames import create_dataframe


def find_labels(inputs: Inputs, label: str) -> pd.Series | None:
    """Return the column `label` of the first DataFrame of `inputs` that has it."""
    for source in (*inputs.sources, inputs.options.join):
        if source is None or isinstance(source, str):
            continue
        if indices := create_frame_header(source, "the DataFrame").find_matches(label):
            return source.iloc[:, indices[0]]
    return None


def get_typed_classes(model: FittedModel, labels: pd.Series | None = None) -> pd.Index:
    """Return the classes of `model` in their saved type, or else in the type of `labels`."""
    return restore_class_types(model.classes, model.label_type, labels)


def create_scored_frame(result: ScoringResult, *, has_predictions: bool) -> pd.DataFrame:
    """Return the chunks of `result` as one DataFrame. `has_predictions` is for `predict`."""
    assert result.chunks is not None
    model = result.model
    labels = find_labels(result.inputs, model.label) if has_predictions else None
    model_columns = [model.label, *model.encoder.column_names]
    classes = get_typed_classes(model, labels)
    return create_dataframe(result.chunks, result.inputs, classes, model_columns)
