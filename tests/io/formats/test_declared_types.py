"""Declared types determine how columns are read, and pass through `predict` unchanged."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from helpers import (
    ROOT,
    dump_model_json,
    make_blobs,
    parse_suggested_flags,
    predict_probabilities,
    raises_matching,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from samples.forms import read_cells

import fisher_cli
from fisher_cli.io.formats import read_stat

pytestmark = pytest.mark.slow

DATA_DIRECTORY = ROOT / "tests" / "formats" / "types"
CSV = DATA_DIRECTORY / "types.csv"
SUFFIXES = ["rds", "sav", "dta", "sas7bdat", "xlsx", "xls", "ods", "parquet"]
AGREEMENT = dict(enumerate(["never", "seldom", "sometimes", "often", "always"], 1))


@pytest.fixture(params=SUFFIXES)
def path(request):
    """One table with a column of each type, as R, haven, LibreOffice and DuckDB wrote it."""
    name = f"types.{request.param}"
    if request.param != "parquet":
        return shutil.copy(DATA_DIRECTORY / name, name)
    rows = f"read_csv('{CSV}', types={{'version': 'varchar'}})"
    duckdb.sql(f"copy (select * replace (to_seconds(stay) as stay) from {rows}) to '{name}'")
    return name


def read_expected_rows(has_durations):
    frame = pd.read_csv(CSV, dtype={"version": str}, parse_dates=["visit", "seen"])
    frame["visit"] = frame.visit.dt.date
    if has_durations:
        frame["stay"] = pd.to_timedelta(frame.stay, "s")
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def write_survey(values, labels, measure="unknown", **keywords):
    """Write `survey.sav`, in which the column `q` repeats `values`."""
    pyreadstat.write_sav(
        make_blobs(120, 1, 2).assign(q=np.resize(np.array(values, float), 120)),
        "survey.sav",
        variable_value_labels={"q": labels},
        variable_measure={"q": measure},
        **keywords,
    )
    return "survey.sav"


def test_every_format_gives_the_same_model(path):
    expected = fisher_cli.fit(CSV, categorical="version")
    assert expected.features[-3:] == ["version=1.10", "version=2.0", "stay"]
    assert dump_model_json(fisher_cli.fit(path)) == dump_model_json(expected)


def test_predict_preserves_values_in_each_output_format(path):
    run_fisher("fit", path, "-o", "model.json")
    for suffix in ("csv", "xlsx", "parquet"):
        run_fisher("predict", "model.json", path, "-o", f"out.{suffix}")
    as_text = pd.read_csv("out.csv", dtype=str).iloc[:, :-2]
    assert as_text.equals(pd.read_csv(CSV, dtype=str))
    expected = read_expected_rows(has_durations=not path.endswith("dta"))  # haven writes seconds
    table = pq.read_table("out.parquet")
    assert [list(row.values())[:-2] for row in table.to_pylist()] == expected
    assert table.schema.field("visit").type == pa.date32()
    cells = [[None if cell == "" else cell for cell in row[:-2]] for row in read_cells("out.xlsx")]
    assert cells[1:] == expected


def test_a_data_frame_is_selected_from_an_r_workspace_with_its_values():
    workspace = DATA_DIRECTORY / "workspace.RData"
    assert "data frames 'trees' and 'odd'. Choose one with --sheet" in run_failing("fit", workspace)
    expected = dump_model_json(fisher_cli.fit(DATA_DIRECTORY / "types.rds"))
    assert dump_model_json(fisher_cli.fit(workspace, sheet="trees")) == expected
    model = fisher_cli.fit(workspace, "answer", sheet=2, columns="spectrum", missing="skip")
    assert (model.features, model.classes) == (["spectrum[0]", "spectrum[1]"], ["no", "yes"])
    rows = model.predict(workspace, sheet="odd", keep="*")
    assert rows.iloc[0, :4].tolist() == ["1007", 9007199254740993, True, "low"]
    assert rows["local"][0].isoformat() == "2021-07-01T12:00:00+02:00"
    assert rows["scaled"].tolist() == [-3, -1, 1, 3]
    assert str(rows["pairs"].tolist()) == "[[1, nan], [2, 3], [4, 5], [6, 7]]"
    assert rows["answer"].tolist() == ["yes", "no", "refused", "yes"]


@pytest.mark.parametrize(
    ("content", "code", "pattern"),
    [
        ((DATA_DIRECTORY / "types.rds").read_bytes()[:600], "corrupt-file", "saveRDS"),
        (CSV.read_bytes(), "wrong-file-type", r"\.csv"),
        (b"A\n2\n197890\n131840\n14\n1\n1.5\n", "no-data-frame", r"as\.data\.frame"),
    ],
    ids=["truncated", "text", "vector"],
)
def test_an_r_file_without_a_data_frame_is_rejected(content, code, pattern):
    with raises_matching(code, pattern):
        fisher_cli.fit(write_file("rows.rds", content))


@pytest.mark.parametrize(
    ("values", "labels", "measure", "expected"),
    [
        ([1, 2, 3, 4, 5], AGREEMENT, "scale", ["q"]),
        ([1, 2, 3], {1: "low", 2: "mid", 3: "high"}, "scale", ["q"]),
        ([1, 2, 3], {1: "wed", 2: "single", 3: "other"}, "scale", ["q=single", "q=wed"]),
        ([1, 2, 3], {1: "a", 2: ".", 3: "."}, "ordinal", ["q=. (3)", "q=a"]),
        ([1, 2, 3], {1: "a", 2: "b"}, "nominal", ["q=a", "q=b"]),
        ([1, 2, 3], {1: "a", 2: "b"}, "unknown", ["q"]),
        ([1, 2, 3], {1: "3", 2: "b"}, "nominal", ["q=3 (1)", "q=b"]),
        ([1, 2, 3], {}, "nominal", ["q"]),
        (range(-3, 4), {-3: "against", 3: "for"}, "unknown", ["q"]),
        (range(1, 10), {1: "not at all", 9: "fully"}, "unknown", ["q"]),
        (range(9), {0: "No missing teeth"}, "unknown", ["q"]),
        (range(1, 6), {1: "Always refuses", 5: "Never refuses"}, "unknown", ["q"]),
        (range(-1, 6), {-1: "Decrease", 5: "Large increase"}, "unknown", ["q"]),
        ([1, 2], {1: "DK", 2: "NA"}, "nominal", ["q=NA"]),
        ([20, 41, 62, 99], {99: "99 or older"}, "unknown", ["q"]),
    ],
)
def test_value_labels_and_the_measure_determine_the_type(values, labels, measure, expected):
    assert fisher_cli.fit(write_survey(values, labels, measure)).features[1:] == expected


def test_flags_override_a_declared_type():
    scale = write_survey(range(1, 6), AGREEMENT, "scale")
    assert "give --categorical" in run_fisher("fit", scale).errors
    assert "q=often" in fisher_cli.fit(scale, categorical="q").features
    expected = dump_model_json(fisher_cli.fit(scale))
    nominal = write_survey(range(1, 6), AGREEMENT, "nominal")
    assert dump_model_json(model := fisher_cli.fit(nominal, numeric="q")) == expected
    assert model.predict(nominal, keep="q")["q"][:5].tolist() == [1, 2, 3, 4, 5]
    assert "Choose one" in run_failing(
        "fit", nominal, "--numeric", "q", "--categorical", "q", status=2
    )


@pytest.mark.parametrize(("code", "label"), [(98, "weiß nicht"), (-1, "k. A."), (0, "Refused")])
def test_a_labelled_sentinel_stops_fit_and_predict(code, label):
    path = write_survey([20, 35, 41, 47, 58, 62, 70, code], {code: label})
    flags = parse_suggested_flags(run_failing("fit", path))
    assert flags == ["--column-na", f"q={code}"]
    run_fisher("fit", path, *flags, "-o", "m.json")
    assert sum(dump_model_json(fisher_cli.load("m.json"))["counts"]) == 105
    assert run_fisher("predict", "m.json", path).frame["predicted"].isna().sum() == 15
    write_file("plain.csv", pyreadstat.read_sav(path)[0].query(f"q != {code}"))
    assert label in run_failing("predict", "-", path, stdin=run_fisher("fit", "plain.csv").data)


def test_missing_codes_are_missing_to_the_model_and_are_written_out():
    path = write_survey([1, 2, 1, 2, 9], {1: "a", 2: "b", 9: "refused"}, missing_ranges={"q": [9]})
    rows = fisher_cli.fit(path).predict(path, keep="q")
    assert rows["q"][:5].tolist() == ["a", "b", "a", "b", "refused"]
    assert rows["predicted"].isna().tolist() == (rows["q"] == "refused").tolist()


def test_predictions_can_be_evaluated_for_a_model_of_codes_or_of_labels():
    rows = make_blobs(90, 2, 2).assign(label=[1, 2] * 45)
    pyreadstat.write_sav(rows, "a.sav", variable_value_labels={"label": {1: "ash", 2: "oak"}})
    for training in (write_file("a.csv", rows), "a.sav"):
        run_fisher("fit", training, "-o", "model.json")
        evaluation = run_fisher(
            "evaluate", "--json", stdin=run_fisher("predict", "model.json", "a.sav").data
        )
        assert (
            evaluation.json["accuracy"]
            == fisher_cli.evaluate(training, model="model.json")["accuracy"]
        )


def test_a_model_of_merged_labels_still_scores_them():
    path = write_survey([1, 2, 3], {1: "a", 2: "other", 3: "other"})
    merged = pyreadstat.read_sav(path, apply_value_formats=True)[0]
    model = fisher_cli.fit(merged)
    assert_allclose(predict_probabilities(model, path), predict_probabilities(model, merged))


def test_the_weight_of_an_spss_file_is_used_unless_excluded():
    rows = make_blobs(60, 2, 2).assign(note="a long piece of text", freq=[1, 2, 4] * 20)
    labels = {"x0": "a variable label"}
    pyreadstat.write_sav(rows, "a.sav", column_labels=labels, missing_ranges={"x1": [-77, -88]})
    data = bytearray(Path("a.sav").read_bytes())
    data[76] = 7  # after two numbers, a short string, and a string of three records
    write_file("a.sav", bytes(data))
    assert dump_model_json(fisher_cli.fit("a.sav")) == dump_model_json(
        fisher_cli.fit(rows, weights="freq")
    )
    assert fisher_cli.evaluate("a.sav") == fisher_cli.evaluate(rows, weights="freq")
    assert sum(dump_model_json(fisher_cli.fit("a.sav", exclude="freq"))["counts"]) == 60
    as_feature = fisher_cli.fit(rows)
    assert fisher_cli.evaluate("a.sav", model=as_feature)["rows"] == 60
    assert parse_suggested_flags(run_failing("fit", write_file("a.csv", rows), "a.sav")) == [
        "--weights",
        "freq",
    ]


@pytest.mark.parametrize(
    ("display_format", "stored", "expected"),
    [
        ("%tdnn/dd/CCYY", 22624, "2021-12-10"),
        ("%d", -1, "1959-12-31"),
        ("%tw", 3121, "2020-01-08"),
        ("%tm", 725, "2020-06-01"),
        ("%tq", 241, "2020-04-01"),
        ("%th", 121, "2020-07-01"),
        ("%tc", 1893456001500, "2020-01-01 00:00:01.500000"),
        ("%tcHH:MM:SS", 108e6, "108000"),
    ],
)
def test_stata_date_formats_are_converted(display_format, stored, expected):
    rows = make_blobs(30, 2).assign(when=float(stored))
    pyreadstat.write_dta(rows, "a.dta", variable_format={"when": display_format})
    run_fisher("fit", write_file("a.csv", make_blobs(30, 2)), "-o", "model.json")
    assert f",{expected}," in run_fisher("predict", "model.json", "a.dta").data.decode()


def test_python_encoding_names_are_accepted():
    pyreadstat.write_dta(make_blobs(30, 2, 2).assign(label=["xxxx", "b"] * 15), "a.dta", version=12)
    for encoding, name in {"euc-kr": "양호", "mac_roman": "éèàç"}.items():
        write_file("b.dta", Path("a.dta").read_bytes().replace(b"xxxx", name.encode(encoding)))
        assert fisher_cli.fit("b.dta", encoding=encoding).classes == ["b", name]


def test_a_crash_of_the_library_is_an_error(monkeypatch):
    monkeypatch.setattr(read_stat, "_PROGRAM", write_file("crash.py", "import os; os.abort()"))
    with raises_matching("corrupt-file", r"types\.sav as \.sav: .*crashed"):
        fisher_cli.fit(DATA_DIRECTORY / "types.sav")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1", "2", "3"], ["code=2", "code=3"]),
        (["1.10", "1.20"], ["code=1.20"]),
        (["1.5", "2"], ["code"]),
        ([f"{n / 7:.2f}" for n in range(90)], ["code"]),
    ],
)
def test_numerals_in_a_text_column_are_categorical_unless_continuous(texts, expected):
    rows = make_blobs(90, 1).assign(code=np.resize(np.repeat(texts, 2), 90))
    assert fisher_cli.fit(rows).features[1:] == expected
    assert fisher_cli.fit(rows, numeric="code").features[1:] == ["code"]
    # If no column has a numeric type, a text type does not imply a categorical column.
    assert fisher_cli.fit(rows.astype(str)).features[1:] == ["code"]


def test_a_sparse_constant_text_column_drops_no_rows():
    rows = make_blobs(90, 2).assign(note=["checked", *[None] * 89])
    assert sum(dump_model_json(fisher_cli.fit(rows))["counts"]) == 90
