"""Rows of units or descriptions below the header, and the `skip_after_header` option."""

import pandas as pd
import pytest
from helpers import (
    TIMBER,
    dump_model_json,
    fit_to_json,
    get_warning_codes,
    raises_matching,
    write_file,
)
from samples.csv_files import HEADER, ROWS, join_lines

import fisher_cli
from fisher_cli.messages.errors import UsageError


@pytest.mark.parametrize(
    "units",
    [
        ["cm,m,"],
        ["cm,,"],
        ["cm,m"],
        ["Girth at 1 m,Height,Kind", "cm,-,"],
        ["", ",m,kind", "cm,m,"],
    ],
)
def test_the_error_suggests_the_number_of_unit_rows(units):
    model = fisher_cli.fit(write_file("clean.csv", TIMBER))
    path = write_file("a.csv", join_lines(HEADER, units + ROWS))
    for read in (fisher_cli.fit, model.predict):
        for skipped_count in range(len(units)):
            with raises_matching(
                "text-below-header", rf"line 1 .*skip_after_header={len(units)}\."
            ):
                read(path, skip_after_header=skipped_count)
    assert dump_model_json(fisher_cli.fit(path, skip_after_header=len(units))) == dump_model_json(
        model
    )
    assert model.predict(path, skip_after_header=len(units)).equals(model.predict("clean.csv"))


def test_a_description_row_is_not_read_as_the_header():
    content = join_lines("girth,height,kind", ["Girth,Height,Class", *ROWS])
    model = fit_to_json(content, skip_after_header=1)
    assert (model["label"], model["counts"]) == ("kind", [4, 4])


def test_a_row_with_a_known_class_is_not_a_description():
    with raises_matching("invalid-number", r"na='n\.d\.'"):
        fit_to_json(join_lines(HEADER, ["n.d.,n.d.,ash", *ROWS]))


def test_skipping_a_numeric_row_emits_a_warning(caplog):
    fit_to_json(TIMBER, skip_after_header=1)
    assert "skipped-data-rows" in get_warning_codes(caplog)
    assert "skipped 1 line" in caplog.text
    with raises_matching("conflicting-options", "`skip_rows`", UsageError):
        fit_to_json(TIMBER, skip_after_header=1, header=False)


def test_a_unit_row_in_a_dataframe_is_skipped():
    frame = pd.read_csv(write_file("a.csv", join_lines(HEADER, ["cm,m,", *ROWS])))
    model = fisher_cli.fit(frame, skip_after_header=1)
    assert model.predict(frame, skip_after_header=1).index.equals(frame.index[1:])


def test_a_unit_may_be_a_number(caplog):
    content = join_lines(
        "a,b,c,label", ["1/s,m2,1,text", *(f"{n % 4}.5,{n * n},{n % 3},k{n % 2}" for n in range(9))]
    )
    with raises_matching("text-below-header", r"skip_after_header=1\."):
        fit_to_json(content)
    assert fit_to_json(content, skip_after_header=1)["counts"] == [5, 4]
    assert "skipped-data-rows" not in get_warning_codes(caplog)
