"""Parsing, converting and validating the value of one option."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import raises_code

from fisher_cli import UsageError
from fisher_cli.options import (
    ColumnOptions,
    EvaluateOptions,
    FitOptions,
    FoldOptions,
    GenDataOptions,
    PlotOptions,
    PredictOptions,
    ReadOptions,
)


@pytest.mark.parametrize(
    ("group", "name", "argument", "python_value", "expected"),
    [
        (FoldOptions, "seed", "7", np.int64(7), 7),
        (FitOptions, "quadratic", True, np.True_, True),
        (FitOptions, "shrinkage", "0.1", np.float32(0.1), 0.1),
        (FitOptions, "threshold", "-2.5", "-2.5", -2.5),
        (FitOptions, "positive", "1", 1.0, "1"),
        (
            FitOptions,
            "priors",
            "a,b=.25,c=75e-2",
            {"a,b": 0.25, "c": 0.75},
            {"a,b": 0.25, "c": 0.75},
        ),
        (FitOptions, "recall", "a=b=0.9", pd.Series({"a=b": 0.9}), ("a=b", 0.9)),
        (FitOptions, "cost", ["a:b=2"], {("a", "b"): 2}, (([("a", "b")], 2),)),
        (FitOptions, "cost", ["a:b:c=2"], ["a:b:c=2"], (([("a", "b:c"), ("a:b", "c")], 2),)),
        (
            EvaluateOptions,
            "min",
            ["auc=0.7", "f1=1"],
            {"auc": 0.7, "f1": 1},
            (("auc", 0.7), ("f1", 1)),
        ),
        (EvaluateOptions, "predictions", "a.csv", Path("a.csv"), "a.csv"),
        (ColumnOptions, "exclude", ["0", "a"], pd.Index([0, "a"]), ("0", "a")),
        (ReadOptions, "delimiter", "\\t", "tab", "\t"),
        (ReadOptions, "na", ["-99", "?"], [-99.0, "?"], ("-99", "?")),
        (ReadOptions, "column_na", ["a=9", "a=?"], {"a": [9, "?"]}, ("a=9", "a=?")),
        (ReadOptions, "column_na", ["a=9"], "a=9", ("a=9",)),
        (ReadOptions, "classes", ['"a,b"'], ["a,b"], ('"a,b"',)),
        (PlotOptions, "size", "3.5x3in", (3.5, 3), "3.5x3in"),
    ],
)
def test_flag_and_keyword_give_the_same_value(group, name, argument, python_value, expected):
    assert getattr(group.from_command_line({name: argument}), name) == expected
    assert getattr(group.from_python({name: python_value}), name) == expected


@pytest.mark.parametrize(
    ("group", "name", "argument", "expected_text"),
    [
        (FoldOptions, "seed", "-1", "an integer of 0 or more, not -1."),
        (FoldOptions, "group_pattern", "(", "a regular expression, not '('. Syntax error:"),
        (FitOptions, "shrinkage", "0.5,2", "'auto' or a number from 0 to 1, not 2."),
        (FitOptions, "ridge", "0", "a number from 1e-9 to 1e9, not 0."),
        (FitOptions, "threshold", "inf", "'weighted' or a number, not inf."),
        (FitOptions, "cutoff", "a=1", "a number above 0 and below 1, not 1."),
        (FitOptions, "cutoff", "a=0.2,b=0.8", "one CLASS=NUMBER"),
        (FitOptions, "priors", "a=0,b=1", "a number above 0 and at most 1, not 0."),
        (FitOptions, "priors", "", "'proportional', 'equal' or a list"),
        (FitOptions, "optimize", "acuracy", "Did you mean 'accuracy'?"),
        (EvaluateOptions, "min", ["0.9"], "METRIC=NUMBER"),
        (EvaluateOptions, "predictions", "", "Is a variable unset?"),
        (GenDataOptions, "classes", "1", "an integer from 2 to"),
        (ReadOptions, "delimiter", "ab", "not 'ab'."),
        (ReadOptions, "encoding", "base64", "a known text encoding, not 'base64'."),
        (ReadOptions, "column_na", ["=9"], "COLUMNS=TEXT, not '=9'."),
        (ReadOptions, "classes", [","], "a class name, not ','."),
        (PlotOptions, "axes", "2,2", "two different axes"),
        (PlotOptions, "size", "3x3", "with a unit"),
        (PlotOptions, "size", "41x3in", "to 40in"),
    ],
)
def test_invalid_argument_error_names_the_flag_and_the_constraint(
    group, name, argument, expected_text
):
    with raises_code("invalid-option-value", UsageError) as raised:
        group.from_command_line({name: argument})
    assert str(raised.value).startswith(f"--{name.replace('_', '-')} expects ")
    assert expected_text in str(raised.value)


@pytest.mark.parametrize(
    ("group", "name", "value", "expected_text"),
    [
        (FoldOptions, "seed", True, "not True."),
        (FitOptions, "pooling", [0.5, "half"], "not 'half'."),
        (FitOptions, "cutoff", {"a": 0.2, "b": 0.8}, "one class and its number, not this dict."),
        (EvaluateOptions, "min", 0.9, "a dict, not 0.9."),
        (PlotOptions, "size", 3, "two numbers or a string, not 3."),
    ],
)
def test_keyword_of_the_wrong_type_raises_type_error(group, name, value, expected_text):
    with raises_code("invalid-option-value", TypeError) as raised:
        group.from_python({name: value})
    assert str(raised.value).endswith(expected_text)


def test_predict_accepts_a_cutoff_of_one():
    assert PredictOptions.from_python({"cutoff": ("a", 1)}).cutoff == ("a", 1)


def test_path_can_have_bytes_that_are_not_utf8():
    assert ReadOptions.from_command_line({"join": "\udce9.csv"}).join == "\udce9.csv"


@pytest.mark.parametrize("size", ["4x2in", "10.16 × 5.08 cm", "101.6X50.8MM"])
def test_figure_size_is_converted_to_inches(size):
    assert PlotOptions(size=size).size_inches == pytest.approx((4, 2))


def test_candidates_are_deduplicated_in_order():
    options = FitOptions.from_command_line({"pca": "5, 2,5", "shrinkage": "auto,auto"})
    assert options.grid == {"pca": (5, 2)}
    assert options.get_candidates("shrinkage") == ("auto",)
    assert options.get_candidates("pooling") == ()


def test_empty_list_of_candidates_is_rejected():
    with raises_code("invalid-option-value") as raised:
        FitOptions.from_python({"pca": []})
    assert str(raised.value) == "--pca has no candidates."
