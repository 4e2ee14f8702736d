"""What `project` and `predict` write."""

import json
import os
import re
from pathlib import Path

import pytest
from helpers import (
    IRIS,
    TIMBER,
    TIMBER_W,
    fit_to_json,
    make_blobs,
    run_failing,
    run_fisher,
    write_file,
)


@pytest.fixture(autouse=True)
def model():
    fit_to_json(TIMBER, calibration="none")
    os.rename("saved.json", "model.json")


def predict(rows, *flags, **options):
    return run_fisher("predict", "model.json", "--digits", 3, *flags, stdin=rows, **options).text


def test_fields_keep_their_text_and_new_ones_follow_the_dialect():
    rows = 'Title\r\ncode;Height;girth\r\n007;"4,0"; 3,50\r\n\r\n"a;\nb";9;9\r\n'
    assert predict(rows) == (
        "code;Height;girth;predicted;confidence\r\n"
        '007;"4,0"; 3,50;ash;0,932\r\n"a;\nb";9;9;élm;1,0\r\n'
    )


@pytest.mark.slow
def test_irregular_headers_are_preserved():
    assert predict("girth,height\nr1,9,9\nr2,9,9\n").splitlines()[:2] == [
        "girth,height,predicted,confidence",
        "r1,9,9,élm,1.0",
    ]
    assert predict("\ufeffgirth,height\n9,9,\n9,9,\n").splitlines()[:2] == [
        "\ufeffgirth,height,,predicted,confidence",
        "9,9,,élm,1.0",
    ]
    assert predict("girth,height\n") == "girth,height,predicted,confidence\n"
    assert predict('girth,height\n"3,5",4\n', "--decimal", ",").endswith('"3,5",4,ash,"0,932"\n')


@pytest.mark.slow
def test_only_keep_and_prefix_select_and_name_the_columns():
    rows = "id,girth,height,predicted\n01,9,9,x\n"
    assert predict(rows, "--only") == "predicted,confidence\nélm,1.0\n"
    assert predict(rows, "--keep", "id,height") == "id,height,predicted,confidence\n01,9,élm,1.0\n"
    assert "--prefix" in run_failing("predict", "model.json", stdin=rows)
    assert predict(rows, "--prefix", "a,").startswith(
        'id,girth,height,predicted,"a,predicted","a,confidence"\n'
    )


def test_projection_is_w_times_x():
    (row,) = run_fisher("project", "model.json", stdin="girth,height\n1,2\n").rows
    assert float(row["projection"]) == pytest.approx(TIMBER_W @ [1, 2], rel=1e-13)
    assert list(row) == ["girth", "height", "LD1", "projection"]


@pytest.mark.slow
def test_unscored_rows_stay_in_order():
    run_fisher(
        "fit", write_file("data.csv", make_blobs().assign(site=["a", "b"] * 45)), "-o", "model.json"
    )
    rows = "x0,x1,x2,x3,site\n1,1,1,1,c\n,,,,\n1,?,1,1,a\n" + "1,1,1,1,b\n" * 8
    run = run_fisher("predict", "model.json", stdin=rows)
    assert [row["predicted"] == "" for row in run.rows] == [True] * 3 + [False] * 8
    assert (
        "2 of 10 rows left unscored: missing values in 'x1' (1); unseen levels in 'site' (1)"
        in run.errors
    )
    assert run_fisher(
        "project", "model.json", "--only", "--components", 1, stdin=rows
    ).text.startswith('LD1\n""\n')
    assert "line 2, column 'site'" in run_failing(
        "predict", "model.json", "--missing", "error", stdin=rows.replace("?", "1")
    )


def test_leaving_most_rows_unscored_is_an_error_unless_accepted():
    rows = "girth,height\n1,\n2,\n9,9\n"
    assert "over a quarter" in run_failing("predict", "model.json", "-o", "out.csv", stdin=rows)
    assert not Path("out.csv").exists()
    assert predict(rows, "--missing", "skip").count("\n") == 4


@pytest.mark.slow
def test_several_inputs_share_an_output_or_get_one_each(timber):
    assert len(run_fisher("predict", "model.json", timber, timber).rows) == 16
    swapped = write_file("swapped.csv", "height,girth,label\n9,9,ash\n")
    assert "cannot share an output" in run_failing(
        "predict", "model.json", timber, swapped, "-o", "out.csv"
    )
    assert len(run_fisher("predict", "model.json", timber, swapped, "--only").rows) == 9
    run_fisher("predict", "model.json", timber, swapped, "--output-dir", "scored")
    assert Path("scored", swapped).read_bytes() == run_fisher("predict", "model.json", swapped).data
    assert "also an input" in run_failing(
        "predict", "model.json", timber, "--output-dir", ".", status=2
    )


def test_class_names_are_quoted():
    names = {"c0": 'a"b,c', "c1": "=1+1", "c2": "two\nlines"}
    run_fisher(
        "fit", write_file("data.csv", make_blobs(separation=9).replace(names)), "-o", "model.json"
    )
    rows = run_fisher("predict", "model.json", "data.csv", "--probabilities").rows
    assert all(
        row["predicted"] == row["label"] and float(row[f"p_{row['label']}"]) > 0.5 for row in rows
    )


@pytest.mark.slow
def test_invalid_models_and_inputs_are_errors(timber):
    content = Path("model.json").read_text()
    for damaged_content, expected_text in [
        (content[:-40], "is damaged"),
        (re.sub(r'"w": .*', "", content), "'w' is missing"),
        (content.replace('"w"', '"v"'), "'v', which this fisher does not know"),
        (content.replace('"version": 3', '"version": 4'), "Upgrade fisher"),
        ("", "is empty"),
        (TIMBER, "not a model"),
    ]:
        assert expected_text in run_failing(
            "predict", write_file("bad.json", damaged_content), timber
        )
    assert "no column 'girth'" in run_failing("predict", "model.json", IRIS)
    assert "No such file" in run_failing("predict", "model.json", "absent.csv")
    assert "only 1 axis" in run_failing(
        "project", "model.json", timber, "--components", 2, status=2
    )
    assert "both come from" in run_failing("predict", "-", status=2)


def test_an_edited_threshold_is_applied(timber):
    model = json.loads(Path("model.json").read_text()) | {"threshold": 99}
    rows = run_fisher("predict", "-", timber, stdin=json.dumps(model)).rows
    assert {row["predicted"] for row in rows} == {"ash"}
