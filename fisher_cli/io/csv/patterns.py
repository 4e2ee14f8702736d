"""Bulk parsing of formatted numbers that pandas cannot parse, such as `$1,250.50`.

Fields that differ only in their digits share a pattern. One field of each pattern is parsed in
Python, which gives the sign and the place value of each digit for all of them. Numbers with an
exponent or many digits are parsed by pandas instead, after their formatting is removed.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.parse import NA_VALUES, factorize_words, parse_column
from fisher_cli.io.csv.records import LF, WORD_BYTES, create_sliding_view, decode_field
from fisher_cli.io.table import UNPARSED
from fisher_cli.stats.arrays import Bytes, Indices, Vector

_ZERO = ord("0")
_DIGIT_WILDCARD = np.uint8(0xFF)  # a byte that never occurs in UTF-8
_UNICODE_MINUS_LAST_BYTE = "−".encode()[-1:]
# A float holds this many digits exactly, so one division by a power of ten rounds correctly.
_MAX_EXACT_DIGITS = 15


class DigitPatterns:
    """Fields grouped by pattern.

    Attributes
    ----------
    text : for each field, the text of the first field with the same pattern.
    first_row_indices : for each level of `text`, the index of the first field that has it.
    """

    def __init__(self, fields: Bytes, quoting: bool, na_tokens: Sequence[str]) -> None:
        """Group the rows of `fields`, each padded to complete words with at least one NUL."""
        self._fields = fields
        is_wildcard = fields.ravel() - np.uint8(_ZERO) < 10
        # A leading zero is part of the pattern, since the comma of 0,125 cannot separate thousands.
        is_wildcard[1:] &= is_wildcard[:-1] | (fields.ravel()[1:] != _ZERO)
        is_wildcard[0] &= fields[0, 0] != _ZERO
        patterns = fields | _DIGIT_WILDCARD * is_wildcard.reshape(fields.shape).view(np.uint8)
        byte_strings = fields.view(f"S{fields.shape[1]}").ravel()
        for token in na_tokens:  # each is a separate pattern
            row_indices = np.flatnonzero(byte_strings == token.encode())
            patterns[row_indices] = fields[row_indices]

        self._codes, self._first_indices = factorize_words(list(patterns.view(np.uint64).T))
        self._raw_examples = byte_strings[self._first_indices].tolist()
        texts = [decode_field(field, quoting) for field in self._raw_examples]
        self.text = Categorical.from_codes(self._codes, texts)
        # In reverse, so that the first index prevails where two patterns have the same text.
        self.first_row_indices = dict(
            zip(texts[::-1], self._first_indices[::-1].tolist(), strict=True)
        )

    def has_formatted_numbers(self, number_format: NumberFormat) -> bool:
        """Return whether pandas would fail to parse some field."""
        is_plain_number = NumberFormat(number_format.decimal).is_plain_number
        return not all(
            level in NA_VALUES or (level.isascii() and is_plain_number(level))
            for level in self.text.levels
        )

    def parse_values(
        self, number_texts: Sequence[str], number_format: NumberFormat
    ) -> Vector | None:
        """Return the value of each field, or None if bulk parsing would be incorrect.

        `number_texts` holds the numeric part of each level of `text`.
        """
        texts = [number_texts[code] for code in self.text.codes[self._first_indices].tolist()]
        examples = zip(texts, self._raw_examples, strict=True)
        # An NA token that is quoted, or next to a unit, shares its pattern with numbers.
        if any(text in number_format.na and text.encode() != raw for text, raw in examples):
            return None
        parsed_examples = map(number_format.parse_number, texts)
        expected = np.array([UNPARSED if value is None else value for value in parsed_examples])
        is_number = np.isfinite(expected)
        literals = list(map(number_format.to_python_literal, compress(texts, is_number)))
        row_indices = slice(None) if is_number.all() else np.flatnonzero(is_number[self._codes])
        values: Vector = expected.take(self._codes)
        has_exponent = "e" in "".join(literals).lower()
        digit_counts = (sum(map(str.isdigit, literal)) for literal in literals)
        if has_exponent or any(count > _MAX_EXACT_DIGITS for count in digit_counts):
            parsed = self._parse_with_pandas(row_indices, number_format.decimal, has_exponent)
            if parsed is None:
                return None
            values[row_indices] = parsed
        else:
            divisors = np.ones(len(expected))
            divisors[is_number] = list(map(_compute_signed_divisor, literals))
            values[row_indices] = self._compute_significands(row_indices)
            values /= divisors.take(self._codes)
        if not np.array_equal(values[self._first_indices], expected, equal_nan=True):
            return None
        return values

    def _compute_significands(self, row_indices: Indices | slice) -> Vector:
        """Return the integer that the digits of each field form, ignoring all other bytes."""
        is_digit = self._fields[self._first_indices] - np.uint8(_ZERO) < 10
        exponents = is_digit[:, ::-1].cumsum(axis=1)[:, ::-1] - is_digit
        digit_weights = (is_digit * 10 ** exponents.clip(max=_MAX_EXACT_DIGITS)).astype(float)
        digits = self._fields[row_indices] & 0x0F
        significands: Vector = np.einsum(
            "ij,ij->i", digits, digit_weights.take(self._codes[row_indices], axis=0)
        )
        return significands

    def _parse_with_pandas(
        self, row_indices: Indices | slice, decimal: str, has_exponent: bool
    ) -> Vector | None:
        """Delete the bytes that are not part of a plain number, and parse the rest with pandas."""
        translated_bytes = _UNICODE_MINUS_LAST_BYTE + decimal.encode()
        kept_bytes = b"0123456789+-\n" + translated_bytes + (b"eE" if has_exponent else b"")
        deleted_bytes = bytes(set(range(256)).difference(kept_bytes))
        translation = bytes.maketrans(translated_bytes, b"-.")
        lines = np.array(self._fields[row_indices, : max(map(len, self._raw_examples)) + 1])
        lines[:, -1] = LF
        return parse_column(lines.tobytes().translate(translation, deleted_bytes), len(lines))


def _compute_signed_divisor(literal: str) -> int:
    """Return the divisor that converts the digits of `literal` to its value: -100 for -12.50."""
    divisor: int = 10 ** len(literal.partition(".")[2])
    return -divisor if literal.startswith("-") else divisor


def extract_padded_fields(array: Bytes, starts: Indices, lengths: Indices) -> Bytes:
    """Return the ranges of `array` as the NUL-padded rows that `DigitPatterns` requires."""
    width = int(lengths.max()) // WORD_BYTES * WORD_BYTES + WORD_BYTES
    if starts[-1] + width > len(array):
        array = np.append(array, np.zeros(width, np.uint8))
    items = create_sliding_view(array, f"V{width}")
    fields: Bytes = items[starts].view(np.uint8).reshape(len(starts), width)
    masks = np.tri(width, k=-1, dtype=np.uint8) * np.uint8(255)
    fields &= masks.take(lengths, axis=0)
    return fields
