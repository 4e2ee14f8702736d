"""Choosing one table of a file that may hold several: a sheet, or a data frame."""

from collections.abc import Callable, Sequence

from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names, format_suggestion, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.names import to_casefold_key
from fisher_cli.options import ReadOptions


def select_sheet(
    names: Sequence[str],
    list_candidates: Callable[[], Sequence[str]],
    options: ReadOptions,
    source: str,
    noun: str,
) -> str:
    """Return the name that `options.sheet` selects, or else that of the only candidate.

    Parameters
    ----------
    names : all tables in the file, in order.
    list_candidates : returns the tables that may be selected by default. It may load them.
    source : the display name of the file.
    noun : the term for a table in messages, such as `sheet`.
    """
    if options.sheet is not None:
        return _find_sheet(str(options.sheet), names, source, noun)
    candidates = list_candidates()
    if not candidates:
        raise DataError("empty-input", f"{source} is empty.")
    if len(candidates) > 1:
        choices = f"{noun}s {format_names(candidates, 30)}"
        option = Option(options.sheet_option)
        raise DataError(
            "ambiguous-sheet", t"{source} has data in the {choices}. Choose one with {option}."
        )
    return candidates[0]


def _find_sheet(requested: str, names: Sequence[str], source: str, noun: str) -> str:
    """Match `requested` to one of `names`: exactly, ignoring case, or as a number from 1."""
    if requested in names:
        return requested
    name_by_key = {str(number): name for number, name in enumerate(names, 1)}
    name_by_key |= {to_casefold_key(name): name for name in names}
    key = to_casefold_key(requested)
    if key not in name_by_key:
        hint = format_suggestion(requested, names)
        if requested.isdigit():
            hint += " They are numbered from 1."
        raise DataError("unknown-sheet", f"{source} has no {noun} {quote_text(requested)}. {hint}")
    return name_by_key[key]
