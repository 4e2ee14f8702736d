"""Each limit outside `fisher_cli.io` is inclusive, and its error has its own code and number."""

import numpy as np
import pytest
from helpers import make_blobs, raises_code, write_file

import fisher_cli
from fisher_cli import limits
from fisher_cli.messages.errors import LimitError, UsageError
from fisher_cli.options import FitOptions, GenDataOptions, SplitOptions
from fisher_cli.sklearn import FisherDiscriminant

ROWS = make_blobs(60, 4, 3)
GROUPED_ROWS = ROWS.assign(site=[f"s{index % 12}" for index in range(60)])
INCOMPLETE_ROWS = ROWS.assign(x0=ROWS["x0"].mask(ROWS.index < 3))
WIDE_ROWS = make_blobs(12, 30, 2)

# Each case has the limit, the value that the call needs, the call, and the error's code and text.
CASES = {
    "classes": (
        "MAX_CLASSES",
        3,
        lambda: fisher_cli.fit(ROWS),
        ("too-many-classes", "'label' has over 2 classes"),
    ),
    "levels": (
        "MAX_LEVELS",
        12,
        lambda: fisher_cli.fit(GROUPED_ROWS),
        ("too-many-levels", "'site' has over 11 levels"),
    ),
    "class covariances": (
        "MAX_MOMENT_CELLS",
        3 * 4**2,
        lambda: fisher_cli.fit(ROWS, quadratic=True),
        ("too-many-features", "4 features .* 3 classes.* limit of 47 numbers"),
    ),
    "pooled covariances of folds": (
        "MAX_FOLD_CELLS",
        5 * 4**2,
        lambda: fisher_cli.evaluate(ROWS, folds=5),
        ("too-many-fold-cells", "5 folds of 4 features .* limit of 79 for"),
    ),
    "covariances of groups": (
        "MAX_FOLD_CELLS",
        12 * 4**2,
        lambda: fisher_cli.evaluate(GROUPED_ROWS, group="site", loo=True),
        ("too-many-groups", "'site'.* 191 for groups"),
    ),
    "refits for imputation": (
        "MAX_REFITTED_ROWS",
        60,
        lambda: fisher_cli.evaluate(INCOMPLETE_ROWS, missing="fill", loo=True),
        ("too-many-refits", "missing='fill' .* limit is 59 rows"),
    ),
    "refits for a search": (
        "MAX_REFITTED_ROWS",
        12,
        lambda: fisher_cli.evaluate(make_blobs(12, 2, 2), shrinkage=[0.1, 0.5], loo=True),
        ("too-many-refits", "shrinkage.* limit is 11 rows"),
    ),
    "permutations": (
        "MAX_PERMUTED_ROWS",
        60,
        lambda: fisher_cli.evaluate(ROWS, folds=2, permutations=3),
        ("too-many-permuted-rows", "limit of 59 rows"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "value", "call", "error"), CASES.values(), ids=CASES)
def test_a_call_succeeds_at_its_limit_and_fails_above_it(name, value, call, error, monkeypatch):
    code, pattern = error
    monkeypatch.setattr(limits, name, value)
    call()
    monkeypatch.setattr(limits, name, value - 1)
    with raises_code(code, LimitError) as raised:
        call()
    raised.match(pattern)


def test_features_are_too_many_only_if_both_limits_are_exceeded(monkeypatch):
    def fit_with_limits(max_features, max_cells):
        monkeypatch.setattr(limits, "MAX_SQUARE_SCATTER_FEATURES", max_features)
        monkeypatch.setattr(limits, "MAX_MOMENT_CELLS", max_cells)
        return fisher_cli.fit(WIDE_ROWS)

    assert len(fit_with_limits(30, 359).features) == 30
    assert len(fit_with_limits(29, 360).features) == 30
    with raises_code("too-many-features", LimitError) as raised:
        fit_with_limits(29, 359)
    raised.match("30 features .* 29 features, or 359 for rows")


def test_class_covariances_count_toward_the_limit_of_all_folds(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOLD_CELLS", 5 * 4**2)
    with raises_code("too-many-fold-cells", LimitError) as raised:
        fisher_cli.evaluate(ROWS, folds=5, quadratic=True)
    raised.match("covariances in all folds .* limit of 80 numbers")


def test_leave_one_group_out_limits_the_group_count(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STRATIFIED_GROUPS", 12)
    fisher_cli.evaluate(GROUPED_ROWS, group="site", loo=True)
    monkeypatch.setattr(limits, "MAX_STRATIFIED_GROUPS", 11)
    with raises_code("too-many-groups", LimitError) as raised:
        fisher_cli.evaluate(GROUPED_ROWS, group="site", loo=True)
    raised.match("11 groups")


# These limits are bound when the options are declared, so the test uses the documented values.
@pytest.mark.parametrize(
    ("option_group", "name", "maximum", "other_keywords"),
    [
        (SplitOptions, "folds", 1_000, {}),
        (FitOptions, "landmarks", 6_000, {"kernel": True}),
        (GenDataOptions, "classes", 2_000, {"kind": "gaussian"}),
        (GenDataOptions, "features", 249_999, {"kind": "gaussian"}),
    ],
)
def test_an_option_is_limited_to_its_maximum(option_group, name, maximum, other_keywords):
    option_group.from_python({name: maximum, **other_keywords})
    with raises_code("invalid-option-value", UsageError) as raised:
        option_group.from_python({name: maximum + 1, **other_keywords})
    raised.match(f"{name} expects .*{maximum:,}")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_magnitude_of_a_number_is_limited(sign):
    at_limit = ROWS.assign(x0=ROWS["x0"].mask(ROWS.index == 0, sign * 1e100))
    above_limit = at_limit.replace(sign * 1e100, sign * 1.1e100)
    assert np.isfinite(fisher_cli.fit(write_file("rows.csv", at_limit)).axes).all()
    with raises_code("invalid-number") as raised:
        fisher_cli.fit(write_file("rows.csv", above_limit))
    raised.match(r"line 2, column 'x0'.* beyond 1e\+100")
    with pytest.raises(ValueError, match=r"over 1e\+100"):
        FisherDiscriminant().fit(above_limit.drop(columns="label"), ROWS["label"])
