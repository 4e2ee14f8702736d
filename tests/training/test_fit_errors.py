"""The errors of options and rows that give no model."""

import pandas as pd
import pytest
from helpers import make_blobs, raises_code

import fisher_cli


def test_a_threshold_beyond_every_row_is_an_error_that_suggests_a_cutoff():
    with raises_code("threshold-out-of-range", fisher_cli.DataError) as raised:
        fisher_cli.fit(make_blobs(2_000, 2, 2), threshold=0.5)
    raised.match(r"(?s)threshold=0\.5.*cutoff")


@pytest.mark.parametrize("options", [{"auto": True}, {"calibration": "always"}, {"kernel": True}])
def test_a_class_with_one_row_cannot_be_held_out(options):
    frame = pd.concat([make_blobs(40, 2, 1), make_blobs(1, 2, 1, seed=1).assign(label="rare")])
    with raises_code("too-few-held-out-classes", fisher_cli.DataError) as raised:
        fisher_cli.fit(frame, **options)
    raised.match(next(iter(options)))
