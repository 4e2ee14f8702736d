"""Options that exclude or require each other."""

import re

import pytest
from helpers import raises_code

from fisher_cli import UsageError
from fisher_cli.options import (
    FitOptions,
    GenDataOptions,
    NumberSeparators,
    PlotOptions,
    ReadOptions,
    ScoringOutputOptions,
    SplitOptions,
    WriteOptions,
)


def find_flags(error):
    return set(re.findall("--([a-z-]+)", str(error)))


@pytest.mark.parametrize(
    ("group", "keywords", "expected_flags"),
    [
        (FitOptions, {"cutoff": "a=0.2", "recall": "a=0.9"}, "cutoff recall"),
        (FitOptions, {"recall": "a=0.9", "threshold": 0}, "recall threshold"),
        (FitOptions, {"auto": True, "kernel": True}, "auto kernel"),
        (FitOptions, {"kernel": True, "shrinkage": 0}, "kernel shrinkage"),
        (FitOptions, {"kernel": True, "calibration": "none"}, "kernel calibration"),
        (FitOptions, {"quadratic": True, "pooling": 0}, "quadratic pooling"),
        (FitOptions, {"pca": 2, "max_features": 2}, "pca max-features"),
        (FitOptions, {"threshold": "midpoint", "pooling": [1, 0.5]}, "threshold pooling"),
        (FitOptions, {"threshold": 1, "pca": [1, 2]}, "threshold"),
        (SplitOptions, {"group": "id", "blocked": True}, "group blocked"),
        (SplitOptions, {"group_pattern": "a", "no_group": True}, "group-pattern no-group"),
        (SplitOptions, {"loo": True, "blocked": True}, "loo blocked"),
        (SplitOptions, {"loo": True, "folds": 5}, "loo folds"),
        (SplitOptions, {"blocked": True, "repeats": 2}, "blocked repeats"),
        (ReadOptions, {"decimal": ",", "thousands": ","}, "decimal thousands"),
        (
            ReadOptions,
            {"header": False, "skip_after_header": 1},
            "no-header skip-after-header skip-rows",
        ),
        (WriteOptions, {"only": True, "keep": "id"}, "only keep"),
        (ScoringOutputOptions, {"output_dir": "out", "plot": "a.png"}, "output-dir plot"),
        (GenDataOptions, {"kind": "boxes", "classes": 3}, "classes"),
    ],
)
def test_conflict_error_names_the_options(group, keywords, expected_flags):
    with raises_code("conflicting-options", UsageError) as raised:
        group.from_python(keywords)
    assert find_flags(raised.value) == set(expected_flags.split())


@pytest.mark.parametrize(
    ("group", "keywords", "expected_flags"),
    [
        (FitOptions, {"ridge": 1}, "ridge kernel auto"),
        (ReadOptions, {"on": "id"}, "on join"),
        (ReadOptions, {"join_sheet": 2}, "join-sheet join"),
    ],
)
def test_dependent_option_error_names_the_required_option(group, keywords, expected_flags):
    with raises_code("missing-option", UsageError) as raised:
        group.from_python(keywords)
    assert find_flags(raised.value) == set(expected_flags.split())


def test_size_and_dpi_are_limited_to_80_million_pixels():
    PlotOptions(size="10x8in", dpi=1000)
    with raises_code("too-many-pixels", UsageError):
        PlotOptions(size="10x8in", dpi=1001)


def test_separators_merge_unless_their_decimal_separators_differ():
    assert NumberSeparators(",") + NumberSeparators(None, ".") == NumberSeparators(",", ".")
    assert NumberSeparators(",", " ") + NumberSeparators(".") == NumberSeparators()
