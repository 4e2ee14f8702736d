"""Extracting a group from an identifier, such as `M01` from `M01_1` and `M01_2`."""

import re
from collections.abc import Collection
from functools import cache

from fisher_cli.messages.formatting import quote_text

# A prefix, and then a replicate's number or letter: `M01_1`, `M01-rep2`, `M01.b` or `M01a`.
REPLICATE_PATTERN = (
    r"^(.+?)(?:[-_./# ]+(?:[A-Za-z]{0,9}\d{1,3}|[A-Za-z])|(?<=\d)[A-Za-z]{1,3}\d?)"
    r"(?:\.[A-Za-z]\w{1,4})?$"  # a file extension
)

_PREFIX_KEY_SUFFIX = " (prefix)"
_compile_pattern = cache(re.compile)


def extract_group(pattern: str, identifier: str) -> str | None:
    """Return the first capture group of `pattern`, or else its whole match. None if no match."""
    match = _compile_pattern(pattern).search(identifier)
    if match is None:
        return None
    return match[1 if match.re.groups else 0] or None


def has_repeated_prefixes(identifiers: Collection[str]) -> bool:
    """Return whether the distinct `identifiers` share several prefixes before short suffixes."""
    prefixes = {extract_group(REPLICATE_PATTERN, name) or name for name in identifiers}
    return 3 < len(prefixes) <= 0.75 * len(identifiers)


def get_prefix_key(column: str) -> str:
    """Return the key in `Batch.identifiers` of the prefixes of `column`."""
    return column + _PREFIX_KEY_SUFFIX


def describe_group(key: str) -> str:
    """Return a noun phrase for the group that has this `key` in `Batch.identifiers`."""
    column = quote_text(key.removesuffix(_PREFIX_KEY_SUFFIX))
    return f"prefix of {column}" if key.endswith(_PREFIX_KEY_SUFFIX) else column
