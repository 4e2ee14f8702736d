"""`fisher plot` and `--plot`: the text, format and size of figures."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import IRIS, make_blobs, raises_code, run_failing, run_fisher, write_file
from PIL import Image

import fisher_cli

pytestmark = pytest.mark.slow

MARKUP_NAMES = ["<script>", "{{x}}", "$a$", "a|b"]


def read_svg_texts():
    """Return the content of each text element of plot.svg, in order."""
    nodes = ElementTree.parse("plot.svg").iterfind(".//{*}text")
    return ["".join(node.itertext()) for node in nodes]


def fit_model(frame, *flags):
    run_fisher("fit", write_file("data.csv", frame), *flags, "-o", "model.json")


def plot_to_text(*flags, data="data.csv", **options):
    """Plot `data` with model.json, and return the figure's text as one line."""
    run_fisher("plot", "model.json", data, *flags, "-o", "plot.svg", **options)
    return " ".join(read_svg_texts())


@pytest.mark.parametrize(
    ("suffix", "signature"),
    [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF"), ("tif", b"II*")],
)
def test_suffix_selects_the_format_and_output_is_deterministic(suffix, signature):
    for name in ("first", "second"):
        run_fisher("gen-data", "boxes", "--plot", f"{name}.{suffix}")
    assert Path(f"first.{suffix}").read_bytes().startswith(signature)
    assert Path(f"first.{suffix}").read_bytes() == Path(f"second.{suffix}").read_bytes()


def test_unsupported_suffix_is_rejected():
    assert ".png, .svg, .pdf or .tiff" in run_failing("fit", IRIS, "--plot", "plot.txt", status=2)


def test_names_are_drawn_literally_by_every_command():
    frame = (
        make_blobs(60, 2, 2)
        .rename(columns={"x0": "$x_1$", "x1": "weight[kg]"})
        .replace({"c0": "_a", "c1": "$\\b$ 猫"})
    )
    run_fisher("fit", write_file("data.csv", frame), "-o", "model.json", "--plot", "plot.svg")
    assert {"$x_1$", "weight[kg]", "_a", "$\\b$ 猫", "w"} <= set(read_svg_texts())
    assert "#d00000" in Path("plot.svg").read_text()
    for command in (
        ["predict", "model.json", "data.csv"],
        ["project", "model.json", "data.csv"],
        ["evaluate", "data.csv"],
    ):
        run_fisher(*command, "--plot", "plot.svg")
        assert {"_a", "$\\b$ 猫"} <= set(read_svg_texts())
    run_fisher("explain", "model.json", "--plot", "plot.svg")
    assert {"$x_1$", "weight[kg]"} <= set(read_svg_texts())


@pytest.mark.parametrize(
    ("feature_count", "class_count", "flags", "expected"),
    [
        (1, 2, [], "by class"),
        (1, 3, [], "LD1"),
        (5, 2, ["--quadratic"], "class mean"),
        (5, 4, ["--quadratic", "--pca", 3], "class mean"),
        (5, 40, [], "and 10 more"),
    ],
)
def test_fit_plots_any_number_of_features_and_classes(feature_count, class_count, flags, expected):
    fit_model(make_blobs(200, feature_count, class_count), *flags, "--plot", "plot.svg")
    assert expected in read_svg_texts()


@pytest.mark.parametrize(
    ("feature_count", "class_count", "flags"),
    [
        (1, 2, []),
        (1, 3, ["--quadratic"]),
        (1, 3, ["--kernel"]),
        (2, 2, ["--cutoff", "c1=0.2"]),
        (2, 2, ["--kernel"]),
        (4, 2, ["--kernel"]),
        (4, 2, ["--pooling", 0.5]),
        (4, 3, ["--pca", 1]),
        (4, 4, ["--kernel"]),
        (4, 4, ["--quadratic"]),
        (250, 2, []),
        (250, 3, ["--quadratic"]),
    ],
)
def test_one_new_row_is_drawn_with_the_training_ellipses(feature_count, class_count, flags):
    frame = make_blobs(121, feature_count, class_count)
    frame["id"] = "r" + frame.index.astype(str)
    fit_model(frame[:120], "-C", "id", *flags)
    text = plot_to_text("--ellipses", "--size", "3.5x3in")
    assert "95% of a class" in text
    assert "training" not in text
    row = frame[120:].drop(columns="label").to_csv(index=False)
    text = plot_to_text("--point-labels", "id", data="-", stdin=row)
    assert "95% of a training class" in text
    assert "predicted 1 row" in text
    assert "r120" in text


def test_fit_and_plot_draw_the_same_figure():
    run_fisher("fit", IRIS, "-o", "model.json", "--plot", "fit.png")
    run_fisher("plot", "model.json", IRIS, "-o", "plot.png")
    assert Path("fit.png").read_bytes() == Path("plot.png").read_bytes()


def test_every_format_has_exactly_the_requested_size():
    fit_model(make_blobs())
    for suffix in ("png", "tiff", "pdf", "svg"):
        run_fisher("plot", "model.json", "data.csv", "--size", "88.9x70mm", "-o", f"plot.{suffix}")
    for suffix in ("png", "tiff"):
        with Image.open(f"plot.{suffix}") as image:
            assert image.size == (1050, 827)
            assert round(image.info["dpi"][0]) == 300
    with Image.open("plot.tiff") as image:
        assert image.mode == "RGB"
        assert image.info["compression"] == "tiff_lzw"
    pdf = Path("plot.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 252 198.425" in pdf
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert 'width="252pt" height="198.425' in Path("plot.svg").read_text()


def test_markup_in_labels_and_the_title_is_drawn_literally():
    frame = make_blobs(40, 4, 4).replace({f"c{k}": name for k, name in enumerate(MARKUP_NAMES)})
    frame.columns = [*(f"{name}f" for name in MARKUP_NAMES), "label"]
    fit_model(frame.assign(id=[f"{name}p" for name in MARKUP_NAMES] + [""] * 36), "-C", "id")
    plot_to_text("--arrows", 4, "--point-labels", "id", "--title", "$a$ <b>")
    expected = {name + suffix for name in MARKUP_NAMES for suffix in ("", "f", "p")} | {"$a$ <b>"}
    assert expected <= set(read_svg_texts())


def test_flags_select_the_axes_the_regions_and_the_title():
    fit_model(make_blobs(200, 5, 4))
    text = plot_to_text("--axes", "3,1")
    assert re.findall(r"LD\d", text) == ["LD3", "LD1"]
    assert "boundary by these axes alone" in text
    assert text.count("discriminant") == 1
    text = plot_to_text("--no-regions", "--title", "")
    assert "boundary" not in text
    assert "discriminant" not in text


def test_legend_states_the_threshold_on_the_scale_of_its_flag():
    fit_model(make_blobs(200, 4, 2), "--threshold", 0.001, "--plot", "plot.svg")
    text = " ".join(read_svg_texts())
    assert "w·x = 0.001" in text
    assert "LD1" not in text
    assert "w·x" not in plot_to_text()
    fit_model(make_blobs(200, 4, 2), "--cutoff", "c0=0.2")
    assert "P(c0) = 0.2" in plot_to_text()


def test_training_rows_of_an_overfitted_model_are_drawn_at_held_out_scores():
    frame = make_blobs(30, 60, 3).assign(id=range(30))
    frame.loc[0, "x1"] = None
    fit_model(frame, "-C", "id", "--missing", "fill")
    assert "each held out" in plot_to_text("--title", "Mine")
    assert "each held out" in plot_to_text("--point-labels", "id")


@pytest.mark.parametrize(
    ("feature_count", "flags"), [(60, []), (4, ["--kernel"]), (60, ["--log", "x1"])]
)
def test_weighted_training_rows_are_detected_among_new_rows(feature_count, flags):
    frame = make_blobs(60, feature_count, 3).assign(w=range(1, 61), x1=lambda rows: rows.x1 + 9)
    fit_model(frame[:45].assign(w=frame.w % 2 + 1), "-l", "label", "--weights", "w", *flags)
    assert "45 rows, each held out" in plot_to_text()
    assert "25 rows, 10 held out" in plot_to_text(data=write_file("mixed.csv", frame[35:]))
    assert "held out" not in plot_to_text(data=write_file("new.csv", frame[45:]))


def test_training_rows_with_only_categorical_features_are_detected():
    is_positive = make_blobs(30, 60, 3).set_index("label") > 0
    fit_model(is_positive.map({True: "y", False: "n"}.get).reset_index())
    assert "each held out" in plot_to_text()


def test_warning_counts_the_point_labels_that_fit():
    fit_model(make_blobs(900))
    flags = ["--point-labels", "x0", "--size", "3x3in", "-o", "plot.svg"]
    run = run_fisher("plot", "model.json", "data.csv", *flags)
    assert re.search(r"room for \d+ of 900", run.errors)


@pytest.mark.parametrize(
    ("fit_flags", "flags", "expected"),
    [
        ([], ["--axes", "1,3"], "only 2 axes"),
        ([], ["--axes", "2,2"], "different"),
        ([], ["--axes", "0,1"], "such as 1,3"),
        ([], ["--size", "3x3"], "a unit"),
        ([], ["--size", "3x3mm"], "from 5cm (2in) to 40in"),
        ([], ["--dpi", 2400], "pixels"),
        ([], ["--dpi", 0], "from 50"),
        ([], ["--arrows", 0], "from 1"),
        (["--pca", 1], ["--arrows", 2], "only 1 axis"),
        (["--kernel"], ["--arrows", 2], "kernel"),
    ],
)
def test_invalid_flag_is_rejected_before_any_row_is_read(fit_flags, flags, expected):
    fit_model(make_blobs(), *fit_flags)
    assert expected in run_failing(
        "plot", "model.json", "absent.csv", *flags, "-o", "a.png", status=2
    )


def test_many_classes_get_means_and_no_ellipses():
    fit_model(make_blobs(200, 3, 40))
    text = plot_to_text(data=write_file("new.csv", make_blobs(50, 3, 40)))
    assert "training mean" in text
    assert "95%" not in text
    flags = ["--ellipses", "-o", "a.png"]
    assert "up to 30" in run_failing("plot", "model.json", "data.csv", *flags, status=2)


def test_invalid_data_writes_no_figure():
    fit_model(make_blobs())
    command = ["plot", "model.json", "-o", "a.png"]
    assert "no column 'nmae'" in run_failing(*command, "data.csv", "--point-labels", "nmae")
    assert "no rows" in run_failing(*command, stdin="x0,x1,x2,x3\n")
    assert not Path("a.png").exists()


@pytest.mark.parametrize(
    ("name_format", "is_spectrum"), [("{}0.5", True), ("g{}", False), ("{}", False)]
)
def test_weights_are_drawn_as_a_line_only_for_a_spectrum(name_format, is_spectrum):
    frame = make_blobs(200, 40, 2)
    frame.columns = [*(name_format.format(j + 1) for j in range(40)), "label"]
    fit_model(frame)
    run_fisher("explain", "model.json", "--plot", "plot.svg")
    assert ("weight on LD1" in read_svg_texts()) == is_spectrum


def test_warning_names_an_unseen_class():
    frame = make_blobs()
    fit_model(frame)
    assert not run_fisher("plot", "model.json", "data.csv", "-o", "same.png").errors
    frame.loc[0, "label"] = "C0"
    frame.loc[1, "label"] = None
    run = run_fisher("plot", "model.json", write_file("new.csv", frame), "-o", "new.png")
    assert "drawn as classes too: 'C0'." in run.errors


@pytest.mark.parametrize(
    ("options", "code"), [({"kernel": True}, "nonlinear-axes"), ({"pca": 1}, "too-few-axes")]
)
def test_arrows_error_recommends_a_command_that_exists_in_both_syntaxes(options, code):
    frame = make_blobs()
    model = fisher_cli.fit(frame, **options)
    with raises_code(code) as raised:
        model.plot(frame, arrows=2)
    assert "fisher_cli.explain() lists" in str(raised.value)
    assert "that matter most" in fisher_cli.explain(model)
    model.save("model.json")
    message = run_failing(
        "plot", "model.json", "absent.csv", "--arrows", 2, "-o", "a.png", status=2
    )
    assert "`fisher explain` lists" in message


def test_threshold_far_beyond_the_rows_is_only_in_the_legend():
    fit_model(make_blobs(200, 1, 2, separation=0), "--priors", "c0=0.999,c1=0.001")
    assert re.search(r"threshold, LD1 = \S+, far above", plot_to_text())


def test_predictions_for_a_mix_of_training_and_new_rows_are_marked_as_optimistic():
    frame = make_blobs(60, 60, 3)
    fit_model(frame[:45])
    unlabelled = frame.drop(columns="label")
    text = plot_to_text(data=write_file("mixed.csv", unlabelled[35:]))
    assert "predicted 25 rows training rows (optimistic)" in text
    text = plot_to_text(data=write_file("training.csv", unlabelled[:45]))
    assert "label 45 rows, each held out" in text
    assert "optimistic" not in text
