"""The scales, legends, arrows and unknown rows of finished figures."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    get_warning_codes,
    make_blobs,
    raises_code,
    run_failing,
    run_fisher,
    write_file,
)
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose
from PIL import Image

import fisher_cli

pytestmark = pytest.mark.slow

COLUMN_SIZE = (3.5, 3)


def draw_figure(figure):
    FigureCanvasAgg(figure).draw()
    return figure


def list_legend_texts(figure):
    return [text.get_text() for legend in figure.legends for text in legend.get_texts()]


def list_annotations(figure):
    return [text.get_text() for text in figure.axes[0].texts if text.get_text()]


def get_unknown_positions(figure):
    (line,) = (line for line in figure.axes[0].lines if line.get_marker() == "*")
    return line.get_xydata()


@pytest.mark.parametrize("size", [None, COLUMN_SIZE, (7, 2.5)])
@pytest.mark.parametrize("class_count", [2, 4])
def test_score_axes_have_equal_scales_and_show_every_point(class_count, size):
    frame = make_blobs(200, 5, class_count, separation=2)
    axes = draw_figure(fisher_cli.fit(frame).plot(frame, size=size)).axes[0]
    unit_lengths = np.diff(axes.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert unit_lengths[0] == pytest.approx(unit_lengths[1], rel=0.01)
    points = np.vstack([collection.get_offsets() for collection in axes.collections[:class_count]])
    assert axes.viewLim.count_contains(points) == 200


@pytest.mark.parametrize("options", [{}, {"positive": "c0"}, {"cutoff": "c1=0.2"}])
def test_two_classes_are_drawn_on_ld1_with_the_threshold_between_their_predictions(options):
    frame = make_blobs(400, 4, 2, separation=0.5)
    model = fisher_cli.fit(frame, **options)
    plane_axes, _, histogram_axes = model.plot(frame).axes
    scores = model.project(frame)["LD1"]
    drawn = np.vstack([collection.get_offsets() for collection in plane_axes.collections[:2]])
    assert_allclose(np.sort(drawn[:, 1]), np.sort(scores), atol=1e-9)
    threshold = histogram_axes.lines[-1].get_ydata()[0]
    table = pd.crosstab(scores > threshold, model.predict(frame)["predicted"])
    assert np.count_nonzero(table) == 2


@pytest.mark.parametrize("position", [None, "top"])
def test_legend_of_a_column_figure_is_compact_and_covers_nothing(position):
    model = fisher_cli.fit(IRIS)
    figure = draw_figure(
        model.plot(IRIS, ellipses=True, arrows=4, size=COLUMN_SIZE, legend=position)
    )
    boxes = [legend.get_window_extent() for legend in figure.legends]
    assert sum(box.height for box in boxes) < 0.15 * figure.bbox.height
    assert all(figure.bbox.x0 <= box.x0 and box.x1 <= figure.bbox.x1 for box in boxes)
    boxes += [figure.axes[0].get_tightbbox(), figure.texts[0].get_window_extent()]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_legend_can_be_omitted_or_put_in_a_corner():
    model = fisher_cli.fit(IRIS)
    assert not model.plot(IRIS, legend="none").legends
    figure = draw_figure(model.plot(IRIS, legend="lower-left"))
    box = figure.legends[0].get_window_extent().transformed(figure.axes[0].transAxes.inverted())
    assert 0 < box.x0 < 0.05
    assert 0 < box.y0 < 0.05


@pytest.mark.parametrize("size", [None, COLUMN_SIZE, (7, 2.6), (3.5, 8)])
def test_no_legend_covers_a_panel_of_evaluate(size):
    figure = draw_figure(fisher_cli.evaluate(make_blobs(200, 2, 2)).plot(size=size))
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    assert legends
    for legend, axes in itertools.product(legends, figure.axes):
        assert not (axes.axison and legend.get_window_extent().overlaps(axes.bbox))


@pytest.mark.parametrize(
    "command",
    [
        ["gen-data"],
        ["fit", IRIS],
        ["evaluate", IRIS],
        ["explain", "model.json"],
        ["explain", "model.json", "--spectrum"],
        ["predict", "model.json", IRIS],
        ["project", "model.json", IRIS],
    ],
)
def test_every_plot_takes_a_size_and_a_resolution(command):
    run_fisher("fit", IRIS, "-o", "model.json")
    run_fisher(*command, "--plot", "plot.png", "--size", "4x3in", "--dpi", 100)
    with Image.open("plot.png") as image:
        assert image.size == (400, 300)
    assert "--size needs --plot" in run_failing(*command, "--size", "4x3in", status=2)


def test_arrows_show_separators_and_only_one_of_two_collinear_features():
    random = np.random.default_rng(0)
    labels = np.arange(600) % 3
    noise = pd.DataFrame(random.normal(size=(600, 5)), columns=["a", "b", "c", "size", "error"])
    frame = pd.DataFrame({"strong": noise.a + 3 * labels, "second": noise.b + 2 * (labels == 1)})
    frame["twin"] = frame.strong + 0.1 * noise.c
    # These two hardly separate the classes, but have the largest coefficients.
    frame["length"] = 20 * noise["size"]
    frame["width"] = frame.length + 0.3 * noise.error + (labels == 2)
    frame["label"] = labels.astype(str)
    names = list_annotations(fisher_cli.fit(frame, trust="*").plot(frame, arrows=2))
    assert names in (["strong", "second"], ["twin", "second"])


@pytest.mark.parametrize("source", ["empty labels", "second file", "first file"])
@pytest.mark.parametrize(("feature_count", "class_count"), [(4, 3), (60, 3), (4, 2), (60, 2)])
def test_unknowns_are_named_and_are_no_class(source, feature_count, class_count):
    frame = make_blobs(93, feature_count, class_count).assign(
        id=lambda f: "s" + f.index.astype(str)
    )
    references, unknowns = frame[:90], frame[90:].drop(columns="label")
    model = fisher_cli.fit(references)
    data = {
        "empty labels": pd.concat([references, unknowns]),
        "second file": [write_file("a.csv", references), write_file("b.csv", unknowns)],
        "first file": [write_file("b.csv", unknowns), write_file("a.csv", references)],
    }[source]
    figure = model.plot(data, ellipses=True)
    assert list_annotations(figure) == ["s90", "s91", "s92"]
    assert set(list_legend_texts(figure)) - set(
        list_legend_texts(model.plot(references, ellipses=True))
    ) == {"unknown"}
    expected = model.project(unknowns)["LD2" if class_count > 2 else "LD1"]
    assert_allclose(get_unknown_positions(figure)[:, 1], expected, atol=1e-9)


def test_unknown_is_kept_among_more_references_than_the_sample_holds():
    frame = make_blobs(30_001)
    frame.loc[20_000, "label"] = None
    path = write_file("rows.csv", frame)
    assert list_annotations(fisher_cli.fit(path).plot(path)) == ["line 20002"]


def test_spectrum_warns_that_it_omits_unknowns(caplog):
    frame = make_blobs()
    model = fisher_cli.fit(frame)
    model.plot(frame.assign(label=frame.label.mask(frame.index < 2)), spectrum=True)
    assert get_warning_codes(caplog) == ["unknowns-omitted"]


def test_long_class_names_differ_in_every_figure():
    frame = make_blobs(90).assign(label=lambda f: "a long name that is common to all: " + f.label)
    assert len(set(list_legend_texts(fisher_cli.fit(frame).plot(frame))[:3])) == 3
    tick_labels = fisher_cli.evaluate(frame).plot().axes[0].get_yticklabels()
    assert len({label.get_text() for label in tick_labels}) == 3


def test_flags_for_the_references_or_the_unknowns_need_not_suit_the_other_file(caplog):
    frame = make_blobs(93)
    model = fisher_cli.fit(frame[:90])
    unknowns = frame[90:].drop(columns=["label", "x0"]).assign(tag=[1.5, 2.5, 3.5])
    paths = [write_file("a.csv", frame[:90]), write_file("b.csv", unknowns)]
    figure = model.plot(paths, classes=["c0", "c1"], point_labels="tag", absent="x0")
    assert list_annotations(figure) == ["1.5", "2.5", "3.5"]
    assert "b.csv: line 2 has 3 of the 4 columns" in caplog.text
    assert list_annotations(model.plot(paths, absent="x0"))[0] == "line 2 of b.csv"
    with raises_code("unknown-column"):
        model.plot(paths, point_labels="name", absent="x0")
