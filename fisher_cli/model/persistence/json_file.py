"""The code that model and moments files share: readable JSON, validated against a schema."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import methodcaller
from typing import Annotated, Any, Literal, Protocol

import msgspec
import numpy as np
from msgspec import Meta, Struct, structs

from fisher_cli.data.batch import find_indices
from fisher_cli.io.json_input import is_json_object_prefix
from fisher_cli.messages.errors import DataError, UsageError
from fisher_cli.messages.formatting import format_names, quote_text
from fisher_cli.model.features import MISSING_LEVEL, Column, FeatureEncoder, TransformName
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.options import NumberSeparators, SavedReadOptions
from fisher_cli.options.preprocessing import ASINH, PreprocessingStep, PreprocessingSteps
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Matrix

FORMAT_DESCRIPTIONS = {"fisher-model": "a model", "fisher-moments": "a moments file"}
VERSION = 3
MIN_POSITIVE = 1e-300
MAX_MAGNITUDE = 1e250
Number = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Proportion = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
DecimalSeparator = Literal[".", ","] | None

_encode_json = msgspec.json.Encoder(enc_hook=methodcaller("tolist")).encode  # the hook is for numpy


class Shape(Record):
    """The dimensions and bounds of an array in a file.

    Each letter is a size that must be the same wherever it recurs: K classes, P features, A axes,
    N held-out rows, C components, U features in a covariance, R its rank, M landmarks, I input
    columns, and J rejected candidate features.
    """

    dimensions: str
    low: float = -MAX_MAGNITUDE
    high: float = MAX_MAGNITUDE

    def validate_array(self, array: Matrix, sizes: dict[str, int]) -> Matrix | None:
        """Return `array`, or None if its shape or values are invalid.

        `sizes` has the known size of each dimension, and is updated with those of `array`.
        """
        if array.shape == (0,) and len(self.dimensions) == 2:
            array = array.reshape(0, sizes.get(self.dimensions[1], 0))
        expected_shape = tuple(map(sizes.setdefault, self.dimensions, array.shape, strict=False))
        is_in_bounds = ((self.low <= array) & (array <= self.high)).all()
        has_expected_shape = array.ndim == len(self.dimensions) and array.shape == expected_shape
        return array if has_expected_shape and is_in_bounds else None


class TextColumn(Struct):
    """An item of `text_columns`: a column's levels, and those of them that are features."""

    name: str
    levels: tuple[str, ...]
    dummies: tuple[str, ...]


class SavedFile(Protocol):
    """The keys that model and moments files share."""

    classes: tuple[str, ...]
    features: list[str]
    columns: list[str]
    text_columns: list[TextColumn]
    decimal: DecimalSeparator
    thousands: str | None
    number_styles: dict[str, str]
    trust: tuple[str, ...]
    ignore_case: bool
    missing: Literal["fill"] | None
    logs: dict[str, TransformName] | None
    preprocess: list[str] | None
    column_na: dict[str, tuple[str, ...]] | None


class CorruptFileError(Exception):
    """A key has an invalid value. The only argument is the key."""


def check_field(key: str, is_valid: object) -> None:
    """Raise a `CorruptFileError` for `key` unless `is_valid` is true."""
    if not is_valid:
        raise CorruptFileError(key)


@contextmanager
def translate_validation_errors(source: str) -> Iterator[None]:
    """Convert a validation error in this block to a `DataError` that names `source` and the key."""
    try:
        yield
    except (CorruptFileError, msgspec.ValidationError) as error:
        # msgspec names a field that is missing, or else gives the path to one that is invalid.
        text = str(error)
        keys = re.findall(r"field `(\w+)`", text) or re.findall(r"\.([a-z_]+)", text)[::-1]
        key = keys[0] if keys else text
        raise DataError(
            "corrupt-file",
            f"{source} is damaged: {quote_text(key)} is missing or not as fisher wrote it.",
        ) from None


