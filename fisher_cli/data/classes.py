"""Resolving the class names that options give."""

from collections.abc import Sequence

from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_suggestion, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.names import normalize_label, normalize_text


def find_class_index(name: str, classes: Sequence[str], option: Option) -> int:
    """Return the index in `classes` of the class `name`, which the user gave in `option`."""
    class_name = normalize_label(normalize_text(name), classes)
    if class_name not in classes:
        raise create_unknown_class_error(name, classes, option)
    return classes.index(class_name)


def create_unknown_class_error(name: str, classes: Sequence[str], option: Option) -> DataError:
    """Return the error for a `name` in `option` that is not one of `classes`."""
    suggestion = format_suggestion(name, classes)
    return DataError(
        "unknown-class", t"{option}: there is no class {quote_text(name)}. {suggestion}"
    )
