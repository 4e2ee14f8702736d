"""`--select`, and what `--auto` adds on wide tables and spectra."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    dump_model_json,
    get_shared_path,
    get_warning_codes,
    make_blobs,
    make_markers,
    make_spectra,
    predict_probabilities,
    run_failing,
    run_fisher,
    save_moments,
    write_file,
)

import fisher_cli
from fisher_cli.sklearn import FisherDiscriminant
from fisher_cli.stats.preprocessing import is_spectrum


def make_skewed_markers():
    frame = make_markers(80, 400, 1.5)
    frame.iloc[:, :400] = np.exp(3 * frame.iloc[:, :400] + 8)
    return frame


def list_flags(model):
    return [candidate["flags"] for candidate in model.candidates]


def get_chosen_flags(model):
    return next(candidate["flags"] for candidate in model.candidates if candidate["chosen"])


def test_a_selected_model_is_the_shrunk_model_of_its_columns_and_needs_no_others():
    frame = make_markers(60, 500, 1.5)
    model = fisher_cli.fit(frame, select=12, calibration="none")
    columns = dump_model_json(model)["columns"]
    expected = fisher_cli.fit(frame, columns=columns, shrinkage=model.shrinkage, calibration="none")
    assert len(columns) == 12
    assert model.shrinkage > 0
    np.testing.assert_allclose(
        predict_probabilities(model, frame[columns]), predict_probabilities(expected, frame)
    )


@pytest.mark.parametrize(
    "options", [{"select": 3}, {"pls": 2}, {"pca": 0.8}, {"select": 5, "pls": 2}]
)
def test_moments_files_give_the_model_of_the_rows(options):
    frame = make_blobs(400, 8)
    shards = [save_moments("a.json", frame[:150]), save_moments("b.json", frame[150:])]
    expected = fisher_cli.fit(frame, **options)
    np.testing.assert_allclose(fisher_cli.fit(shards, **options).axes, expected.axes)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--select 5", "--select 5 is more than the 4 features"),
        ("--pls 2,5", "--pls 5 is more than the 4 features"),
        ("--select 0", "an integer of 1 or more"),
        ("--pca 1.0", "or a proportion above 0 and below 1, not 1.0"),
        ("--select 2 --stepwise", "--select cannot be combined with --stepwise"),
        ("--pca 2 --pls 2", "--pca cannot be combined with --pls"),
        ("--pls 2 --kernel", "--kernel cannot be combined with --pls"),
    ],
)
def test_invalid_counts_and_combinations_are_usage_errors(flags, expected):
    assert expected in run_failing("fit", IRIS, *flags.split(), status=2)


def test_the_printed_flags_give_the_winner():
    path = write_file("skewed.csv", make_skewed_markers())
    run = run_fisher("fit", path, "--auto")
    search = run.json["search"]
    flags = search["candidates"][search["chosen"]]["flags"]
    assert flags.startswith("--preprocess asinh")
    assert "--select" in flags
    assert f"replace the search with {flags}." in " ".join(run.errors.split())
    direct = run_fisher("fit", path, *shlex.split(flags)).json
    assert direct["features"] == run.json["features"]
    np.testing.assert_allclose(direct["w"], run.json["w"])
    assert direct["calibration"] == pytest.approx(run.json["calibration"])


def test_the_attributes_of_the_estimator_follow_the_chosen_steps():
    frame = make_skewed_markers()
    x = frame.drop(columns="label")
    estimator = FisherDiscriminant(auto=True).fit(x, frame.label)
    assert get_chosen_flags(estimator.model_).startswith("--preprocess asinh")
    assert estimator.means_.max() < 20  # the raw values reach millions
    assert np.count_nonzero(estimator.coef_) == len(estimator.model_.features) < 400
    assert estimator.score(x, frame.label) > 0.9


def test_auto_keeps_every_feature_where_the_signal_is_spread_out():
    frame = make_markers(60, 2_000, 0)
    frame.iloc[:, :2_000] += (
        0.25 * (frame.label == "c1").to_numpy()[:, None] * np.resize([1, -1], 2_000)
    )
    assert len(fisher_cli.fit(frame, auto=True).features) >= 1_000


def test_auto_still_finds_unequal_variances_in_a_wide_table():
    frame = make_markers(80, 200, 0)
    frame.iloc[:, :200] *= np.where(frame.label == "c1", 2, 1)[:, None]
    assert fisher_cli.fit(frame, auto=True).w is None


def test_auto_tries_filters_only_on_a_spectrum_that_can_take_them():
    spectra = make_spectra(40)
    assert "--preprocess snv,d1:11" in list_flags(fisher_cli.fit(spectra, auto=True))
    for frame, options in [
        (make_markers(40, 40, 1), {}),
        (spectra.assign(moisture=np.sin(np.arange(40))), {}),
        (spectra, {"missing": "fill"}),
        (spectra, {"preprocess": "sum"}),
    ]:
        assert "d1" not in " ".join(list_flags(fisher_cli.fit(frame, auto=True, **options)))


def test_auto_normalises_spectra_whose_intensity_varies(caplog):
    frame = make_spectra(60, noise=0.003)
    frame.iloc[:, :40] *= np.random.default_rng(1).lognormal(0, 1.5, (60, 1))
    assert "snv" in get_chosen_flags(fisher_cli.fit(frame, auto=True, trust="*"))
    assert "search-combined-columns" in get_warning_codes(caplog)


def test_auto_adds_nothing_for_a_narrow_table():
    flags = " ".join(list_flags(fisher_cli.fit(make_blobs(), auto=True)))
    assert "--select" not in flags
    assert "--preprocess" not in flags


@pytest.mark.slow
def test_real_spectra_are_told_from_gene_tables():
    for name in ["beef", "ham", "olive-oil", "strawberry", "alon", "sorlie", "gravier", "west"]:
        frame = pd.read_csv(get_shared_path(f"data/wide/{name}.csv.xz")).drop(columns="label")
        assert is_spectrum(frame.to_numpy()) == frame.columns[0].startswith("w"), name


@pytest.mark.slow
def test_selection_beats_the_default_on_the_table_of_west():
    frame = pd.read_csv(get_shared_path("data/wide/west.csv.xz"))
    folds = np.array(json.loads(Path(get_shared_path("data/wide/folds.json")).read_text())["west"])
    error_count = 0
    for fold in range(1, 6):
        model = fisher_cli.fit(frame[folds != fold], auto=True)
        test_rows = frame[folds == fold]
        error_count += (model.predict(test_rows).predicted != test_rows.label).sum()
    assert error_count / len(frame) < 0.3  # R's sda makes 36.7%


@pytest.mark.slow
def test_two_raw_files_of_spectra_give_a_grouped_and_permuted_report():
    run_fisher(
        *("report", get_shared_path("data/wide/mayonnaise.csv"), "-l", "oil", "-o", "report.md"),
        *("--join", get_shared_path("data/wide/mayonnaise-labels.csv")),
        *("--preprocess", "snv,d1:15", "--permutations", "4"),
    )
    text = Path("report.md").read_text()
    assert "10-fold grouped cross-validation" in text
    assert "0 of 4 label permutations" in text
    assert "Savitzky-Golay first derivative (degree 2, window 15)" in text
    assert "The mean spectrum of each class" in text


@pytest.mark.parametrize("seed", range(3))
def test_auto_keeps_a_linear_model_with_two_rows_in_each_class(seed):
    assert fisher_cli.fit(make_markers(4, 300, 0, seed), auto=True).w is not None
