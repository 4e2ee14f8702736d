"""Assigning rows to cross-validation folds."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs
from numpy.testing import assert_array_equal

from fisher_cli import limits
from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.data.hashing import hash_texts
from fisher_cli.model.features import Column, FeatureEncoder
from fisher_cli.sampling import splitters

CLASSES = ("c0", "c1", "c2")
ENCODER = FeatureEncoder((Column("x0"), Column("x1")))
FOLD_COUNT = 5


def create_batch(frame):
    return Batch(
        numbers=frame[ENCODER.column_names].to_numpy(),
        categoricals=(),
        labels=Categorical.from_codes(None, frame["label"]),
        identifiers={"unit": hash_texts(frame["unit"])} if "unit" in frame else {},
    )


def assign_stratified_folds(frame, seed=0):
    """Return the fold of each row of `frame`, from a splitter that reads it in two batches."""
    batches = [create_batch(frame[:40]), create_batch(frame[40:])]
    splitter = splitters.create_stratified_splitter(
        batches, ENCODER, CLASSES, ENCODER.column_names, len(frame), FOLD_COUNT, seed
    )
    assign_folds = splitter.create_assigner()
    return np.concatenate([assign_folds(batch).folds for batch in batches])


def test_blocked_folds_are_consecutive_across_batches():
    assign_folds = splitters.BlockedKFold(fold_count=3, row_count=7).create_assigner()
    actual = [assign_folds(Batch(np.zeros((size, 1)), ())).folds.tolist() for size in (4, 3)]
    assert actual == [[0, 0, 0, 1], [1, 2, 2]]


def test_stratified_folds_balance_each_class():
    frame = make_blobs(103, 2)
    counts = pd.crosstab(frame["label"], assign_stratified_folds(frame))
    assert counts.shape == (3, FOLD_COUNT)
    assert np.ptp(counts.to_numpy(), axis=1).max() <= 1


@pytest.mark.parametrize("max_stratified_rows", [1_000, 50, 10])  # above it, rows are hashed
def test_folds_depend_on_values_and_seed_but_not_on_order(max_stratified_rows, monkeypatch):
    monkeypatch.setattr(splitters, "MAX_STRATIFIED_ROWS", max_stratified_rows)
    frame = pd.concat([make_blobs(90, 2)] * 2)
    folds = assign_stratified_folds(frame)
    assert set(folds) == set(range(FOLD_COUNT))
    assert_array_equal(folds[:90], folds[90:])
    assert_array_equal(assign_stratified_folds(frame[::-1]), folds[::-1])
    assert (assign_stratified_folds(frame, seed=1) != folds).any()


@pytest.mark.parametrize("max_stratified_groups", [1_000, 10])  # above it, groups are hashed
def test_each_group_is_in_one_fold(max_stratified_groups, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STRATIFIED_GROUPS", max_stratified_groups)
    frame = make_blobs(200, 2).assign(unit=[f"u{index % 50}" for index in range(200)])
    batch = create_batch(frame)
    groups = splitters.count_groups([batch.take(slice(70)), batch.take(slice(70, None))], CLASSES)
    splitter = splitters.GroupKFold(FOLD_COUNT, 0, ENCODER, "unit", groups["unit"])
    frame["fold"] = splitter.create_assigner()(batch).folds
    assert (groups["unit"].sizes == 4).all()
    assert frame["fold"].nunique() == FOLD_COUNT
    assert (frame.groupby("unit")["fold"].nunique() == 1).all()


def test_rows_with_no_identifier_share_a_fold_only_with_their_duplicates():
    frame = pd.concat([make_blobs(60, 2).assign(unit=["u1", "u2"] * 5 + [""] * 50)] * 2)
    batch = create_batch(frame)
    groups = splitters.count_groups([batch], CLASSES)["unit"]
    splitter = splitters.GroupKFold(FOLD_COUNT, 0, ENCODER, "unit", groups)
    folds = splitter.create_assigner()(batch).folds
    assert set(folds[10:60]) == set(range(FOLD_COUNT))
    assert_array_equal(folds[:60], folds[60:])
