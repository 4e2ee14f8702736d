"""Each variant of a CSV file gives the expected model, or an error that states the cause."""

import gzip

import pytest
from helpers import (
    TIMBER,
    TIMBER_W,
    fit_to_json,
    force_block_size,
    make_blobs,
    predict_bytes,
    raises_matching,
    write_file,
)
from numpy.testing import assert_allclose
from samples.csv_files import CSV_VARIANTS, HEADER, ROWS, join_lines, map_fields

import fisher_cli
from fisher_cli import DataError

BODY = TIMBER.partition("\n")[2]


@pytest.mark.slow
@pytest.mark.parametrize("block_size", [None, 17])
@pytest.mark.parametrize("name", CSV_VARIANTS)
def test_each_variant_gives_the_same_model(name, block_size):
    if block_size:
        with force_block_size(block_size):
            model = fit_to_json(CSV_VARIANTS[name])
    else:
        model = fit_to_json(CSV_VARIANTS[name])
    assert model["features"] == ["girth", "height"]
    assert model["classes"] == ["ash", "élm"]
    assert model["counts"] == [4, 4]
    assert_allclose(model["w"], TIMBER_W, rtol=1e-12)


@pytest.mark.parametrize(
    ("content", "code", "pattern", "options"),
    [
        (
            TIMBER.encode("cp1252"),
            "invalid-encoding",
            "line 6 is not UTF-8.*`encoding`",
            {"encoding": "cp1252"},
        ),
        (TIMBER.encode("utf-16-le"), "nul-byte", "encoding='utf-16-le'", {"encoding": "utf-16-le"}),
        (
            "A,b,c\n" + TIMBER.replace("label", "kind"),
            "text-below-header",
            "skip_rows=1",
            {"skip_rows": 1},
        ),
        (BODY, "missing-header", "header=False", {"header": False}),
        (TIMBER.replace(",", ":"), "no-features", "`delimiter`", {"delimiter": ":"}),
        (
            map_fields(lambda f: f'"{f.replace(".", ",")}"'),
            "invalid-number",
            "decimal=','",
            {"decimal": ","},
        ),
        (join_lines(HEADER, ["cm,m,", *ROWS]), "text-below-header", "line 1 ", {"na": ["cm", "m"]}),
        (TIMBER + "1,2,NA\n", "ambiguous-label-value", "na='NA'", {"na": "NA"}),
        (TIMBER + ",1,oak\n", "depleted-class", "No row of class 'oak'", {"missing": "skip"}),
        (
            TIMBER + ",1,ash\n" * 3,
            "too-many-skipped-rows",
            "3 of 11 rows.*over a quarter",
            {"missing": "skip"},
        ),
    ],
)
def test_the_suggested_option_resolves_the_error(content, code, pattern, options):
    with raises_matching(code, pattern):
        fit_to_json(content)
    assert_allclose(fit_to_json(content, **options)["w"], TIMBER_W, rtol=1e-12)


@pytest.mark.parametrize(
    ("content", "code", "pattern"),
    [
        ("", "empty-input", "data.csv"),
        ("\n\n", "empty-input", "data.csv"),
        (HEADER, "no-rows", "data.csv"),
        (join_lines(HEADER, ROWS[:4]), "too-few-classes", "'ash'"),
        ("x,label\n1,a\n1,b\n1,b\n", "constant-features", "No feature varies"),
        (TIMBER.replace("3,4,ash", "3,ash"), "wrong-field-count", "line 4 has 2 fields, not 3"),
        (TIMBER.replace("1,2.5", "1,2,5"), "wrong-field-count", "line 2 has 4 fields, not 3"),
        (
            TIMBER.replace("3,4,ash\n2,", "3,4,ash,2\n"),
            "wrong-field-count",
            "line 4 has 4 fields, not 3",
        ),
        (TIMBER.replace("1,2.5", "l,2.5"), "invalid-number", "line 2, column 'girth': 'l' is not"),
        (
            TIMBER.replace("7,6", "7,-inf"),
            "invalid-number",
            "line 7, column 'height': '-inf' is infinite",
        ),
        (TIMBER.replace("7,6", "7,1e999"), "invalid-number", "'1e999' is infinite"),
        (TIMBER.replace("7,6", '7,6"'), "invalid-number", "'6\"' is not a number"),
        (TIMBER.replace("7,6", "7,True"), "invalid-number", "'True' is not a number"),
        (
            TIMBER.replace("7,6", "7,$6"),
            "inconsistent-unit-symbol",
            r"line 7, column 'height': '\$6' has a currency sign",
        ),
        (
            TIMBER.replace("7,6", "7%,6"),
            "inconsistent-unit-symbol",
            "line 7, column 'girth': '7%' has a percent sign",
        ),
        (TIMBER.replace("7,6", '7,"6,000"'), "ambiguous-number", "'6,000'.*thousands"),
        ("x;label\n1,250;a\n2,500;b\n", "ambiguous-number", "'1,250'"),
        (
            TIMBER.replace("height", "girth"),
            "ambiguous-column",
            "'girth' is both column 1 and column 2",
        ),
        (TIMBER + TIMBER, "repeated-header", "line 10 "),
        (TIMBER.replace(HEADER, "400,402,class") * 2, "repeated-header", "line 10 "),
        (
            TIMBER.replace("3,4,ash", '3,4,"ash'),
            "unclosed-quote",
            "line 4 opens a quote that never closes",
        ),
        (
            TIMBER.replace("3,4,ash", '3,4,"ash').replace("7,6,élm", '7,6,"élm"'),
            "unclosed-quote",
            "line 4 opens a quote",
        ),
        ('"' + TIMBER, "unclosed-quote", "line 1 opens a quote"),
        (b"PK\x03\x04" + bytes(50), "wrong-file-type", "workbook"),
        (gzip.compress(TIMBER.encode(), mtime=0), "wrong-file-type", "compressed"),
        (bytes(range(256)), "nul-byte", "not text"),
    ],
)
def test_invalid_content_is_rejected_with_its_cause(content, code, pattern):
    with raises_matching(code, pattern):
        fit_to_json(content)


