"""The pandas type of a label column, which a model saves."""

from msgspec import Struct


class LabelType(Struct):
    """The type of labels that were passed from Python.

    Attributes
    ----------
    dtype : the name of the pandas dtype. For a categorical, it is that of the categories.
    values : the categories of a categorical, or else the classes with their surrounding whitespace.
    ordered : whether a categorical is ordered, or None for any other type.
    """

    dtype: str
    values: list[str] | None = None
    ordered: bool | None = None