def load_json[File: SavedFile](
    data: bytes, source: str, file_format: str, schema: type[File], defaults: dict[str, Any]
) -> File:
    """Parse `data`, and validate its types and array shapes against `schema`.

    Parameters
    ----------
    source : the name of the file, for messages.
    file_format : the expected value of the key `format`.
    defaults : the values of the keys that version 1 lacks.
    """
    content = _decode_object(data, source, file_format)
    version: Any = content.get("version")
    check_field("version", type(version) is int and version >= 1)
    if version > VERSION:
        raise DataError(
            "unsupported-version",
            f"{source} has format version {version}, and this fisher reads up to {VERSION}. "
            "Upgrade fisher.",
        )
    if version == 1:
        content |= _serialize_read_options(SavedReadOptions()) | defaults
    elif unknown_keys := [key for key in content if key not in schema.__annotations__]:
        raise DataError(
            "unknown-keys",
            f"{source} has {format_names(unknown_keys)}, which this fisher does not know.",
        )
    file = msgspec.convert(content, schema, dec_hook=_decode_array)
    _check_shapes(file, {"K": len(file.classes), "P": len(file.features)})
    return file


def _decode_object(data: bytes, source: str, file_format: str) -> dict[str, Any]:
    """Decode `data`, which must be a JSON object whose `format` is `file_format`."""
    expected = FORMAT_DESCRIPTIONS[file_format]
    if not data.strip():
        raise DataError("empty-input", f"{source} is empty, where {expected} was expected.")
    try:
        content: dict[str, Any] = msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        if is_json_object_prefix(data):
            raise DataError("corrupt-file", f"{source} is damaged: {error}.") from None
        raise DataError("wrong-file-type", f"{source} is not {expected}: {error}.") from None
    actual_format = str(content.get("format")) if isinstance(content, dict) else ""
    if actual_format != file_format:
        actual = FORMAT_DESCRIPTIONS.get(actual_format, "other JSON")
        raise DataError("wrong-file-type", f"{source} is {actual}, not {expected}.")
    return content


def _decode_array(_: type, value: object) -> Matrix:
    array = np.array(value)
    if array.dtype.kind not in "iuf":
        raise ValueError
    return array.astype(float)


def _check_shapes(struct: Any, sizes: dict[str, int]) -> None:
    """Validate each array in `struct`, recursively, against the `Shape` in its annotation."""
    for name, annotation in type(struct).__annotations__.items():
        value = getattr(struct, name)
        if isinstance(value, np.ndarray):
            shape: Shape = annotation.__metadata__[0]
            array = shape.validate_array(value, sizes)
            check_field(name, array is not None)
            setattr(struct, name, array)
        elif isinstance(value, Struct):
            _check_shapes(value, dict(sizes))
        elif isinstance(value, list) and value and isinstance(value[0], Struct):
            for item in value:
                _check_shapes(item, dict(sizes))


def serialize_shared_fields(encoder: FeatureEncoder, saved: SavedReadOptions) -> dict[str, Any]:
    """Return the fields of `SavedFile`, except `classes`, for `encoder` and `saved`."""
    return _serialize_read_options(saved) | {
        "features": encoder.feature_names,
        "columns": encoder.column_names,
        "text_columns": [
            TextColumn(column.name, column.levels or (), column.dummies)
            for column in encoder.text_columns
        ],
        "logs": encoder.transforms or None,
        "preprocess": list(map(str, encoder.row_steps)) or None,
        "column_na": dict(saved.column_na) or None,
    }


def _serialize_read_options(saved: SavedReadOptions) -> dict[str, Any]:
    return {
        "decimal": saved.separators.decimal,
        "thousands": saved.separators.thousands,
        "trust": saved.trust,
        "ignore_case": saved.ignore_case,
        "missing": "fill" if saved.imputes else None,
        "number_styles": dict(saved.number_styles),
    }


