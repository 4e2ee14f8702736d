"""Behaviour that Parquet, SPSS, Stata, SAS and ARFF share, in files from DuckDB and R."""

import gzip
import os
import re
from pathlib import Path

import duckdb
import numpy as np
import pyreadstat
import pytest
from helpers import (
    ROOT,
    dump_model_json,
    get_warning_codes,
    make_blobs,
    predict_bytes,
    predict_probabilities,
    raises_code,
    raises_matching,
    run_failing,
    write_file,
)
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli import DataError, UsageError

pytestmark = pytest.mark.slow

DATA_DIRECTORY = ROOT / "tests" / "formats"
CSV = DATA_DIRECTORY / "rows.csv"
FILE_NAMES = ["rows.sav", "rows.zsav", "rows.dta", "old.dta", "rows.sas7bdat", "rows.arff"]


@pytest.fixture(params=[*FILE_NAMES, "rows.parquet"])
def path(request):
    if request.param in FILE_NAMES:
        return write_file(request.param, (DATA_DIRECTORY / request.param).read_bytes())
    duckdb.sql(f"copy (from '{CSV}') to 'rows.parquet'")
    return request.param


def test_every_format_gives_the_results_of_its_csv(path):
    # DuckDB reads `soil` as integers.
    options = {"categorical": "soil"} if path.endswith("parquet") else {}
    model = fisher_cli.fit(CSV, categorical="soil")
    assert dump_model_json(fisher_cli.fit(path, **options)) == dump_model_json(model)
    assert fisher_cli.evaluate(path, **options) == fisher_cli.evaluate(CSV, categorical="soil")
    expected = predict_bytes("saved.json", str(CSV)).replace(b'"a, b"', b"~").replace(b'"', b"")
    actual = predict_bytes("saved.json", path)
    if path.endswith("sav"):  # its missing codes pass through
        actual, code_count = re.subn(rb"(?m)^-[89](?=,)|(?<=,)99(?=,)", b"", actual)
        assert code_count == 3
    assert actual == expected.replace(b"~", b'"a, b"')


def test_row_numbers_in_errors_start_at_one(path):
    with raises_matching("missing-value", f"{path}: row 4, column 'girth'"):
        fisher_cli.fit(path, missing="error")


