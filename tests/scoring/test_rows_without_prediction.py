"""Rows that get no predicted class, because of low confidence or of overflow."""

from helpers import make_blobs, predict_probabilities

import fisher_cli


def test_min_confidence_applies_to_the_cost_weighted_probabilities():
    frame = make_blobs(400, 3, 2, separation=0.5)
    model = fisher_cli.fit(frame, cost="c1:c0=4")
    is_undecided = model.predict(frame, min_confidence=0.6)["predicted"].isna().to_numpy()
    probabilities = predict_probabilities(model, frame)
    odds = 4 * probabilities[:, 1] / probabilities[:, 0]
    assert is_undecided.any()
    assert is_undecided.tolist() == ((odds > 2 / 3) & (odds < 3 / 2)).tolist()


def test_row_whose_score_overflows_is_not_scored(caplog):
    frame = make_blobs(60, 2, 2)
    frame[["x0", "x1"]] *= 1e-90
    predictions = fisher_cli.fit(frame, quadratic=True).predict(frame[:3].assign(x0=[0, 1e99, 0]))
    assert predictions["confidence"].isna().tolist() == [False, True, False]
    assert "too extreme to score (1)" in caplog.text
