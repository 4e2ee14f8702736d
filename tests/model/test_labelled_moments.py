"""`LabelledMoments`: merging the moments of blocks whose classes and levels differ."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs, raises_code
from numpy.testing import assert_allclose

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.model.features import Column, FeatureEncoder
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.records import replace

COLUMNS = (Column("x0"), Column("x1"), Column("site", ()))


@pytest.fixture
def frame():
    """Rows sorted by class, whose last third has a level of its own."""
    rows = make_blobs(60, 2).sort_values("label", ignore_index=True)
    return rows.assign(site=["b", "c"] * 20 + ["a", "b"] * 10)


def compute_moments(frame, by_class=False):
    batch = Batch(
        numbers=frame[["x0", "x1"]].to_numpy(),
        categoricals=(Categorical.from_codes(None, frame["site"]),),
        labels=Categorical.from_codes(None, frame["label"]),
    )
    return LabelledMoments.from_batch(batch, "label", FeatureEncoder(COLUMNS), by_class)


def assert_matches_rows(labelled_moments, frame):
    """Assert that `labelled_moments` has the same names, counts, means and scatters as pandas."""
    x = pd.get_dummies(frame.drop(columns="label"), prefix_sep="=", dtype=float)
    groups = x.groupby(frame["label"])
    scatters = [rows.cov() * (len(rows) - 1) for _, rows in groups]
    assert labelled_moments.classes == tuple(groups.groups)
    assert labelled_moments.encoder.feature_names == list(x.columns)
    assert_allclose(labelled_moments.moments.counts, groups.size())
    assert_allclose(labelled_moments.moments.means, groups.mean(), atol=1e-12)
    assert_allclose(
        [scatter.to_matrix() for scatter in labelled_moments.moments.scatters],
        scatters if labelled_moments.by_class else [sum(scatters)],
        atol=1e-10,
    )


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("split_index", [1, 20, 30, 59])
def test_merging_in_either_order_gives_the_moments_of_all_rows(frame, split_index, by_class):
    left = compute_moments(frame[:split_index], by_class)
    right = compute_moments(frame[split_index:], by_class)
    assert_matches_rows(left + right, frame)
    assert_matches_rows(right + left, frame)


def test_merging_adds_the_sampling_units(frame):
    independent = compute_moments(frame)
    grouped = replace(independent, unit_fractions={"c0": 0.25, "c1": 0.5})
    assert_allclose((grouped + independent).unit_counts, [25, 30, 40])


@pytest.mark.parametrize("by_class", [False, True])
def test_case_variants_merge_under_their_most_frequent_form(frame, by_class):
    variants = frame.copy()
    variants.loc[::7, "label"] = frame["label"].str.upper()
    variants.loc[::5, "site"] = frame["site"].str.upper()
    assert_matches_rows(compute_moments(variants, by_class).merge_case_variants(), frame)


def test_drop_unused_levels_inverts_expand_levels(frame):
    full_moments = compute_moments(frame)
    expanded = compute_moments(frame[:30]).expand_levels(full_moments.classes, full_moments.encoder)
    assert expanded.compute_level_counts() == {
        "label": {"c0": 20, "c1": 10, "c2": 0},
        "site": {"a": 0, "b": 15, "c": 15},
    }
    assert_matches_rows(expanded.drop_unused_levels(), frame[:30])


def test_a_level_with_one_row_is_not_a_feature(frame):
    labelled_moments = compute_moments(
        frame.assign(site=np.where(frame.index == 0, "z", frame["site"]))
    )
    encoder, _ = labelled_moments.model_features
    assert labelled_moments.rare_features == ["site=z"]
    assert encoder.feature_names == ["x0", "x1", "site=b", "site=c"]


@pytest.mark.parametrize(
    ("label", "columns", "code", "name"),
    [
        ("species", COLUMNS, "label-mismatch", "species"),
        ("label", COLUMNS[1:], "column-mismatch", "x0"),
        ("label", (*COLUMNS[:2], Column("site")), "column-type-mismatch", "site"),
        ("label", (Column("x0", transform="log"), *COLUMNS[1:]), "transform-mismatch", "x0"),
    ],
)
def test_incompatible_input_is_an_error(frame, label, columns, code, name):
    with raises_code(code) as raised:
        compute_moments(frame).check_compatible(label, FeatureEncoder(columns), "second.json")
    raised.match(f"second.json: .*'{name}'")


def test_the_na_sentinel_may_differ_only_if_it_is_not_a_level(frame):
    compute_moments(frame).check_na_values(["NA"], "second.json")
    with raises_code("sentinel-mismatch"):
        compute_moments(frame.replace("a", "NA")).check_na_values(["NA"], "second.json")
