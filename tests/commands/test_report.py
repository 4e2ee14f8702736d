"""`fisher report` on training rows: its scores, tables, caveats and files."""

import logging
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, make_blobs, make_noise, run_failing, run_fisher, write_file
from samples.reports import ALL_CHECKS_PASSED, assert_report_has_scores, read_report, run_report

import fisher_cli

pytestmark = pytest.mark.slow

MARKUP_NAMES = ["<script>", "{{x}}", "$a$", "a|b"]
MISLABELLED_ROW_INDEX = 17


def make_rows_with_anomalies(row_count=120):
    """Return rows with a wrong label, an outlier in the last row but one, and a missing value."""
    frame = make_blobs(row_count, 3, 2, separation=0).round(3)
    frame["x0"] += 9 * (frame.label == "c1")
    true_label = frame.label[MISLABELLED_ROW_INDEX]
    frame.loc[MISLABELLED_ROW_INDEX, "label"] = "c0" if true_label == "c1" else "c1"
    frame.loc[row_count - 2, "x2"] = 9
    frame.loc[3, "x1"] = np.nan
    frame.insert(0, "id", [f"S{index}" for index in range(row_count)])
    return frame


@pytest.mark.parametrize(
    "flags",
    [[], ["--loo"], ["--quadratic", "--seed", 3], ["--stepwise"], ["--kernel"], ["--weights", "n"]],
    ids=str,
)
def test_scores_equal_those_of_evaluate(flags):
    path = write_file("rows.csv", make_blobs(separation=0.6).assign(n=np.arange(90) % 4 + 1))
    expected = run_fisher("evaluate", path, *flags, "--json").json
    assert_report_has_scores(run_report(path, *flags), expected)


def test_tables_equal_those_of_explain_and_pandas():
    report = run_report(IRIS, "--digits", 4)
    run_fisher("fit", IRIS, "-o", "model.json")
    tables = run_fisher("explain", "model.json", "--format", "json").json
    groups = pd.read_csv(IRIS).groupby("species")
    covariance = sum(group.cov(numeric_only=True) for _, group in groups).to_numpy() / 3
    std = np.sqrt(covariance.diagonal())
    assert tables["counts"] == [50, 50, 50]
    for heading, key, expected in [
        ("Group means", "group_means", groups.mean()),
        ("Group standard deviations", "group_sds", groups.std()),
        ("Pooled within-class covariance", "pooled_covariance", covariance),
        ("Pooled within-class correlation", "pooled_correlation", covariance / np.outer(std, std)),
    ]:
        np.testing.assert_allclose(tables[key], expected)
        np.testing.assert_allclose(report.get_matrix(heading).T, expected, rtol=1e-3)
    training_scores = run_fisher("evaluate", IRIS, "--model", "model.json", "--json").json
    actual_confusion = report.get_matrix("Classification of the training rows")
    assert actual_confusion.tolist() == training_scores["confusion"]


def test_html_is_self_contained_and_has_no_script():
    report = run_report(IRIS)
    assert not report.tags & {"script", "iframe", "object", "embed"}
    assert all(link.startswith(("#", "data:")) for link in report.links)
    assert sum(link.startswith("data:image/png") for link in report.links) == 4
    assert not re.search(r"https?:|url\(|@import", report.source)
    assert len(report.source) < 3e6


