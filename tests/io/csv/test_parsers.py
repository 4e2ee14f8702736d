"""Property tests: random tables and dialects are read exactly by every CSV parser."""

import csv
import io
import math
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import TIMBER, fit_to_json, force_block_size, make_blobs, predict_bytes, write_file
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fisher_cli import FisherError
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv import parse
from fisher_cli.io.csv.format import Chunk, CsvFormat, Dialect, ParserHints
from fisher_cli.io.csv.lines import CsvBlock
from fisher_cli.io.csv.records import Records, count_lines, find_last_record_end
from fisher_cli.io.csv.write import round_significant
from fisher_cli.io.header import Header
from fisher_cli.io.inputs import Inputs
from fisher_cli.names import normalize_text
from fisher_cli.options import ReadOptions
from fisher_cli.records import replace
from fisher_cli.schema.numbers import read_numbers

texts = st.text('ab7 ,;|\t"\r\né表#', max_size=12)
numbers = st.floats(-1e90, 1e90) | st.integers(-999, 999)
dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.just("\r\n"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    }
)


def format_csv(rows, dialect, newline):
    """Format `rows` with `csv`, which quotes CR and LF only if its line terminator has both."""
    lines = []
    for row in rows:
        csv.writer(buffer := io.StringIO(), **dialect).writerow(row)
        lines.append(buffer.getvalue()[:-2] + newline)
    return "".join(lines)


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.lists(st.tuples(texts, numbers, texts, numbers), min_size=1, max_size=25),
    dialects,
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 400),
)
def test_a_random_table_round_trips_through_predict(rows, dialect, newline, block_size):
    fit_to_json(TIMBER)
    rows = [("note", "girth", "remark", "height"), ("first", 0.5, "row", 0.25), *rows]
    content = format_csv(rows, dialect, newline)
    path = write_file("random.csv", content)
    options = {"quotes": True}
    with force_block_size(block_size):
        (table,) = Inputs([path], ReadOptions(**options))
        grids = [block.parse_cells({1, 3}, {2}) for block in table.iter_blocks()]
        output = predict_bytes("saved.json", path, trust=["*"], **options).decode()
    assert np.concatenate([g.get_numbers(np.array([1, 3])) for g in grids]).tolist() == [
        [r[1], r[3]] for r in rows[1:]
    ]
    assert [text for g in grids for text in g.get_text(2).to_strings()] == [
        normalize_text(row[2]) for row in rows[1:]
    ]
    actual = csv.reader(io.StringIO(output, newline=""), delimiter=dialect["delimiter"])
    assert [row[:-2] for row in actual] == [list(map(str, row)) for row in rows]


@pytest.mark.parametrize("character", ";\t|")
def test_another_delimiter_on_every_line_of_multiline_fields_is_text(character):
    fit_to_json(TIMBER)
    note = "\n".join(f"step {index}{character} done" for index in range(5))
    content = "girth,height,note\n" + f'1,2.5,"{note}"\n7,6,"{note}"\n'
    output = predict_bytes("saved.json", write_file("notes.csv", content), trust=["*"])
    assert output.decode().count(f'"{note}",') == 2
    assert [row["predicted"] for row in csv.DictReader(io.StringIO(output.decode()))] == [
        "ash",
        "élm",
    ]


@settings(max_examples=500)
@given(st.text('a,"\n', max_size=30))
def test_record_boundaries_match_the_csv_module(text):
    data = text.encode()
    records = Records.from_bytes(data, ",")
    complete_text = text[: records.get_offset(len(records))]
    assert find_last_record_end(data, ",") == len(complete_text)
    assert records.field_counts.tolist() == [
        len(row) or 1 for row in csv.reader(io.StringIO(complete_text))
    ]


