"""The two-class model matches Fisher's formulas."""

import numpy as np
import pytest
from helpers import run_fisher
from numpy.testing import assert_allclose


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "min_accuracy"), [("line", 0.955), ("boxes", 1)])
def test_the_model_of_generated_data_matches_the_formulas(kind, min_accuracy):
    data = run_fisher("gen-data", kind)
    frame = data.frame
    positive_rows, negative_rows = (
        frame.loc[frame["label"] == k, ["x", "y"]].to_numpy() for k in (1, -1)
    )
    scatter = sum(
        (x - x.mean(axis=0)).T @ (x - x.mean(axis=0)) for x in (positive_rows, negative_rows)
    )
    difference = positive_rows.mean(axis=0) - negative_rows.mean(axis=0)
    w = np.linalg.solve(scatter, difference)
    row_count = len(frame)
    midpoint = w @ (positive_rows.mean(axis=0) + negative_rows.mean(axis=0)) / 2
    thresholds = {
        "midpoint": midpoint,
        "weighted": w @ (positive_rows.sum(axis=0) + negative_rows.sum(axis=0)) / row_count,
        "bayes": midpoint - np.log(len(positive_rows) / len(negative_rows)) / (row_count - 2),
        repr(float(w @ positive_rows.mean(axis=0))): w @ positive_rows.mean(axis=0),
    }
    for rule, threshold in thresholds.items():
        model = run_fisher("fit", "--threshold", rule, stdin=data.data).json
        assert_allclose(model["within_scatter"], scatter, rtol=1e-11)
        assert_allclose(model["w"], w, rtol=1e-11)
        assert_allclose(model["threshold"], threshold, rtol=1e-11)
        assert_allclose(model["criterion"], (w @ difference) ** 2 / (w @ scatter @ w), rtol=1e-11)
    run_fisher("fit", "-o", "model.json", stdin=data.data)
    rows = run_fisher("predict", "model.json", stdin=data.data).rows
    assert np.mean([row["predicted"] == row["label"] for row in rows]) >= min_accuracy
