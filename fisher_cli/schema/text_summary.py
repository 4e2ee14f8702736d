"""A mergeable summary of the values of a text column, with a bounded size."""

from collections import Counter
from itertools import islice
from typing import Self

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.table import SAMPLE_ROWS, Cells
from fisher_cli.records import Record, field

# Text with more distinct words than this is mostly distinct, regardless of its row count.
MAX_DISTINCT_WORDS = SAMPLE_ROWS // 2
_MAX_STORED_NUMBERS = 50


class TextSummary(Record):
    """The levels of a text column. A word is a level that does not look like a number.

    Attributes
    ----------
    counts : the number of cells with each level.
    locations : the first occurrence of each level.
    class_by_level : the only class in which each level occurs, or None if any occurs in two.
    omitted_numeric_count : the number of numeric cells that were too varied to keep in `counts`.
    is_saturated : whether there are over `MAX_DISTINCT_WORDS` words, so that counting has stopped.
    """

    counts: Counter[str] = field(default_factory=Counter)
    locations: dict[str, Location] = field(default_factory=dict)
    class_by_level: dict[str, str] | None = None
    omitted_numeric_count: int = 0
    is_saturated: bool = False

    @classmethod
    def from_categorical(
        cls, text: Categorical, cells: Cells, labels: Categorical | None = None
    ) -> Self:
        """Summarise `text`, a column of `cells`. Without `labels`, `class_by_level` is None."""
        first_rows = text.find_first_rows()
        row_indices = np.array(list(first_rows.values()), np.intp)
        locations = dict(zip(first_rows, cells.get_locations(row_indices), strict=True))
        class_by_level = None if labels is None else _map_levels_to_classes(text, labels)
        return cls(Counter(text.counts), locations, class_by_level)._limit_size()

    def __add__(self, other: TextSummary) -> TextSummary:
        if self.is_saturated or other.is_saturated:
            return self if self.is_saturated else other
        class_by_level = None
        if self.class_by_level is not None and other.class_by_level is not None:
            merged = other.class_by_level | self.class_by_level
            if other.class_by_level.items() <= merged.items():
                class_by_level = merged
        return TextSummary(
            counts=self.counts + other.counts,
            locations=other.locations | self.locations,
            class_by_level=class_by_level,
            omitted_numeric_count=self.omitted_numeric_count + other.omitted_numeric_count,
        )._limit_size()

    def _limit_size(self) -> Self:
        if len(self.counts) <= MAX_DISTINCT_WORDS:
            return self
        numerals = dict.fromkeys(filter(NumberFormat().is_number_like, self.counts))
        words = [text for text in self.counts if text not in numerals]
        stored_levels = {*words[: MAX_DISTINCT_WORDS + 1], *islice(numerals, _MAX_STORED_NUMBERS)}
        counts = {text: count for text, count in self.counts.items() if text in stored_levels}
        omitted_count = sum(self.counts[text] for text in numerals if text not in stored_levels)
        return type(self)(
            counts=Counter(counts),
            locations={text: self.locations[text] for text in counts},
            omitted_numeric_count=self.omitted_numeric_count + omitted_count,
            is_saturated=len(words) > MAX_DISTINCT_WORDS,
        )


def _map_levels_to_classes(text: Categorical, labels: Categorical) -> dict[str, str] | None:
    """Return the class of each level of `text`, or None if any level occurs in two classes."""
    is_complete = (text.codes >= 0) & (labels.codes >= 0)
    level_codes = text.codes[is_complete]
    class_codes = labels.codes[is_complete]
    class_code_by_level = np.full(len(text.levels), -1)
    class_code_by_level[level_codes] = class_codes
    if (class_code_by_level[level_codes] != class_codes).any():
        return None
    pairs = zip(text.levels, class_code_by_level.tolist(), strict=True)
    return {level: labels.levels[code] for level, code in pairs if code >= 0}