def parse_with_each_parser(data, decimal=".", na=()):
    """Return the numbers and text of `data`, or the error, from each of 7 parser configurations."""
    formatted_hints = ParserHints(frozenset({0}), has_formatted_numbers=True)
    configurations = [(True, (), ParserHints())]  # the pure Python parser
    configurations += [
        (False, max_field_bytes, replace(hints))
        for max_field_bytes, hints in product([(), (8, 8)], [ParserHints(), formatted_hints])
    ]
    configurations += [(False, (), ParserHints())] * 2  # the second reads the first one's cache
    outcomes = []
    for is_small, max_field_bytes, hints in configurations:
        csv_format = CsvFormat(
            Header("test", ("x", "y")),
            Dialect(";", decimal),
            NumberFormat(decimal, na=na),
            max_field_bytes=max_field_bytes,
            hints=hints,
        )
        try:
            block = CsvBlock(Chunk(csv_format, data, 1, count_lines(data), is_small))
            cells = block.parse_cells({0}, {1})
            x, notations = read_numbers(cells, np.array([0]))
            irregular_columns = [
                (column.number_format, column.invalid_values.counts, column.unit_symbols)
                for column in notations.irregular_columns.values()
            ]
            summary = notations.separators, notations.find_unresolved_columns(), irregular_columns
            outcomes.append((repr((x.tolist(), summary)), cells.get_text(1).to_strings()))
        except FisherError as error:
            outcomes.append(str(error))
    return outcomes


tokens = st.sampled_from([*'012.,eE+- "_x\t;\n\r', "inf", "NA", "nan", "True", '""'])
fields = st.lists(tokens, max_size=4).map("".join)


@pytest.mark.slow
@settings(max_examples=1000)
@given(
    st.lists(st.tuples(fields | st.just("1"), fields | st.just("a")), min_size=1, max_size=3),
    st.sampled_from(".,"),
)
def test_all_parsers_agree_on_a_block(rows, decimal):
    first, *others = parse_with_each_parser(
        "".join(f"{x};{y}\n" for x, y in rows).encode(), decimal
    )
    assert others == [first] * 6


formatted_numbers = st.builds(
    lambda template, number, minus: template.format(number).replace("-", minus),
    st.sampled_from(
        ["{:,.2f}", "{:,.0f}", "${:,.1f}", "{:.0f}%", "{:.1f} EUR", "{:.2e}", "0{:,.0f}"]
    ),
    st.integers(-(10**7), 10**7).map(lambda n: n / 8),
    st.sampled_from("-−"),
)


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.lists(
        formatted_numbers | st.sampled_from(["", "NA", "<5", "<7", " <5", "-999", "-998"]),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([(), ("<5",), ("-999",)]),
    st.booleans(),
)
def test_all_parsers_agree_on_formatted_numbers(fields, na, has_decimal_comma):
    text = "".join(f"{field};a\n" for field in fields)
    text = text.translate(str.maketrans(".,", ",.")) if has_decimal_comma else text
    first, *others = parse_with_each_parser(text.encode(), "," if has_decimal_comma else ".", na)
    assert others == [first] * 6


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(["-1", "-2", "1", "7", "11", "19", "99", "98"]), min_size=1),
    st.sampled_from(["{}", "${}", "{}%", '"{}"', " {}", "{}.0"]),
    st.sampled_from(["-1", "1", "11", "99"]),
)
def test_a_sentinel_does_not_match_numbers_that_contain_it(numbers, template, sentinel):
    fields = [template.format(number).replace("$-", "-$") for number in [*numbers, "1,234"]]
    text = "".join(f"{field};a\n" for field in [*fields, template.format("1,234,567")])
    expected = [[math.nan if number == sentinel else float(number)] for number in numbers]
    for actual, _ in parse_with_each_parser(text.encode(), na=(sentinel,)):
        assert actual.startswith(f"({[*expected, [1234.0], [1234567.0]]}")


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(-(10**17), 10**17), st.integers(0, 17)), min_size=1))
def test_formatted_numbers_keep_full_precision(numbers):
    values = [Decimal(digits).scaleb(-decimals) for digits, decimals in numbers]
    text = "".join(f"${value:,f};a\n" for value in [Decimal("1234.5"), *values]).replace("$-", "−$")
    for actual, _ in parse_with_each_parser(text.encode()):
        assert actual.startswith(f"({[[1234.5], *([float(value)] for value in values)]}")


