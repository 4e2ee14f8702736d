"""The flags of `fit`: invalid values, conflicts and weights."""

import pytest
from helpers import IRIS, run_failing, run_fisher, write_file


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "status", "expected_text"),
    [
        ("--quadratic --threshold midpoint", 2, "with --quadratic. Use --threshold bayes"),
        ("--cost setosa:virginica=2 --threshold 1", 2, "with --cost. Use --threshold bayes"),
        ("--pca 2 --stepwise", 2, "cannot be combined with --stepwise"),
        ("--pca 9", 2, "more than the 4 features"),
        ("--shrinkage 1.5", 2, "from 0 to 1"),
        ("--shrinkage nan", 2, "from 0 to 1"),
        ("--positive setosa", 2, "--positive setosa needs two classes"),
        ("--cost setosa:virginia=2", 1, "Did you mean 'virginica'?"),
        ("--cost setosa=2", 2, "bad:good=5, not 'setosa=2'"),
        ("--threshold midpoint", 2, "--threshold midpoint needs two classes"),
        ("--cost setosa:virginica=-1", 2, "above 0"),
        ("--priors setosa=0.5,virginica=0.5", 1, "no value for class 'versicolor'"),
        ("--priors setosa=0.5,versicolor=0.5,virginica=0.5", 2, "sum to 1"),
        ("--weights species -l species", 2, "The label is 'species'"),
    ],
)
def test_invalid_flags_fail_with_their_cause_and_exit_status(flags, status, expected_text):
    assert expected_text in run_failing("fit", IRIS, *flags.split(), status=status)


def test_negative_weight_error_names_its_cell():
    path = write_file("data.csv", "x,n,label\n1,1,a\n2,-2,a\n3,1,b\n")
    assert "line 3, column 'n': '-2' is a negative weight" in run_failing(
        "fit", path, "--weights", "n"
    )


def test_a_zero_weight_drops_the_row_and_its_class():
    path = write_file("data.csv", "x,n,label\n1,1,a\n2,2,a\n3,1,b\n9,0,c\n")
    assert run_fisher("fit", path, "--weights", "n").json["counts"] == [3, 1]


def test_training_accuracy_counts_weights():
    rows = "x,n,label\n1,40,a\n2,40,a\n9,2,a\n8,59,b\n9,59,b\n"
    assert "99.0% on training rows" in run_fisher("fit", "--weights", "n", stdin=rows).errors
