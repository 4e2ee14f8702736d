"""Reference files that declare their column types, each with its expected result."""

import pytest
from helpers import get_shared_path, run_failing, run_fisher

pytestmark = pytest.mark.slow


def get_path(name):
    return get_shared_path(f"faults/files/{name}")


@pytest.mark.parametrize(
    ("arguments", "features", "counts"),
    [
        ("sas-9.0-padding.sas7bdat -l site", "length width mass", [15, 15]),
        ("same-label.sav", "x", [10, 10, 20]),
        ("scale-with-labels.sav -l buyer", "q1 q2 q3", [30, 30]),
        ("weight-by.sav -l site", "length width mass", [29, 80]),
        ("duration.xlsx -l label", "x stay", [20, 20]),
        *(
            (name, "x", [20, 20])
            for name in ("date.dta", "moyr.sav", "period.parquet", "date.arff")
        ),
        ("euckr.dta -e euc-kr", "x", [20, 20]),
        ("instance-weights.arff -l site", "length width mass", [33, 28]),
        ("r-data.rda -l site", "length width mass", [15, 15]),
        ("merged.ods", "site=north site=south x y", [15, 15]),
        ("delta.parquet", "x", [100, 100]),
        ("delta-length.parquet -l label", "x", [100, 100]),
        ("hive.parquet", "x site=s", [20, 20]),
        ("index.parquet", "x", [20, 20]),
        ("totals-row.xlsx -l site", "length width mass", [15, 15]),
    ],
)
def test_features_and_class_counts_are_as_expected(arguments, features, counts):
    name, *flags = arguments.split()
    model = run_fisher("fit", get_path(name), *flags).json
    assert (model["features"], model["counts"]) == (features.split(), counts)


def test_padded_sas_rows_match_their_csv():
    actual, expected = (
        run_fisher("fit", get_path(f"sas-9.0-padding.{suffix}"), "-l", "site").json
        for suffix in ("sas7bdat", "expected.csv")
    )
    assert (actual["means"], actual["w"]) == (expected["means"], expected["w"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("corrupt.sav", "damaged"), ("formula-empty.xlsx", "C2"), ("formula-zero.xlsx", "D2")],
)
def test_an_invalid_file_is_rejected(name, expected):
    assert expected in run_failing("fit", get_path(name))
