"""Text whose columns are aligned with runs of spaces or tabs."""

import re

import pandas as pd
import pytest
from helpers import (
    TIMBER,
    TIMBER_W,
    dump_model_json,
    fit_to_json,
    force_block_size,
    make_blobs,
    predict_bytes,
    raises_matching,
    write_file,
)
from numpy.testing import assert_allclose
from samples.csv_files import HEADER, ROWS, join_lines

import fisher_cli
from fisher_cli.io import inputs

SPACED = TIMBER.replace(",", "  ")
NUMBERED_ROWS = list(enumerate(SPACED.splitlines()[1:], 1))
ALIGNED_VARIANTS = {
    "padded": re.sub(r"(?m)^(.+)$", r"  \1 \t", SPACED),
    "crlf and blank lines": SPACED.replace("\n", "\r\n \r\n"),
    "no final newline": SPACED.rstrip(),
    "utf-16": SPACED.encode("utf-16"),
    "tabs and spaces": TIMBER.replace(",", "\t ").replace("1\t", "1 "),
    "doubled tabs": TIMBER.replace(",4", ",,4").replace(",", "\t").replace("élm", "wych élm"),
    "doubled in every row": join_lines(HEADER, [r.replace(",", ",,") for r in ROWS]).replace(
        ",", "\t"
    ),
    "decimal commas": SPACED.replace(".", ","),
    "title": "Timber, June\n\n" + SPACED,
    "numpy's header": "# made on a Monday\n# " + SPACED,
    "write.table": join_lines(
        '"girth" "height" "label"',
        [f'"{n}" ' + re.sub(r"(\S+)$", r'"\1,  a ""tree"""', row) for n, row in NUMBERED_ROWS],
    ),
    "print": join_lines("  girth height label", [f"{n}   {row}" for n, row in NUMBERED_ROWS]),
}


@pytest.mark.parametrize("delimiter", [None, "space"])
@pytest.mark.parametrize("variant", ALIGNED_VARIANTS)
def test_each_variant_gives_the_same_model(variant, delimiter):
    model = fit_to_json(ALIGNED_VARIANTS[variant], delimiter=delimiter)
    assert model["features"] == ["girth", "height"]
    assert_allclose(model["w"], TIMBER_W, rtol=1e-12)


@pytest.mark.slow
def test_records_span_block_boundaries(monkeypatch):
    frame = make_blobs(200).round(2).assign(id=["a b\nc", "d"] * 99 + ["late,comma", "e"])
    model = fisher_cli.fit(frame)
    model.save("model.json")
    write_file("rows.txt", frame.to_csv(index=False, sep=" "))
    monkeypatch.setattr(inputs, "PREVIEW_BYTES", 1500)
    with force_block_size(37):
        actual = pd.read_csv(write_file("out.csv", predict_bytes("model.json", "rows.txt")))
    pd.testing.assert_frame_equal(actual, frame.join(model.predict(frame)))


def test_empty_fields_between_tabs_are_missing_values():
    content = TIMBER + ",1,ash\n1,,élm\n"
    assert fit_to_json(content.replace(",", "\t")) == fit_to_json(content)
    with raises_matching("wrong-field-count", "line 12 has 2 fields"):
        fit_to_json((content + "1,ash\n").replace(",", "\t"))


def test_repeated_tabs_after_the_preview_suggest_the_space_delimiter(monkeypatch):
    monkeypatch.setattr(inputs, "PREVIEW_BYTES", 500)
    content = (join_lines(HEADER, ROWS * 20) + "1,,2,ash\n").replace(",", "\t")
    with raises_matching("wrong-field-count", r"(?s)line 162 has 4 fields.*delimiter='space'"):
        fit_to_json(content)
    assert sum(fit_to_json(content, delimiter="space")["counts"]) == 161


def test_a_short_row_is_reported_with_its_line():
    with raises_matching("wrong-field-count", "line 10 has 2 fields, not 3"):
        fit_to_json(SPACED + "1     ash\n")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("home town", ["New York", "San Jose"]),
        ("street name", ["12 Main", "14 High"]),
        ("body mass", ["1 250", "2 400"]),
    ],
)
def test_a_single_column_with_spaces_is_not_split(name, values):
    rows = [f"{value},{label}" for value, label in zip(values * 3, "ababba", strict=True)]
    model = fisher_cli.fit(write_file("rows.csv", join_lines(f"{name},label", rows)))
    actual = model.predict(write_file("new.csv", join_lines(name, values * 3)))
    assert actual.equals(model.predict("rows.csv"))


def test_predictions_can_be_read_again():
    model = fisher_cli.fit(
        write_file("rows.txt", SPACED.replace("élm", '"wych élm"') + "NA 1 ash\n")
    )
    expected = dump_model_json(model)
    output = write_file("out.csv", predict_bytes("saved.json", "rows.txt"))
    assert dump_model_json(fisher_cli.fit(output, exclude=["predicted", "confidence"])) == expected


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("name", ["x0", "leaf length"])
@pytest.mark.parametrize(
    "classes", [("a", "b"), ("wych élm", "wych hazel"), ("ash", "red oak"), ("type 1", "type 10")]
)
def test_padded_names_and_values_may_contain_spaces(classes, name, index):
    frame = make_blobs(30, 2).round(2).assign(label=classes * 15).rename(columns={"x0": name})
    frame.insert(0, "id", [f"é{n}" for n in range(30)])
    assert fit_to_json("Trees\n\n" + frame.to_string(index=index)) == fit_to_json(frame)


def test_values_with_aligned_inner_spaces_are_not_split():
    rows = [f"s{n}  {n % 7}.5  group {'AB'[n % 2]}" for n in range(10)]
    model = fit_to_json(join_lines("id  x    y", rows), label="y")
    assert (model["features"], model["classes"]) == (["x"], ["group A", "group B"])


def test_row_names_one_space_from_the_values_are_a_separate_field():
    rows = [f"{n} {n % 7}.5 {n % 3}.5  {'ab'[n % 2]}" for n in range(1, 10)]
    assert fit_to_json(join_lines("    x   y  label", rows))["features"] == ["x", "y"]


def test_an_invalid_row_is_quoted_with_its_spaces():
    with raises_matching("wrong-field-count", r"(?s)'1 2 red oak'.*quote any name or value"):
        fit_to_json(TIMBER.replace(",", " ") + "1 2 red oak\n")
    content = TIMBER + "1,,ash\n"
    with raises_matching("wrong-field-count", "delimiter=' '"):
        fit_to_json(content.replace(",", " "))
    assert fit_to_json(content.replace(",", " "), delimiter=" ") == fit_to_json(content)


def test_a_two_word_name_above_left_aligned_values_is_not_split():
    rows = [f"{n % 7}.5         {'ab'[n % 2]}" for n in range(10)]
    assert fit_to_json(join_lines("leaf length label", rows))["features"] == ["leaf length"]
