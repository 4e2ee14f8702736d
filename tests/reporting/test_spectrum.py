"""The figure of a spectrum, in `plot`, `explain` and the report."""

from pathlib import Path

import numpy as np
import pytest
from helpers import IRIS, make_spectra, run_failing, run_fisher, write_file

import fisher_cli


def test_plot_draws_the_means_of_the_given_rows_before_and_after_the_steps():
    model = fisher_cli.fit(make_spectra(200), preprocess="sum")
    frame = make_spectra(50, seed=1)
    raw_axes, preprocessed_axes, _ = model.plot(frame, spectrum=True).axes
    x = frame[frame.label == "c1"].drop(columns="label")
    np.testing.assert_array_equal(raw_axes.lines[1].get_xdata(), x.columns.astype(float))
    np.testing.assert_allclose(raw_axes.lines[1].get_ydata(), x.mean())
    expected = x.div(x.sum(axis=1), axis=0).mean()
    np.testing.assert_allclose(preprocessed_axes.lines[1].get_ydata(), expected)


def test_any_columns_can_be_drawn_in_their_order():
    model = fisher_cli.fit(IRIS)
    _, first_axes, last_axes = model.plot_weights(spectrum=True).axes
    expected = model.tables()["standardized_coefficients"].LD1
    np.testing.assert_allclose(first_axes.lines[-1].get_ydata(), expected)
    assert [label.get_text() for label in last_axes.get_xticklabels()] == model.features


def test_selected_columns_are_stems_at_their_own_wavelengths():
    model = fisher_cli.fit(make_spectra(200), preprocess="d1", select=3)
    (stems,) = model.plot_weights().axes[-1].collections
    assert [segment[0, 0] for segment in stems.get_segments()] == list(map(float, model.features))


def test_the_flag_is_refused_where_it_cannot_apply():
    run_fisher("fit", IRIS, "-o", "model.json")
    assert "needs --plot" in run_failing("explain", "model.json", "--spectrum", status=2)
    arguments = "plot", "model.json", IRIS, "-o", "figure.png", "--spectrum"
    assert "cannot be combined" in run_failing(*arguments, "--ellipses", status=2)
    run_fisher("explain", "model.json", "--spectrum", "--plot", "weights.svg")
    assert "in the input's order" in Path("weights.svg").read_text()


@pytest.mark.slow
def test_a_report_finds_a_spectrum_whose_names_are_not_wavelengths():
    frame = make_spectra(200).rename(columns=lambda name: name.replace("1", "band1", 1))
    run_fisher("report", write_file("bands.csv", frame), "-o", "report.md")
    assert "The mean spectrum of each class" in Path("report.md").read_text()
    assert Path("report-spectrum.png").stat().st_size


@pytest.mark.parametrize("row_count", [1, 10])
def test_a_class_that_the_rows_lack_is_not_drawn(row_count):
    frame = make_spectra(100)
    model = fisher_cli.fit(frame, preprocess="snv", select=5)
    figure = model.plot(frame[frame.label == "c1"][:row_count], "figure.png", spectrum=True)
    assert [len(axes.lines) for axes in figure.axes[:2]] == [1, 1]