def test_thousands_separators_are_parsed_and_validated():
    model = fit_to_json("x;label\n1.234,5;a\n999;a\n12.000;b\n1.000.000;b\n", thousands=".")
    assert model["means"] == [[1116.75], [506_000]]
    with raises_matching("invalid-number", r"'1\.5'"):
        fit_to_json("x;label\n1.234,5;a\n1.5;b\n", thousands=".")


def test_numeric_and_ambiguous_headers_are_read():
    assert fit_to_json(TIMBER.replace(HEADER, "400,402,class"))["features"] == ["400", "402"]
    unlabelled = write_file("new.csv", "400,402\n1,2\n7,7\n")
    assert fisher_cli.load("saved.json").predict(unlabelled)["predicted"].tolist() == ["ash", "élm"]
    for preamble in ("# by a, b, c\n", "Spectra,run 4,June\n", "Spectra,nm,\n"):
        assert fit_to_json(preamble + TIMBER.replace(HEADER, "400,402,class"))["counts"] == [4, 4]
    assert fit_to_json("a,b,c\n" + TIMBER, skip_rows=1)["features"] == ["girth", "height"]


@pytest.fixture(scope="module")
def long_table():
    """CSV text that is longer than the head sample and than one block. All numbers are integers."""
    rows = (f"{n % 7},{n % 5 + n % 2},{'mn'[n % 3 > 0]},,{'ab'[n % 2]}" for n in range(200_000))
    return join_lines("x,y,site,unused,label", rows)


def test_classes_and_levels_can_first_appear_in_the_last_block(long_table):
    model = fit_to_json(long_table + "NA,1,m,,a\n0.5,1,a,,new\n0.5,1,a,,new\n")
    assert (model["classes"], model["counts"]) == (["a", "b", "new"], [100_000, 100_000, 2])
    assert model["features"] == ["x", "y", "site=m", "site=n"]
    assert model["means"][2] == [0.5, 1, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last_row", "code", "pattern"),
    [
        ("1,2x,m,,a", "invalid-number", ", column 'y': '2x' is not a number"),
        ("1,x2,m,,a", "invalid-number", ", column 'y': 'x2' is not a number"),
        ("1,2\x012,m,,a", "invalid-number", r", column 'y': '2\\x012' is not a number"),
        ("1,2,m,a", "wrong-field-count", " has 4 fields"),
        ('1,2,"m,,a', "unclosed-quote", " opens a quote"),
        ("1,2,m,,?", "ambiguous-label-value", ", column 'label'.*na="),
    ],
)
def test_an_error_in_the_last_block_has_the_correct_line_number(
    long_table, last_row, code, pattern
):
    content = "Title\n" + long_table.replace(",m,", ',"m\n",', 3) + f"\n{last_row}\n"
    with raises_matching(code, f"line 200007{pattern}"):
        fit_to_json(content)


@pytest.mark.slow
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_quoted_line_break_is_preserved_at_every_block_boundary(newline):
    content = join_lines(f"id,{HEADER}", [f'"a\n""b"",\nc",{row}' for row in ROWS]).replace(
        "\n", newline
    )
    fit_to_json(content)
    expected = predict_bytes("saved.json", "data.csv")
    assert expected.count(f'"a{newline}""b"",{newline}c"'.encode()) == 8
    for block_size in range(1, 70):
        with force_block_size(block_size):
            assert predict_bytes("saved.json", "data.csv") == expected


@pytest.mark.slow
def test_a_header_of_several_megabytes_is_read():
    frame = (
        make_blobs(30, 300)
        .add_prefix("long" * 3000)
        .rename(columns=lambda c: "label" if c.endswith("label") else c)
    )
    assert_allclose(
        fit_to_json(frame.to_csv(index=False))["axes"], fit_to_json(frame)["axes"], atol=1e-9
    )


def test_missing_error_reports_the_first_missing_value():
    with raises_matching("missing-value", "line 10, column 'height'"):
        fit_to_json(TIMBER + "1,,ash\n", missing="error")


def test_missing_value_sentinels_are_saved_in_the_model():
    assert_allclose(fit_to_json(TIMBER + "-999.0,1,ash\n", na="-999")["w"], TIMBER_W)
    predictions = fisher_cli.load("saved.json").predict("data.csv")["predicted"]
    assert predictions.isna().tolist() == [False] * 8 + [True]


def test_without_a_header_no_data_row_is_skipped_as_a_title():
    assert fit_to_json("Timber\n# by hand\n" + BODY, header=False, skip_rows=1)["counts"] == [4, 4]
    write_file("missing.csv", "Timber\nNA,NA,ash\n" + BODY)
    assert len(fisher_cli.load("saved.json").predict("missing.csv", header=False)) == 9
    for first_row, pattern in [("l,1,ash", "'l' is not a number"), ("1,ash", "has 2 fields")]:
        with pytest.raises(DataError, match=f"line 1.*{pattern}"):
            fit_to_json(f"{first_row}\n{BODY}", header=False)
    assert fit_to_json("#1,1\n#1,2\nb,3\nb,5\n", header=False)["counts"] == [2, 2]
