"""Model files whose priors, costs or weights a user has edited."""

import pandas as pd
import pytest
from helpers import load_edited_model, make_blobs, raises_code

import fisher_cli
from fisher_cli import DataError


@pytest.mark.parametrize(
    ("class_count", "changes", "options"),
    [
        (2, {"priors": [0.9, 0.1]}, {"priors": "c0=0.9,c1=0.1"}),
        (2, {"costs": [[0, 5], [1, 0]]}, {"cost": "c0:c1=5"}),
        (3, {"priors": [0.8, 0.1, 0.1]}, {"priors": "c0=0.8,c1=0.1,c2=0.1"}),
    ],
)
def test_edited_priors_and_costs_are_equivalent_to_the_options(class_count, changes, options):
    frame = make_blobs(200, 3, class_count, separation=0.4)
    actual = load_edited_model(fisher_cli.fit(frame), **changes).predict(frame)
    expected = fisher_cli.fit(frame, **options).predict(frame)
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"priors": [0.9, 0.9]}, "corrupt-file"),
        ({"costs": [[1, 5], [1, 0]]}, "corrupt-file"),
        ({"positive": "c0"}, "corrupt-file"),
        ({"cost": [[0, 5], [1, 0]]}, "unknown-keys"),
    ],
)
def test_invalid_edits_are_rejected(changes, code):
    with raises_code(code, DataError):
        load_edited_model(fisher_cli.fit(make_blobs(classes=2)), **changes)


def test_editing_w_keeps_the_saved_threshold():
    frame = make_blobs(200, 3, 2, separation=0.6)
    model = fisher_cli.fit(frame.assign(x0=frame["x0"] + 5))
    w = model.w * [0.5, 1, 1]
    assert load_edited_model(model, w=w.tolist()).threshold == model.threshold
