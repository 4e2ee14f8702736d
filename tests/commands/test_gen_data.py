"""The distributions that `gen-data` draws from."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, fit_to_json, run_fisher
from numpy.testing import assert_allclose


def test_line_and_boxes_have_their_documented_distributions():
    line = run_fisher("gen-data").frame
    boxes = run_fisher("gen-data", "boxes").frame
    assert line.shape == (10_000, 3)
    assert ((2.5 + 0.5 * line["x"] - line["y"] > 0) == (line["label"] == 1)).all()
    for label, minimum, maximum in [(1, 15, 20), (-1, 2, 7)]:
        points = boxes.loc[boxes["label"] == label, ["x", "y"]].to_numpy()
        assert len(points) == 8
        assert minimum <= points.min() <= points.max() <= maximum


@pytest.mark.slow
@pytest.mark.parametrize(("feature_count", "class_count"), [(5, 4), (2, 5)])
def test_gaussian_has_the_same_population_for_every_seed(feature_count, class_count):
    flags = ["gaussian", "--rows", 50_000, "--separation", 2]
    flags += ["--features", feature_count, "--classes", class_count]
    first, second = (
        fit_to_json(run_fisher("gen-data", *flags, "--seed", seed).frame) for seed in (0, 1)
    )
    assert first["means"] != second["means"]
    assert_allclose(first["means"], second["means"], atol=0.2)
    centroids = np.array(first["means"]) @ np.array(first["axes"]).T
    distances = np.linalg.norm(centroids[:, None] - centroids, axis=2) + 99 * np.eye(class_count)
    assert_allclose(distances.min(axis=1), 2, atol=0.06)


@pytest.mark.parametrize("kind", ["line", "boxes"])
def test_sample_data_matches_gen_data(kind):
    sample_data = pd.read_csv(ROOT / "sample_data" / f"{kind}.csv")
    assert sample_data.equals(run_fisher("gen-data", kind, "--rows", len(sample_data)).frame)
