"""The warnings about a fitted model."""

import logging

from helpers import get_warning_codes, make_blobs

import fisher_cli


def test_stepwise_warns_at_its_step_limit(caplog):
    fisher_cli.fit(make_blobs(20, 200, 2, separation=0.3), max_features=15)
    assert "stepwise-step-limit" in get_warning_codes(caplog)
    assert "stopped at 9 features, short of max_features=15" in caplog.text


def test_stepwise_warns_when_no_other_feature_is_significant(caplog):
    frame = make_blobs(200, 4, 2, separation=0)
    frame["x1"] += 3 * (frame["label"] == "c1")
    caplog.set_level(logging.INFO, "fisher_cli")
    model = fisher_cli.fit(frame, max_features=4)
    assert "stepwise-stopped-early" in get_warning_codes(caplog)
    assert f"stopped at {len(model.features)} feature" in caplog.text


def test_auto_with_pca_warns_that_it_searches_no_kernel(caplog):
    model = fisher_cli.fit(make_blobs(), auto=True, pca=2)
    assert "kernel-not-searched" in get_warning_codes(caplog)
    assert "kernel" not in {candidate["family"] for candidate in model.candidates}
