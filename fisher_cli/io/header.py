"""A table's column names, and finding columns by name, glob or range."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count, filterfalse
from typing import Self

from fisher_cli.data.locations import Location
from fisher_cli.io.schema import UNDECLARED_SCHEMA, ColumnRole, ColumnSchema, Schema
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_list, format_names, format_suggestion, quote_text
from fisher_cli.messages.text import Option, Text
from fisher_cli.names import normalize_text, strip_zero_fraction, to_casefold_key
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, field

UNNAMED_INDEX = "(index)"
LABEL_NAMES = ("label", "class")
_INTEGER_PATTERN = re.compile(r"-?\d+")
UNNAMED_PATTERN = re.compile(r"Unnamed: \d+(\.\d+)*")


class Header(Record):
    """The column names of the input `source`, and the metadata that it declares for them.

    Attributes
    ----------
    join_key : the column on which the rows were joined to those of another table.
    column_locations : by column index, its location in the input if that is not `column N`.
    joined_sources : by column index, the name of the joined file that it comes from.
    """

    source: str
    names: tuple[str, ...]
    join_key: str | None = None
    column_locations: Mapping[int, str] = field(default_factory=dict)
    joined_sources: Mapping[int, str] = field(default_factory=dict)
    schema: Schema = field(default_factory=dict)

    @classmethod
    def from_names(
        cls,
        source: str,
        names: Iterable[str],
        trust: Sequence[str] = (),
        schema: Schema | None = None,
    ) -> Self:
        """Create a header that renames blank names, and duplicates in `trust`, as pandas does."""
        header = cls(source, tuple(name or f"Unnamed: {index}" for index, name in enumerate(names)))
        new_names = list(header.names)
        used_names = set(header.names)
        for index in sorted(header.select_columns(trust, lenient=True)):
            name = header.names[index]
            if header._indices_by_name[name][0] != index:
                candidates = (f"{name}.{number}" for number in count(1))
                new_names[index] = next(filterfalse(used_names.__contains__, candidates))
                used_names.add(new_names[index])
        return cls(source, tuple(new_names), schema=schema or {})

    def get_schema(self, column: int) -> ColumnSchema:
        """Return the metadata of `column`, which is empty if the file declares none."""
        return self.schema.get(column, UNDECLARED_SCHEMA)

    def get_source(self, column: int) -> str:
        """Return the name of the file that `column` comes from, which may be a joined one."""
        return self.joined_sources.get(column, self.source)

    def list_columns(self, role: ColumnRole) -> list[int]:
        """Return the indices of the columns for which the file declares `role`."""
        return [index for index, schema in self.schema.items() if schema.role == role]

    @cached_property
    def index_names(self) -> list[str]:
        """The names of the columns that hold a DataFrame's index."""
        return [self.names[index] for index in self.list_columns("index")]

    def find_matches(self, name: str) -> list[int]:
        """Return the indices of the columns called `name`, or else ignoring case and padding."""
        exact = self._indices_by_name.get(name) or self._indices_by_name.get(normalize_text(name))
        return exact or self._indices_by_normalized_name.get(to_casefold_key(name), [])

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`. Raise an error unless exactly one matches."""
        index, *other_indices = self._require_matches(name)
        if other_indices:
            raise DataError(
                "ambiguous-column", f"{self.source}: {self.describe_ambiguity(name)}. Rename one."
            )
        return index

    def describe_ambiguity(self, name: str) -> str:
        """Return a clause that lists the locations of the several columns that match `name`."""
        locations = [
            self.column_locations.get(index, f"column {index + 1}")
            for index in self.find_matches(name)
        ]
        verb = "is both" if len(locations) == 2 else "is"
        return f"{quote_text(name)} {verb} {format_list(locations)}"

    @property
    def single_column_hint(self) -> Text:
        """Advice for a header with only one name, which suggests a wrong delimiter."""
        name = self.names[0]
        if any(delimiter in name for delimiter in ",;\t|"):
            return (
                t"Its only column is {quote_text(name)}. If each line is wrapped in quotes, "
                t"remove them; if not, check {Option('delimiter')}."
            )
        option = Option("delimiter", "space" if " " in name else None)
        return t"Its only column is {quote_text(name)}; is {option} needed?"

    def select_columns(self, patterns: Sequence[str], lenient: bool = False) -> dict[int, bool]:
        """Map the index of each column that `patterns` select to whether it was named explicitly.

        A pattern is a name, a glob, a range `FIRST:LAST`, or a comma-separated list of these. One
        that selects nothing is an error unless `lenient`.
        """
        selected: dict[int, bool] = {}
        for pattern in patterns:
            parts = [pattern] if self.find_matches(pattern) else filter(None, pattern.split(","))
            for part in parts:
                if columns := self.find_matches(part):
                    selected |= dict.fromkeys(columns, True)
                elif columns := self._match_range(part) or self._match_glob(part.strip()):
                    selected = dict.fromkeys(columns, False) | selected
                elif not lenient:
                    names = part.split(":") if part.count(":") == 1 else [part]
                    for name in names:
                        self._require_matches(name)
        return selected

    def select_features(self, patterns: Sequence[str], lenient: bool = False) -> dict[int, bool]:
        """Return `select_columns` of `patterns`, with each list column replaced by its elements."""
        return {
            element: is_explicit
            for index, is_explicit in self.select_columns(patterns, lenient).items()
            for element in self.get_schema(index).elements or [index]
        }

    def resolve_sentinels(self, options: ReadOptions) -> dict[int, tuple[str, ...]]:
        """Return the sorted sentinels of `options.column_na` and of its model, by column index."""
        pairs = {
            (index, sentinel)
            for name, saved_sentinels in options.saved.column_na.items()
            for index in self.find_matches(name)
            for sentinel in saved_sentinels
        }
        for text in options.column_na:
            pattern, sentinel = self._parse_column_sentinel(text)
            pairs.update((index, sentinel) for index in self.select_features([pattern]))
        sentinels: dict[int, tuple[str, ...]] = {}
        for index, sentinel in sorted(pairs):
            sentinels[index] = (*sentinels.get(index, ()), sentinel)
        return sentinels

    def resolve_sentinels_by_name(self, options: ReadOptions) -> dict[str, tuple[str, ...]]:
        """Return `resolve_sentinels` of `options` by column name, as models and moments save it."""
        sentinels = self.resolve_sentinels(options)
        return {self.names[index]: values for index, values in sentinels.items()}

    def check_formulas_calculated(self, columns: Iterable[int]) -> None:
        """Raise an error if any of `columns` has a formula that was never calculated."""
        indices = [index for index in columns if self.get_schema(index).uncalculated_cells]
        if indices:
            cells = [cell for index in indices for cell in self.schema[index].uncalculated_cells]
            names = format_names([self.names[index] for index in indices])
            raise create_formula_error(self.get_source(indices[0]), cells, f" of {names}")

    def check_same_columns(self, first: Header) -> None:
        """Raise an error unless this has the named columns of `first`, in any order and case."""
        actual = self._get_names_by_key()
        expected = first._get_names_by_key()
        differences = []
        if extra_names := [name for key, name in actual.items() if key not in expected]:
            differences.append(f"has {format_names(extra_names)}")
        if missing_names := [name for key, name in expected.items() if key not in actual]:
            differences.append(f"lacks {format_names(missing_names)}")
        if differences:
            raise DataError(
                "column-mismatch",
                f"{self.source}: its columns differ from those of {first.source}. "
                f"It {' and '.join(differences)}.",
            )

    def _get_names_by_key(self) -> dict[str, str]:
        names = filterfalse(UNNAMED_PATTERN.fullmatch, self.names)
        return {to_casefold_key(name): name for name in names}

    def _parse_column_sentinel(self, text: str) -> tuple[str, str]:
        """Split `text`, which is `COLUMNS=TEXT`, into a pattern and a normalised sentinel."""
        # Either side may contain `=`, so use the first split whose left side selects a column.
        splits = _list_splits(text, "=")
        valid_splits = (split for split in splits if self.select_columns(split[:1], lenient=True))
        pattern, sentinel = next(valid_splits, splits[0])
        sentinel = normalize_text(sentinel)
        stripped = strip_zero_fraction(sentinel)
        return pattern, stripped if _INTEGER_PATTERN.fullmatch(stripped) else sentinel

    def _require_matches(self, name: str) -> list[int]:
        if columns := self.find_matches(name):
            return columns
        advice: Text = format_suggestion(name, self.names)
        if len(self.names) == 1:
            advice = self.single_column_hint
        elif name.isdigit():
            advice = t"{advice} Columns go by number only with {Option('header', False)}."
        raise DataError(
            "unknown-column", t"{self.source} has no column {quote_text(name)}. {advice}"
        )

    def _match_range(self, text: str) -> list[int]:
        for first, last in _list_splits(text, ":"):
            if self.find_matches(first) and self.find_matches(last):
                low, high = sorted([self.find_column(first), self.find_column(last)])
                return list(range(low, high + 1))
        return []

    def _match_glob(self, pattern: str) -> list[int]:
        exact = [index for index, name in enumerate(self.names) if fnmatchcase(name, pattern)]
        return exact or [
            index
            for index, name in enumerate(self.names)
            if fnmatchcase(to_casefold_key(name), to_casefold_key(pattern))
        ]

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        return _group_indices_by_name(self.names)

    @cached_property
    def _indices_by_normalized_name(self) -> dict[str, list[int]]:
        return _group_indices_by_name(map(to_casefold_key, self.names))


def create_formula_error(source: str, cells: Sequence[str], columns: str = "") -> DataError:
    """Return the error for formulas in `cells` that have no saved result.

    `columns` is a phrase that follows the cells in the message, such as ` of 'price'`.
    """
    cell_list = f"cells {format_list(cells, 5)}" if len(cells) > 1 else f"cell {cells[0]}"
    return DataError(
        "uncalculated-formulas",
        f"{source}: the formulas in {cell_list}{columns} were never calculated, so they have no "
        "values.\nOpen the file in a spreadsheet, recalculate it and save it.",
    )


def format_location_in_file(location: Location) -> str:
    """Return `location` without the name of its file, as in `line 5`."""
    return str(location).removeprefix(f"{location.source}: ")


def _list_splits(text: str, separator: str) -> list[tuple[str, str]]:
    """Return the text before and after each occurrence of the character `separator` in `text`."""
    indices = (index for index, character in enumerate(text) if character == separator)
    return [(text[:index], text[index + 1 :]) for index in indices]


def _group_indices_by_name(names: Iterable[str]) -> dict[str, list[int]]:
    indices_by_name: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices_by_name.setdefault(name, []).append(index)
    return indices_by_name