@pytest.mark.parametrize("scale", [5, 300, 90_000])
def test_a_wide_table_of_repeated_values_is_read_exactly(scale):
    x = np.random.default_rng(0).geometric(2 / scale, (600, 120)) / 4
    negated = -x[500:, 9]
    x[::7, ::5] = np.nan
    x[400, 3] = 1234567.125
    x[500:, 9] = negated
    path = write_file(
        "counts.csv", pd.DataFrame(x).add_prefix("x").to_csv(index=False, na_rep="NA")
    )
    with force_block_size(20_000):
        (table,) = Inputs([path], ReadOptions())
        blocks = [CsvBlock(replace(block.chunk, is_small=False)) for block in table.iter_blocks()]
    actual = [block.parse_cells(range(120), ()).get_numbers(np.arange(120)) for block in blocks]
    assert len(actual) > 5
    assert_array_equal(np.concatenate(actual), x)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_numbers_beside_long_prose_are_read_exactly(newline):
    random = np.random.default_rng(0)
    x = random.integers(-(10**6), 10**6, (600, 3)) // 10 ** random.integers(6, size=(600, 3)) / 8
    x[::7, 1] = np.nan
    rows = pd.DataFrame(x).add_prefix("x")
    rows.insert(2, "note", 'It read "12.5", then 7,\nand then 3 again. ' * 8)
    path = write_file("notes.csv", rows.to_csv(index=False, lineterminator=newline))
    with force_block_size(50_000):
        (table,) = Inputs([path], ReadOptions())
        blocks = [CsvBlock(replace(block.chunk, is_small=False)) for block in table.iter_blocks()]
    actual = [block.parse_cells([0, 1, 3], ()).get_numbers(np.array([0, 1, 3])) for block in blocks]
    assert len(actual) > 1
    assert_array_equal(np.concatenate(actual), x)


def test_formatted_numbers_are_read_in_every_block():
    rows = make_blobs(3000).assign(x0=lambda rows: (rows.x0 * 9000).round(2))
    formatted = rows.assign(x0=rows.x0.map("{:,.2f}".format).str.replace("-", "−"))
    with force_block_size(20_000):
        actual, expected = (
            fit_to_json(frame.to_csv(index=False))["means"] for frame in (formatted, rows)
        )
    assert_allclose(actual, expected, rtol=1e-12)


def test_texts_with_colliding_hashes_get_distinct_codes():
    words = [
        np.array([0, 1, 0], np.uint64),
        np.array([int(parse.HASH_MULTIPLIER), 0, int(parse.HASH_MULTIPLIER)], np.uint64),
    ]
    codes, examples = parse.factorize_words(words)
    assert codes[0] == codes[2] != codes[1] and sorted(examples) == [0, 1]


@pytest.mark.parametrize(
    "levels",
    [
        ["", "007", "7", "7.0", "True"],
        ["a", "abcdefgh", "abcdefghi"],
        ["abcdefgh" * 2, "abcdefgh" * 2 + "é", "bbcdefgh" * 2],
    ],
)
def test_text_columns_are_factorized_exactly(levels):
    column = np.random.default_rng(0).choice(levels, 3000).tolist()
    outcomes = parse_with_each_parser("".join(f"1;{text}\n" for text in column).encode())
    assert [texts for _, texts in outcomes] == [column] * 7


@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False, min_value=-1e200, max_value=1e200),
        min_size=1,
    ),
    st.integers(1, 17),
)
def test_round_significant_keeps_the_requested_digits(values, digits):
    for value, actual in zip(values, round_significant(np.array([values]), digits)[0], strict=True):
        assert float(f"{actual:.{digits}g}") == actual
        assert math.isclose(
            actual, value, rel_tol=0.51 * 10 ** (1 - digits) + 1e-16, abs_tol=1e-320
        )


@pytest.mark.parametrize("value", ["inf", "-inf", "1e200", "-1e200"])
def test_an_out_of_range_value_is_detected_beside_a_formatted_column(value):
    rows = make_blobs(900).round(2).astype(str).assign(x0=[f"${n}.50" for n in range(900)])
    rows.loc[800, "x1"] = value
    with (
        force_block_size(3_000),
        pytest.raises(FisherError, match=f"line 802, column 'x1': '{value}'"),
    ):
        fit_to_json(rows.to_csv(index=False))
