"""Identifying a file's format from its first bytes, to diagnose a wrong suffix."""

import re

from fisher_cli.io.format_registry import FILE_FORMATS, ZIP_SIGNATURE, FileFormat, get_file_format
from fisher_cli.messages.errors import DataError

_MARKUP_PATTERN = re.compile(rb"\s*(?:<|MIME-Version)")


def detect_file_format(prefix: bytes) -> FileFormat | None:
    """Return the first registered format whose magic bytes start `prefix`, or None."""
    matches = (entry for entry in FILE_FORMATS if entry.magic and re.match(entry.magic, prefix))
    return next(matches, None)


def check_file_type(prefix: bytes, source: str, suffix: str = "csv") -> None:
    """Raise a `DataError` if `prefix`, the first bytes of `source`, contradicts `suffix`."""
    if problem := diagnose_file_type(prefix, suffix):
        raise DataError("wrong-file-type", f"{source} {problem}.")


def diagnose_file_type(prefix: bytes, suffix: str, reason: str = "") -> str | None:
    """Return why a file that starts with `prefix` is not in the format `suffix`, with a remedy.

    The text continues a sentence whose subject is the file. None means that the file may be in
    that format. `reason`, a reader's error message, is cited if the content is not recognized.
    """
    expected = get_file_format(suffix)
    expected_name = "CSV" if suffix == "csv" else f".{suffix}"
    if actual := detect_file_format(prefix):
        # calamine identifies the kind of workbook from its content.
        if actual == expected or (actual.is_workbook and expected.is_workbook):
            return None
        if actual.is_typed_input or actual.compression:
            return f"is {_describe_readable_format(actual)}"
        # A binary format with no registered magic bytes, such as `.db`, may be `actual`.
        if expected.magic or expected.is_text:
            return f"is {actual.display_name}, not {expected_name}"
    if expected.is_text or expected.magic is None:  # valid without magic bytes
        return None
    if expected.is_workbook and _MARKUP_PATTERN.match(prefix):
        return "is HTML or XML, not a workbook. Open it in a spreadsheet and save it as .xlsx"
    if prefix and b"\0" not in prefix:
        return f"is text, not {expected_name}. If it is CSV, end its name in .csv"
    return f"is damaged, or is not really {expected_name}" + (f" ({reason})" if reason else "")


def _describe_readable_format(actual: FileFormat) -> str:
    """Name the format `actual`, and the suffixes under which it is read."""
    formats = (entry for entry in FILE_FORMATS if entry.magic == actual.magic)
    choices = " or ".join(f".{suffix}" for entry in formats for suffix in entry.suffixes)
    if actual.compression:
        return f"{actual.display_name}. Decompress it, or give a file whose name ends in {choices}"
    alternative = ", or unzip it" if actual.magic == ZIP_SIGNATURE else ""
    return f"{actual.display_name}. Give it as a file whose name ends in {choices}{alternative}"