def test_markdown_figures_are_written_to_its_directory():
    os.mkdir("out")
    report = run_report(IRIS, output="out/my report.md")
    figure_names = ["scores", "weights", "loadings", "confusion"]
    assert report.links == [f"my%20report-{name}.png" for name in figure_names]
    for name in figure_names:
        assert Path(f"out/my report-{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("output", ["report.html", "report.md"])
def test_markup_in_names_is_escaped(output):
    frame = make_blobs(80, 4, 4).set_axis([*MARKUP_NAMES, "<b>"], axis=1)
    frame = frame.replace({f"c{k}": name for k, name in enumerate(MARKUP_NAMES)})
    report = run_report(write_file("<i>.csv", frame), "--label", "<b>", output=output)
    assert not report.tags & {"script", "b", "i"}
    header, *rows = report.tables["Group means"]
    assert header[1:] == sorted(MARKUP_NAMES)
    assert [row[0] for row in rows] == MARKUP_NAMES
    assert "<i>.csv" in report.texts["To reproduce it"]


@pytest.mark.parametrize("row_count", [120, 200_000])  # one block, and several
@pytest.mark.parametrize("mode", ["file", "pipe", "model", "imputed"])
def test_flagged_rows_have_their_line_number_and_identifier(mode, row_count):
    path = write_file("rows.csv", make_rows_with_anomalies(row_count))
    if mode == "model":
        run_fisher("fit", path, "-o", "model.json")
    flags = {"model": ["--model", "model.json"], "imputed": ["--missing", "fill"]}.get(mode, [])
    if mode == "pipe":
        report = run_report(stdin=Path(path).read_bytes())
    else:
        report = run_report(path, *flags)
    for heading, row_index in [
        ("Confidently misclassified", MISLABELLED_ROW_INDEX),
        ("Unlike any class", row_count - 2),
    ]:
        location, identifier, *_ = report.tables[heading][1]
        assert location.endswith(f"line {row_index + 2}")
        assert identifier == f"S{row_index}"


def test_excluded_columns_are_listed_with_the_reason():
    report = run_report(write_file("rows.csv", make_rows_with_anomalies()), "--max-features", 1)
    reasons = dict(report.tables["Excluded columns"])
    assert "identifier" in reasons["'id'"]
    assert "feature selection" in reasons["'x1' and 'x2'"]
    assert "from 3 variables" in report.texts["Methods"]
    assert "1 was kept" in report.texts["Methods"]


def test_failure_writes_no_file():
    run_failing("report", write_file("rows.csv", "x,label\n1,a\n2,a\n"), "-o", "report.md")
    assert os.listdir() == ["rows.csv"]


def test_unsupported_suffix_is_rejected():
    assert ".html" in run_failing("report", IRIS, "-o", "report.pdf", status=2)


@pytest.mark.parametrize(("separation", "is_informative"), [(0, False), (2, True)])
def test_only_an_informative_model_passes_the_checks(separation, is_informative):
    report = run_report(write_file("rows.csv", make_blobs(300, separation=separation)))
    assert (ALL_CHECKS_PASSED in report.source) == is_informative
    assert ("relies most" in report.source) == is_informative


def test_class_that_is_never_predicted_is_a_caveat():
    frame = make_blobs(700, 2, 2, separation=3)
    frame.loc[frame.index[frame.label == "c0"][:90], "label"] = "hidden"
    report = run_report(write_file("rows.csv", frame), output="report.md")
    caveats = report.texts["Before you rely on it"]
    assert "Class 'hidden' is never predicted: recall is 0 of 90" in caveats
    assert ALL_CHECKS_PASSED not in report.source


def test_warnings_are_caveats_at_any_log_level(caplog):
    frame = make_noise(60)
    frame["leak"] = (frame.label == "c1") * 10 + frame.x0
    caplog.set_level(logging.ERROR, "fisher_cli")
    fisher_cli.report(frame, "report.md")
    report = read_report("report.md")
    assert "Possible leakage" in report.texts["Before you rely on it"]
    assert ALL_CHECKS_PASSED not in report.source


def test_total_weight_is_not_reported_as_the_row_count():
    path = write_file("rows.csv", make_blobs().assign(w=3))
    report = run_report(path, "-l", "label", "--weights", "w")
    assert "90 observations weighted by 'w'" in report.texts["Methods"]
    assert ["'w'", "the rows' weights"] in report.tables["Excluded columns"]


def test_rows_of_weight_0_are_not_counted_as_used():
    path = write_file("rows.csv", make_blobs().assign(w=np.arange(90) % 9))
    report = run_report(path, "-l", "label", "--weights", "w")
    assert ["Rows", "90 read, 80 used"] in report.tables["The data as read"]
    assert "80 observations" in report.texts["Methods"]


def test_methods_state_the_transform_the_exclusions_and_the_sampling_units():
    frame = make_blobs(40, 2, 2)
    frame = frame.assign(x0=frame.x0.abs(), subject="s" + frame.index.map(str))
    frame = pd.concat([frame, frame.assign(x1=frame.x1 + 0.01)], ignore_index=True)
    frame.loc[0, "x1"] = np.nan
    report = run_report(write_file("rows.csv", frame), "--log1p", "x0", output="report.md")
    for phrase in (
        "ln(1 + x)",
        "1 with missing values was excluded",
        "'subject' were held out",
        "widened for a design effect",
        "40 sampling units",
    ):
        assert phrase in report.texts["Methods"]
