"""Options that are given together with moments files."""

import pytest
from helpers import get_warning_codes, make_blobs, raises_code, save_moments
from numpy.testing import assert_allclose

import fisher_cli

ROWS = make_blobs(90, 3, 2).assign(site=list("abc") * 30)


@pytest.fixture
def moments_path():
    return save_moments("moments.json", ROWS)


@pytest.mark.parametrize(
    ("options", "code", "expected_text"),
    [
        ({"label": "site"}, "label-mismatch", "'label', not 'site'"),
        ({"categorical": "x0"}, "incompatible-moments", "'x0' as numbers"),
        ({"numeric": "site"}, "incompatible-moments", "'site' as text"),
        ({"log": "x1"}, "incompatible-moments", "'x1' untransformed"),
        ({"exclude_classes": "c0"}, "rows-required", "exclude_classes"),
    ],
)
def test_options_that_need_the_rows_are_errors(moments_path, options, code, expected_text):
    with raises_code(code) as raised:
        fisher_cli.fit(moments_path, **options)
    assert "moments.json" in str(raised.value)
    assert expected_text in str(raised.value)


def test_selecting_columns_of_moments_equals_selecting_them_from_rows(moments_path):
    actual = fisher_cli.fit(moments_path, columns=["x0", "x2"])
    assert_allclose(actual.w, fisher_cli.fit(ROWS[["x0", "x2", "label"]]).w)


def test_weights_are_ignored_with_a_warning(moments_path, caplog):
    actual = fisher_cli.fit(moments_path, weights="x0")
    assert "weights-ignored" in get_warning_codes(caplog)
    assert_allclose(actual.w, fisher_cli.fit(ROWS).w)