def deserialize_shared_fields(file: SavedFile) -> tuple[FeatureEncoder, SavedReadOptions]:
    """Validate the shared fields of `file`, and invert `serialize_shared_fields`."""
    check_field("classes", _are_distinct(file.classes))
    return _read_encoder(file), _read_saved_options(file)


def _read_encoder(file: SavedFile) -> FeatureEncoder:
    check_field("columns", _are_distinct(file.columns))
    text_columns = {
        entry.name: Column(entry.name, entry.levels, entry.dummies) for entry in file.text_columns
    }
    for column in text_columns.values():
        levels = column.levels or ()
        check_field("text_columns", _are_distinct(levels) and _are_distinct(column.dummies))
        check_field("text_columns", set(column.dummies) <= {*levels, MISSING_LEVEL})
    transforms = file.logs or {}
    check_field("logs", transforms.keys() <= set(file.columns).difference(text_columns))
    check_field("logs", all(transform in TRANSFORMS for transform in transforms.values()))
    columns = (
        text_columns.get(name) or Column(name, transform=transforms.get(name))
        for name in file.columns
    )
    encoder = FeatureEncoder(tuple(columns), _read_row_steps(file))
    if encoder.row_steps:  # which need the numeric columns that are no features too
        min_count = max(step.min_column_count for step in encoder.row_steps)
        check_field("preprocess", len(encoder.numeric_names) >= min_count)
        encoder = encoder.with_features(
            np.flatnonzero(find_indices(encoder.feature_names, file.features) >= 0)
        )
    check_field("features", encoder.feature_names == file.features)
    return encoder


def _read_row_steps(file: SavedFile) -> PreprocessingSteps:
    try:
        steps = tuple(map(PreprocessingStep.from_text, file.preprocess or ()))
    except UsageError:
        raise CorruptFileError("preprocess") from None
    check_field("preprocess", all(step.name != ASINH for step in steps))
    return steps


def _read_saved_options(file: SavedFile) -> SavedReadOptions:
    if (thousands := file.thousands) is not None:
        is_separator = len(thousands) == 1 and not thousands.isalnum()
        check_field("thousands", is_separator and thousands != file.decimal)
    return SavedReadOptions(
        separators=NumberSeparators(file.decimal, file.thousands),
        trust=file.trust,
        ignore_case=file.ignore_case,
        number_styles=file.number_styles,
        imputes=file.missing == "fill",
        column_na=file.column_na or {},
    )


def _are_distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)


def dump_json(content: Struct | dict[str, Any]) -> bytes:
    """Return `content` as JSON, with a line for each key and for each row of a matrix."""
    return _format_json(content, b"\n") + b"\n"


def _format_json(value: Any, newline: bytes) -> bytes:
    """Format `value`. `newline` is a line break and the indentation of the current level."""
    value = _convert_struct(value)
    indented = newline + b"  "
    if isinstance(value, dict) and value:
        items = [
            _encode_json(key) + b": " + _format_json(item, indented) for key, item in value.items()
        ]
        return b"{" + indented + (b"," + indented).join(items) + newline + b"}"
    container_types = (dict, list, np.ndarray, Struct)
    if (
        isinstance(value, list | np.ndarray)
        and len(value)
        and isinstance(value[0], container_types)
    ):
        items = [
            _encode_json(item) if _is_flat(item) else _format_json(item, indented)
            for item in map(_convert_struct, value)
        ]
        return b"[" + indented + (b"," + indented).join(items) + newline + b"]"
    return _encode_json(value)


def _convert_struct(value: Any) -> Any:
    """Convert a struct to a dict, without its optional fields that are None."""
    if isinstance(value, Struct):
        optional = {field.name for field in structs.fields(value) if field.default is None}
        items = structs.asdict(value).items()
        return {key: item for key, item in items if item is not None or key not in optional}
    return value


def _is_flat(item: Any) -> bool:
    """Return whether `item` is a dict without arrays, which is written on one line."""
    if not isinstance(item, dict):
        return False
    return not any(isinstance(value, np.ndarray) for value in item.values())
