"""Each printed rule, applied as printed, gives the classes that `predict` gives."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import TIMBER, make_blobs, write_file
from scipy.special import softmax

import fisher_cli

each_decision_rule = pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {}),
        (2, {"cost": "c0:c1=4"}),
        (2, {"threshold": "weighted"}),
        (4, {"priors": "c0=.7,c1=.1,c2=.1,c3=.1"}),
    ],
)


def make_nearly_collinear_rows(class_count):
    """Return rows whose features sum to nearly 100, as percentages in a chemical analysis do."""
    frame = make_blobs(200, 4, class_count, separation=0.6)
    noise = make_blobs(200, 1, seed=1)["x0"] / 1000
    frame["x4"] = 100 - frame.iloc[:, :4].sum(axis=1) + noise
    return frame


def parse_table_after(text, markdown):
    """Return the first table after `text`, indexed by its first column."""
    lines = re.search(rf"{text}[^|]*((?:\|.*\n)+)", markdown)[1].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return pd.DataFrame(rows, columns=header).set_index(header[0]).astype(float)


def evaluate_equations(markdown, frame):
    """Return the value of each printed equation for each row of `frame`, computed by pandas."""
    equations = re.findall(r"^    (\w+) = (.*(?:\n {6,}.*)*)", markdown, re.MULTILINE)
    return pd.DataFrame(
        {name: frame.eval(" ".join(terms.split()).replace("×", "*")) for name, terms in equations}
    )


def apply_printed_rule(model, frame):
    """Return the class of each row of `frame`, using only the text of `explain`."""
    markdown = model.explain("markdown")
    scores = evaluate_equations(markdown, frame)
    if "projection" in scores:
        threshold = float(re.search(r"is above (\S+),", markdown)[1])
        return np.where(scores["projection"] > threshold, "c1", "c0").tolist()
    table = parse_table_after(r"ln\(prior\)", markdown)
    differences = scores.to_numpy()[:, None] - table[scores.columns].to_numpy()
    distance_factor = float(re.search(r"− (\S+) × D", markdown)[1])
    constants = np.log(table["prior"]) + table.get("offset", 0)
    log_posteriors = constants.to_numpy() - distance_factor * (differences**2).sum(axis=2)
    if "lowest expected cost" not in markdown:
        return table.index[log_posteriors.argmax(axis=1)].tolist()
    costs = parse_table_after(r"\n\n(?=\| cost: true)", markdown).to_numpy()
    if calibration := re.search(r"multiplied by (\S+),.* (\S+) × p \+ (\S+)\. ", markdown):
        scale, slope, intercept = map(float, calibration.groups())
        probabilities = slope * softmax(scale * log_posteriors, axis=1) + intercept
    else:
        probabilities = softmax(log_posteriors, axis=1)
    return table.index[(probabilities @ costs).argmin(axis=1)].tolist()


@each_decision_rule
def test_printed_classification_functions_reproduce_predict(class_count, options):
    frame = make_nearly_collinear_rows(class_count)
    model = fisher_cli.fit(frame, **options)
    functions = parse_table_after("Classification functions", model.explain("markdown", full=True))
    scores = frame[model.features] @ functions[:-1] + functions.iloc[-1]
    assert scores.idxmax(axis=1).tolist() == model.predict(frame)["predicted"].tolist()


@each_decision_rule
def test_printed_rule_reproduces_predict(class_count, options):
    frame = make_nearly_collinear_rows(class_count)
    model = fisher_cli.fit(frame, **options)
    assert apply_printed_rule(model, frame) == model.predict(frame)["predicted"].tolist()


@pytest.mark.parametrize(
    ("row_count", "options"),
    [
        (200, {"cost": "c0:c1=6"}),
        (24, {}),
        (24, {"cost": "c0:c1=6"}),
        (200, {"calibration": "always", "cost": "c0:c1=6"}),
    ],
)
def test_printed_rule_includes_costs_and_calibration(row_count, options):
    frame = make_blobs(row_count + 500, 10, 3, separation=0.5)
    model = fisher_cli.fit(frame[:row_count], **options)
    assert apply_printed_rule(model, frame) == model.predict(frame)["predicted"].tolist()


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", ["1704", "1e3", "x1 - x2"])
def test_name_that_could_be_a_number_or_an_expression_is_quoted(name, class_count):
    frame = make_blobs(200, 3, class_count, separation=0.6).rename(columns={"x0": name})
    model = fisher_cli.fit(frame, "label")
    for output_format in ("text", "markdown"):
        text = model.explain(output_format)
        assert f"× `{name}`\n" in text
        assert "× x1\n" in text
    assert apply_printed_rule(model, frame) == model.predict(frame)["predicted"].tolist()


@pytest.mark.parametrize(
    ("name", "expected"), [("inf", "`inf`"), ("a`b", "`a``b`"), ("a.b", "a.b")]
)
def test_quoting_of_other_names(name, expected):
    model = fisher_cli.fit(make_blobs(200, 2, 2).rename(columns={"x0": name}))
    assert f"× {expected}\n" in model.explain()


def test_name_is_quoted_inside_its_transform():
    frame = make_blobs(200, 2, 2)
    frame["1704"] = np.exp(frame.pop("x0"))
    assert "× ln(`1704`)\n" in fisher_cli.fit(frame, "label", log="1704").explain()


def test_two_class_rule_has_the_values_computed_by_hand():
    text = fisher_cli.fit(write_file("data.csv", TIMBER)).explain()
    assert "0.871595 × girth" in text
    assert "+ 0.077821 × height" in text
    assert "Predict 'élm' if the projection is above 3.79767, else 'ash'" in text


def test_truncated_rule_has_a_note():
    assert "not the whole rule" in fisher_cli.fit(make_blobs(200, 20)).explain()


def test_reference_level_is_named():
    frame = make_blobs(400, 2, 2).assign(site=["north", "south"] * 200)
    text = fisher_cli.fit(frame).explain()
    assert "× [site=south]" in text
    assert "The reference level is site=north." in text


def test_rule_of_a_model_that_imputes_has_a_note():
    assert "need complete rows" in fisher_cli.fit(make_blobs(), missing="fill").explain()
