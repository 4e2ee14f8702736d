"""Normalising, ordering and matching the names of columns, classes and levels."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

_PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
ZERO_FRACTION = ".0"


def strip_zero_fraction(text: str) -> str:
    """Return `text` without a final `.0`. This is the rule that the label `1.0` is `1`.

    pandas converts a column of integers to floats if it has a missing value, so one value can be
    written both ways. This does not check that `text` is a number.
    """
    return text.removesuffix(ZERO_FRACTION)


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, without a byte order mark or surrounding whitespace."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").strip())


def to_casefold_key(name: str) -> str:
    """Return a key for `name` that ignores case, surrounding whitespace and Unicode form."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def sort_classes(classes: Iterable[str]) -> tuple[str, ...]:
    """Sort `classes` by value if all are numbers; otherwise, and for ties, by code point."""
    ordered = sorted(classes)
    if all(map(_PLAIN_NUMBER_PATTERN.fullmatch, ordered)):
        ordered.sort(key=float)
    return tuple(ordered)


def group_equal_numbers(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of two or more `names` with one numeric value, such as `001` and `1`."""
    groups: dict[float, list[str]] = {}
    for name in filter(_PLAIN_NUMBER_PATTERN.fullmatch, names):
        groups.setdefault(float(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def match_by_numeric_value(numbers: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each of `numbers` that is not in `known` to the only known name with its value.

    For example, `1` maps to `01`.
    """
    groups = group_equal_numbers([*known, *(number for number in numbers if number not in known)])
    pairs = (group for group in groups if len(group) == 2)
    return {number: name for name, number in pairs if name in known and number not in known}


def to_variant_key(name: str) -> str:
    """Return a key for a class or level that ignores case, a final period and a final `.0`."""
    key = to_casefold_key(name)
    if _PLAIN_NUMBER_PATTERN.fullmatch(key):
        return strip_zero_fraction(key)
    return key.rstrip(".") or key


def group_variants(counts: Mapping[str, float]) -> list[list[str]]:
    """Return the groups of names in `counts` that share a variant key, most frequent name first."""
    groups: dict[str, list[str]] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        groups.setdefault(to_variant_key(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def map_to_canonical_forms(counts: Mapping[str, float]) -> dict[str, str]:
    """Map each name in `counts` that has variants to the most frequent of them."""
    return {name: group[0] for group in group_variants(counts) for name in group}


def normalize_label(name: str, known: Collection[str]) -> str:
    """Return the equivalent of `name` in `known`, or `name` itself if there is none.

    `1` and `1.0` are equivalent. So are `TRUE`, `True` and `true`, which pandas reads as one value.
    """
    if name in known:
        return name
    if name.lower() in ("true", "false"):
        variants = (name.upper(), name.title(), name.lower())
        matches = [variant for variant in variants if variant in known]
        return matches[0] if len(matches) == 1 else name
    variant = strip_zero_fraction(name)
    if variant == name:
        variant = name + ZERO_FRACTION
    return variant if variant in known and _PLAIN_NUMBER_PATTERN.fullmatch(name) else name


def quote_class_name(name: str) -> str:
    """Return `name` as one field of a list of classes, which is a line of CSV."""
    if "," in name or name.startswith('"'):
        return '"' + name.replace('"', '""') + '"'
    return name
