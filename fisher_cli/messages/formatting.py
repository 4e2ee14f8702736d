"""Formatting users' names, lists and counts for messages."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
lazy from difflib import get_close_matches

from fisher_cli.names import to_casefold_key

_CONTROL_CHARACTER_PATTERN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MAX_QUOTED_LENGTH = 60


def format_suggestion(name: str, choices: Collection[str], max_items: int = 8) -> str:
    """Return a sentence that suggests the closest match to `name`, or else lists `choices`."""
    choices_by_key = {to_casefold_key(choice): choice for choice in choices}
    if matches := get_close_matches(to_casefold_key(name), choices_by_key, n=1):
        return f"Did you mean {quote_text(choices_by_key[matches[0]])}?"
    return f"Available: {format_names(choices, max_items) or 'none'}."


def to_printable(text: str, width: int | None = None) -> str:
    """Return `text` truncated to `width` characters, with its control characters escaped."""
    if width is not None and len(text) > width:
        text = text[: width - 1] + "…"
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def quote_text(text: str) -> str:
    """Return a user's `text` in single quotes, truncated and safe to print."""
    return f"'{to_printable(text, _MAX_QUOTED_LENGTH)}'"


def format_names(names: Collection[str], max_items: int = 8) -> str:
    """Return `names` quoted and listed, as in `'a', 'b' and 'c'`."""
    quoted_names = quote_names(names)
    return format_list([quoted_names[name] for name in names], max_items)


def quote_names(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to its form in single quotes, which differs from that of every other."""
    abbreviations = abbreviate_names(names, _MAX_QUOTED_LENGTH)
    return {name: f"'{abbreviation}'" for name, abbreviation in abbreviations.items()}


def abbreviate_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Map each of `names` to a printable form of up to `width` characters, unique among them.

    Names with a long common prefix lose its middle. If that is not enough, they are left whole.
    """
    abbreviations = {}
    for truncated, group in _group_by_truncation(dict.fromkeys(names), width).items():
        if len(group) == 1:
            abbreviations[group[0]] = truncated
            continue
        head = group[0][: width // 3]
        tail_width = width - len(head) - 1
        prefix_length = sum(
            1 for _ in takewhile(lambda chars: len(set(chars)) == 1, zip(*group, strict=False))
        )
        tail_start = min(prefix_length - tail_width // 3, max(map(len, group)) - tail_width)
        for name in group:
            abbreviations[name] = to_printable(f"{head}…{name[tail_start:]}", width)
    counts = Counter(abbreviations.values())
    return {
        name: abbreviation if counts[abbreviation] == 1 else to_printable(name)
        for name, abbreviation in abbreviations.items()
    }


def abbreviate_all(names: Sequence[str], width: int) -> list[str]:
    """Return the form that `abbreviate_names` gives each of `names`, in order."""
    return list(map(abbreviate_names(names, width).__getitem__, names))


def _group_by_truncation(names: Iterable[str], width: int) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(to_printable(name, width), []).append(name)
    return groups


def format_list(items: Sequence[str], max_items: int = 8) -> str:
    """Return `a, b and c`, or `a, b and 40 more` if there are over `max_items` items."""
    return "".join(punctuate_list(items, max_items))


def punctuate_list[Item](items: Sequence[Item], max_items: int = 8) -> list[Item | str]:
    """Return the parts of `format_list`: the listed `items`, and the separators between them."""
    listed: Sequence[Item | str] = items
    if len(items) > max_items:
        listed = [*items[: max_items - 1], f"{len(items) - max_items + 1:,} more"]
    parts: list[Item | str] = []
    for index, item in enumerate(listed):
        if index:
            parts.append(" and " if index == len(listed) - 1 else ", ")
        parts.append(item)
    return parts


def select_plural_form(
    names: Collection[str], singular: str, plural: str, max_items: int = 8
) -> str:
    """Return `singular` for one name and `plural` otherwise, with `{}` replaced by `names`."""
    template = singular if len(names) == 1 else plural
    return template.format(format_names(names, max_items))


def format_count(number: float) -> str:
    """Format a row count, with two decimals if weights have made it fractional."""
    return f"{number:,.2f}".removesuffix(".00")


def pluralize(number: float, noun: str, plural: str = "") -> str:
    """Return `1 row` or `2 rows`. The default `plural` is `noun` with an `s`."""
    count = format_count(number)
    word = noun if count == "1" else plural or f"{noun}s"
    return f"{count} {word}"
