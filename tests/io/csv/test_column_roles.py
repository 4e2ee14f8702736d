"""Which columns of a CSV file become the label and the features."""

import numpy as np
import pytest
from helpers import (
    TIMBER,
    fit_to_json,
    get_warning_codes,
    make_blobs,
    raises_code,
    raises_matching,
)
from samples.csv_files import join_lines

from fisher_cli import DataError, UsageError


def test_labels_are_opaque(caplog):
    names = ["001", "1", "1.0", "NA", "None", "null"]
    content = join_lines(
        "x,label", [f"{10 * k + j},{name}" for k, name in enumerate(names) for j in (0, 2)]
    )
    assert fit_to_json(content, na="")["classes"] == names
    assert "similar-classes" in get_warning_codes(caplog)
    assert "'001', '1' and '1.0'" in caplog.text
    assert fit_to_json("x,label\n1,10\n2,9\n3,-1\n4,9\n")["classes"] == ["-1", "9", "10"]


def test_an_ambiguous_label_column_is_rejected():
    frame = make_blobs().rename(columns={"label": "kind"})
    assert fit_to_json(frame)["label"] == "kind"
    with raises_matching("ambiguous-label-column", "'site' and 'kind'", UsageError):
        fit_to_json(frame.assign(site=["a", "b"] * 45))
    with raises_matching("ambiguous-label-column", "'kind'", UsageError):
        fit_to_json(frame.assign(kind=np.arange(90) % 3))
    with raises_matching("continuous-label", "'x0'.*'kind'"):
        fit_to_json(frame, label="x0")
    with raises_matching("unknown-column", "Did you mean 'kind'"):
        fit_to_json(frame, label="knid")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Sample_ID", np.arange(90) ** 2),
        ("n", np.arange(90) + 500),
        ("n", 200 - np.arange(90)),
        ("n", np.arange(90.0) - 40),
        ("who", [f"p{n}" for n in range(90)]),
        ("when", [f"{n % 3 + 1}/2/2024" for n in range(90)]),
        ("dish", [f"d{n // 3}" for n in range(90)]),
    ],
)
def test_identifiers_are_excluded_unless_selected(name, values, caplog):
    frame = make_blobs().sort_values("label").assign(**{name: values})
    assert fit_to_json(frame.to_csv(index=False))["features"] == ["x0", "x1", "x2", "x3"]
    assert "excluded-columns" in get_warning_codes(caplog)
    assert f"Excluded: '{name}'" in caplog.text
    assert name in fit_to_json(frame, columns=["x*", name])["columns"]


@pytest.mark.parametrize("name", ["valid", "acid", "LIPID", "body mass index", "width"])
def test_names_that_only_resemble_identifiers_are_features(name):
    assert name in fit_to_json(TIMBER.replace("girth", name))["features"]


def test_a_nested_column_is_excluded_from_a_file_sorted_by_class():
    frame = make_blobs(12_000, 2, 2).sort_values("label")
    frame["dish"] = [f"d{n // 100}" for n in range(12_000)]
    frame["town"] = [f"t{n % 30}" for n in range(12_000)]
    assert fit_to_json(frame)["columns"] == ["x0", "x1", "town"]


def test_columns_are_selected_by_name_range_and_pattern():
    frame = make_blobs(features=6).rename(columns={"x4": "a,b", "x5": "p:q"})
    for options, expected in [
        ({"columns": "X1, x0"}, ["x0", "x1"]),
        ({"columns": ["a,b", "p:q"]}, ["a,b", "p:q"]),
        ({"columns": "x2:p:q"}, ["x2", "x3", "a,b", "p:q"]),
        ({"columns": "x*", "exclude": "x1:x2"}, ["x0", "x3"]),
    ]:
        assert fit_to_json(frame, **options)["features"] == expected
    model = fit_to_json(frame.assign(x0=[1, 2, 10] * 30), columns="x0", categorical="x0")
    assert model["features"] == ["x0=10", "x0=2"]


def test_a_row_counter_in_scientific_notation_is_excluded_but_cyclic_columns_are_not():
    frame = make_blobs().assign(
        n=[f"{n:.18e}" for n in range(90)], month=np.arange(90) % 12, hour=np.arange(90) % 24
    )
    frame.loc[1, "n"] = ""
    assert fit_to_json(frame.to_csv(index=False))["features"][4:] == ["month", "hour"]


@pytest.mark.parametrize("sentinel_count", [120, 6000])
def test_a_frequent_sentinel_does_not_make_a_numeric_column_categorical(sentinel_count):
    frame = make_blobs(sentinel_count + 80).assign(
        lead=["n.d."] * sentinel_count + [str(n * 0.37) for n in range(80)]
    )
    with raises_matching("invalid-number", r"(?s)'n\.d\.'.*`na`"):
        fit_to_json(frame.to_csv(index=False))


def test_blank_rows_do_not_mask_a_continuous_label():
    with raises_code("continuous-label", DataError):
        fit_to_json(make_blobs(40).to_csv(index=False) + ",,,,\n" * 100, label="x0")