def test_a_truncated_empty_or_misnamed_file_is_diagnosed(path):
    data = Path(path).read_bytes()
    suffix = Path(path).suffix
    is_arff = suffix == ".arff"
    other_suffix = ".dta" if "sav" in suffix else ".sav"
    other_data = (DATA_DIRECTORY / f"rows{other_suffix}").read_bytes()
    prefix = f"Cannot read bad{suffix} as .*"
    # The last row of a truncated ARFF file is invalid.
    truncation_error = (
        ("invalid-row", r"bad\.arff: line \d+ ")
        if is_arff
        else ("corrupt-file", f"{prefix}truncated")
    )
    for content, code, pattern in [
        (data[: len(data) * 2 // 3], *truncation_error),
        (b"", "empty-input", prefix),
        (CSV.read_bytes(), "invalid-file" if is_arff else "wrong-file-type", rf"{prefix}\.csv"),
        (other_data, "wrong-file-type", f"{prefix}ends in {other_suffix}"),
    ]:
        with raises_matching(code, pattern):
            fisher_cli.fit(write_file(f"bad{suffix}", content))


@pytest.mark.parametrize(
    ("name", "prefix"), [("x.parquet", b"PARE"), ("x.sav", b"\x1c" + bytes(7) + b"ENCRYPTEDSAV")]
)
def test_an_encrypted_file_is_rejected(name, prefix):
    with raises_code("encrypted-file", DataError):
        fisher_cli.fit(write_file(name, prefix + bytes(200) + prefix))


def test_a_pipe_is_rejected_and_a_compressed_file_is_read(path):
    os.mkfifo(f"pipe-{path}")
    with raises_code("unsupported-pipe", DataError):
        fisher_cli.fit(f"pipe-{path}")
    compressed = write_file(f"{path}.gz", gzip.compress(Path(path).read_bytes()))
    if path.endswith("parquet"):
        with raises_code("compressed-parquet", DataError):
            fisher_cli.fit(compressed)
    else:
        assert dump_model_json(fisher_cli.fit(compressed)) == dump_model_json(fisher_cli.fit(path))


def test_every_format_is_read_from_a_url(path, host):
    assert dump_model_json(fisher_cli.fit(f"http://{host}/ranges/{path}")) == dump_model_json(
        fisher_cli.fit(path)
    )


def test_truncation_in_stata_value_labels_is_detected(caplog):
    new, old = (
        write_file(name, (DATA_DIRECTORY / name).read_bytes()[:-20])
        for name in ("rows.dta", "old.dta")
    )
    with raises_matching("corrupt-file", "truncated"):
        fisher_cli.fit(new)
    fisher_cli.fit(old)
    assert "missing-value-labels" in get_warning_codes(caplog)
    assert "labels of 'label'" in caplog.text


def test_csv_options_are_rejected_unless_an_input_is_csv():
    sav = DATA_DIRECTORY / "rows.sav"
    assert "--skip-rows does not apply" in run_failing("fit", sav, "--skip-rows", 1, status=2)
    for options in ({"delimiter": ";"}, {"header": False}, {"sheet": "1"}, {"quotes": False}):
        with raises_matching("inapplicable-option", rf"\b{next(iter(options))}\b", UsageError):
            fisher_cli.fit(sav, **options)
    assert fisher_cli.fit([sav, CSV], delimiter=",").classes == ["ash", "oak", "élm"]


@pytest.mark.parametrize("name", ["old.dta", "rows.arff", "rows.sas7bdat", "rows.sav"])
def test_the_encoding_option_applies(name):
    write_file(
        name, (DATA_DIRECTORY / name).read_bytes().replace("élm".encode(), "éélm".encode("latin-1"))
    )
    assert "éélm" in fisher_cli.fit(name, encoding="latin-1").classes
    with pytest.raises(DataError, match="`encoding`"):
        fisher_cli.fit(name, encoding="utf-8")
    if name == "old.dta":
        with raises_matching("invalid-encoding", "not utf-8"):
            fisher_cli.fit(name)


def test_scores_are_equal_for_fully_and_partly_labelled_columns():
    rows = make_blobs(90, 2).assign(grade=[1.0, 1, 2, 2, 3] * 18)
    labelled_rows = rows[rows["grade"] < 3]
    labels = {"grade": {1: "20", 2: "10"}}
    pyreadstat.write_sav(rows, "partly.sav", variable_value_labels=labels)
    pyreadstat.write_sav(labelled_rows, "wholly.sav", variable_value_labels=labels)
    as_numbers, as_levels = fisher_cli.fit("partly.sav"), fisher_cli.fit("wholly.sav")
    assert (as_numbers.features[-1], as_levels.features[-1]) == ("grade", "grade=20")
    for model in (as_numbers, as_levels):
        expected = predict_probabilities(model, "partly.sav")[labelled_rows.index]
        assert np.isfinite(expected).all()
        assert_allclose(predict_probabilities(model, "wholly.sav"), expected)


def test_a_file_with_no_rows_is_rejected():
    make_blobs()[:0].to_parquet("rows.parquet")
    pyreadstat.write_sav(make_blobs()[:0], "rows.sav")
    write_file("rows.arff", "@relation r\n@attribute x real\n@data\n")
    for name in ("rows.parquet", "rows.sav", "rows.arff"):
        with raises_code("no-rows", DataError):
            fisher_cli.fit(name)


@pytest.mark.parametrize("soils", [{1: "clay", 2: "sand", 3: "loam"}, {1: "0", 2: "1", 3: "2"}])
def test_a_model_fitted_to_codes_reads_codes_instead_of_value_labels(soils, small_blocks):
    rows = make_blobs(300, 2).assign(soil=[1, 1, 2, 3] * 75, label=[1, 2, 2] * 100)
    rows["id"] = [f"t{n}" for n in range(300)]
    labels = {"soil": soils, "label": {1: "ash", 2: "oak"}}
    pyreadstat.write_sav(rows, "all.sav", variable_value_labels=labels)
    pyreadstat.write_sav(rows[["id", *labels]], "some.sav", variable_value_labels=labels)
    write_file("rest.csv", rows.drop(columns=list(labels)))
    for options in ({"categorical": "soil"}, {}):
        model = fisher_cli.fit(rows, **options)
        expected = fisher_cli.evaluate(rows, model=model)["accuracy"]
        for path, options in [("all.sav", {}), ("rest.csv", {"join": "some.sav"})]:
            assert_allclose(
                predict_probabilities(model, path, **options), predict_probabilities(model, rows)
            )
            assert fisher_cli.evaluate(path, model=model, **options)["accuracy"] == expected
