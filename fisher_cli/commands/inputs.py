"""Opening the tables and the model that a command is given."""

from collections.abc import Sequence

from fisher_cli.io.csv.preview import PREVIEW_BYTES
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.json_input import is_json_object_prefix
from fisher_cli.io.storage.streams import STDIO_PATH, Stream, get_display_name, get_file_name
from fisher_cli.messages.errors import DataError, UsageError
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options import ColumnOptions, ReadOptions, Source
lazy from fisher_cli.model.persistence.model_file import parse_model

type ModelSource = str | FittedModel  # the path of a model, or the model itself


def create_labelled_inputs(
    sources: Sequence[Source], read_options: ReadOptions, column_options: ColumnOptions
) -> Inputs:
    """Return the inputs of a command that trains or tests on the rows of `sources`."""
    return Inputs(sources, read_options, column_options.label, uses_index=True)


def validate_standard_input(model: ModelSource | None, sources: Sequence[Source]) -> None:
    """Raise a `UsageError` if `model` and one of `sources` are both standard input."""
    if model == STDIO_PATH and STDIO_PATH in _list_paths(sources):
        raise UsageError(
            "standard-input-reused", "The model and the rows cannot both come from standard input."
        )


def list_input_paths(model: ModelSource | None, inputs: Inputs | None = None) -> list[str]:
    """Return the files of `model` and `inputs`, which no output may overwrite."""
    return [*_list_paths([model]), *(inputs.all_paths if inputs else [])]


def open_model(model: ModelSource, sources: Sequence[Source] = ()) -> FittedModel:
    """Return `model`, or read it if it is a path.

    `sources` are the command's tables, in case the user swapped the arguments.
    """
    if not isinstance(model, str):
        return model
    stream = Stream(model)
    data = stream.read(PREVIEW_BYTES)
    # A large CSV that was given as the model is rejected without being read.
    is_json = is_json_object_prefix(data)
    if is_json:
        data += stream.read_all()
    stream.close()
    json_paths = (path for path in _list_paths(sources) if ".json" in get_file_name(path).lower())
    if not is_json and (model_path := next(json_paths, None)):
        raise DataError(
            "swapped-arguments",
            f"{stream.name} is not a model. The model comes first: "
            f"{get_display_name(model_path)} {stream.name}",
        )
    return parse_model(data, stream.name)


def _list_paths(sources: Sequence[object]) -> list[str]:
    return [source for source in sources if isinstance(source, str)]
