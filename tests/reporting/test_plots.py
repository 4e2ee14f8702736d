"""The geometry of figures: planes, decision regions, ellipses and arrows."""

import numpy as np
import pytest
from helpers import make_blobs
from matplotlib.figure import Figure
from matplotlib.path import Path as Polygon
from numpy.testing import assert_allclose, assert_array_equal

import fisher_cli
from fisher_cli.records import replace
from fisher_cli.reporting.plots.biplot import compute_axis_correlations, draw_arrows
from fisher_cli.reporting.plots.ellipses import compute_sample_ellipses, compute_training_ellipses
from fisher_cli.reporting.plots.plane import Plane, build_default_plane


def fit_model(frame, **options):
    """Return the `FittedModel` of `frame` as read from its file, and the feature matrix."""
    fisher_cli.fit(frame, **options).save("model.json")
    return fisher_cli.load("model.json").fitted_model, frame.drop(columns="label").to_numpy()


def assert_regions_match_predictions(plane, x):
    actual = plane.decision_function(plane.project_rows(x)).argmax(axis=0)
    assert_array_equal(actual, plane.model.classifier.predict(x).classes)


@pytest.mark.parametrize(
    ("feature_count", "class_count", "options"),
    [
        (2, 2, {"threshold": "midpoint"}),
        (5, 2, {}),
        (2, 2, {"quadratic": True}),
        (2, 3, {"quadratic": True}),
        (5, 3, {"cost": "c0:c1=5"}),
    ],
)
def test_regions_match_the_predictions(feature_count, class_count, options):
    model, x = fit_model(make_blobs(301, feature_count, class_count, separation=0.5), **options)
    plane = Plane.from_rows(model, x)
    assert plane.is_exact
    assert_regions_match_predictions(plane, x)


def test_kernel_regions_match_the_predictions_on_swapped_axes():
    model, x = fit_model(make_blobs(90, 4, 3), kernel=True)
    assert_regions_match_predictions(Plane.from_axes(model, [1, 0]), x)


@pytest.mark.parametrize(
    ("feature_count", "class_count", "options"),
    [(1, 2, {}), (2, 2, {}), (5, 2, {}), (5, 4, {"shrinkage": 0.5}), (5, 3, {"quadratic": True})],
)
def test_ellipse_contains_95_percent_of_its_class(feature_count, class_count, options):
    frame = make_blobs(3000 * class_count, feature_count, class_count)
    model, x = fit_model(frame, **options)
    plane = Plane.from_rows(model, x) if feature_count > 1 else Plane.from_first_axis(model)
    coordinates = plane.project_rows(x)
    codes = frame["label"].str[1:].to_numpy(int)
    ellipses = [*compute_training_ellipses(plane), *compute_sample_ellipses(coordinates, codes)]
    for ellipse in ellipses:
        points = coordinates[codes == ellipse.class_index]
        outline = ellipse.compute_outline()
        if feature_count > 1:
            is_inside = Polygon(outline).contains_points(points)
        else:
            is_inside = (outline[0] < points) & (points < outline[1])
        assert is_inside.mean() == pytest.approx(0.95, abs=0.015)


def test_ellipses_of_a_model_without_a_saved_scatter_have_unit_variance():
    model, _ = fit_model(make_blobs(200, 5, 3))
    model = replace(model, diagnostics=replace(model.diagnostics, within_scatter=None))
    for ellipse in compute_training_ellipses(build_default_plane(model)):
        assert_allclose(ellipse.covariance, np.eye(2), atol=1e-9)


def test_default_two_class_plane_equals_that_of_the_training_rows():
    frame = make_blobs(200, 5, 2)
    model, x = fit_model(frame)
    coordinates = build_default_plane(model).project_rows(x)
    assert_allclose(coordinates[:, 1:], model.classifier.compute_scores(x))
    projections = build_default_plane(model, on_projection=True).project_rows(x)[:, 1]
    assert_allclose(projections, x @ model.classifier.rule.w)
    deviations = coordinates - build_default_plane(model).means[frame.label.str[1:].astype(int)]
    assert_allclose(deviations.T @ deviations / 198, np.eye(2), atol=1e-9)
    assert_allclose(coordinates, Plane.from_rows(model, x).project_rows(x), atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.6}, {"pca": 3}])
def test_arrows_are_the_correlations_with_the_scores(options):
    model, x = fit_model(make_blobs(200, 5, 4), **options)
    expected = np.corrcoef(model.classifier.compute_scores(x).T, x.T)[:3, 3:]
    assert_allclose(compute_axis_correlations(model), expected, atol=1e-9)


def test_arrows_keep_their_slopes_in_data_coordinates():
    axes = Figure().subplots()
    axes.set(xlim=(-10, 10), ylim=(-3, 3))
    directions = np.array([[-0.5, -0.75], [0.9, 0.1]])
    assert_allclose(draw_arrows(axes, directions), directions * 0.8 * 3 / 0.75)
