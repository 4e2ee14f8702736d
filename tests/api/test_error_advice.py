"""A message names the cause, and gives only advice that can work."""

import numpy as np
import pytest
from helpers import (
    TIMBER,
    fit_to_json,
    make_blobs,
    raises_code,
    save_moments,
    write_file,
)

import fisher_cli
from fisher_cli import DataError


def test_a_threshold_far_from_both_classes_names_cutoff():
    with raises_code("threshold-out-of-range", DataError) as raised:
        fit_to_json(make_blobs(2000, 3, 2), threshold=0.2)
    assert "cutoff={" in str(raised.value)


def test_one_row_in_every_class_is_an_error():
    with raises_code("singleton-classes", DataError):
        fit_to_json("x,y,label\n1,2,a\n2,5,b\n4,1,c\n")


def test_class_with_one_row_emits_a_warning(caplog):
    fit_to_json(TIMBER + "3,3,a")
    assert "Class 'a' has only one row" in caplog.text


def test_model_without_any_class_of_the_rows_is_rejected():
    frame = make_blobs()
    with pytest.raises(DataError, match="the model only 'c0', 'c1' and 'c2'"):
        fisher_cli.evaluate(frame.assign(label=["a", "b"] * 45), model=fisher_cli.fit(frame))


def test_leaking_linear_combination_is_named(caplog):
    frame = make_blobs(60, 2, 2)
    fit_to_json(frame.assign(x2=frame["x1"] + (frame["label"] == "c1") / 10))
    assert "a combination of 'x1' and 'x2' separates" in caplog.text


def test_an_unseen_level_is_named_with_its_line(caplog):
    model = fisher_cli.fit(make_blobs(90, 1).assign(site=["north", "south"] * 45))
    model.predict(write_file("new.csv", "x0,site\n1,north\n1,west\n"))
    assert "new.csv: line 3, column 'site': 'west'" in caplog.text


def test_skipping_is_not_advised_if_no_row_would_be_left():
    frame = make_blobs(40, 2, 2)
    frame.loc[::2, "x0"] = frame.loc[1::2, "x1"] = np.nan
    with pytest.raises(DataError, match="40 of 40") as raised:
        fit_to_json(frame)
    assert "missing='fill'" in str(raised.value)
    assert "missing='skip'" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("".join(f'"{line}"\n' for line in TIMBER.splitlines()), "wrapped in quotes"),
        (b"\x72\x02\x01\x00\x03\x00" + bytes(200), "a Stata file"),
        (TIMBER.replace("é", "ł").encode("cp1250"), "cp1250 for Central European"),
    ],
)
def test_unreadable_file_error_names_the_likely_cause(content, expected_text):
    with pytest.raises(DataError, match=expected_text):
        fit_to_json(content)


def test_a_misspelt_column_is_an_error_with_moments_too():
    save_moments("moments.json", make_blobs().assign(id=1))
    with pytest.raises(DataError, match="has no column 'x11'"):
        fisher_cli.fit("moments.json", exclude="x11")
    assert fisher_cli.fit("moments.json", exclude="id,x1").features == ["x0", "x2", "x3"]


def test_column_name_that_resembles_a_flag_is_not_rewritten():
    with raises_code("unknown-column", DataError) as raised:
        fisher_cli.fit(make_blobs(), exclude="--max-features")
    assert "has no column '--max-features'" in str(raised.value)


def test_suggested_keywords_resolve_the_error(caplog):
    frame = make_blobs(120).round(2)
    frame.loc[[5, 6], "x1"], frame.loc[9, "label"] = -999, frame.label[9].upper()
    with pytest.raises(DataError) as raised:
        fisher_cli.fit(frame)
    keywords = eval(f"dict({str(raised.value).rpartition('add: ')[2]})")
    assert fisher_cli.fit(frame, **keywords).classes == ["c0", "c1", "c2"]
    assert "missing='fill' would use" in caplog.text
