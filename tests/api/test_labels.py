"""Labels and columns in pandas' types."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import get_warning_codes, make_blobs, predict_probabilities, run_fisher, write_file

import fisher_cli

ROWS = make_blobs(classes=2, separation=9)
IS_SECOND_CLASS = ROWS.label == "c1"
LABELS = {
    "int": IS_SECOND_CLASS * 10,
    "int8": (IS_SECOND_CLASS * 3 - 1).astype("int8"),
    "Int64": (IS_SECOND_CLASS * 1).astype("Int64"),
    "huge": IS_SECOND_CLASS + 2**60,
    "bool": IS_SECOND_CLASS,
    "boolean": IS_SECOND_CLASS.astype("boolean"),
    "float": IS_SECOND_CLASS + 1.0,
    "float32": (IS_SECOND_CLASS + 0.1).astype("float32"),
    "Float32": (IS_SECOND_CLASS + 0.1).astype("Float32"),
    "digits": IS_SECOND_CLASS.map({True: "01", False: "2"}),
    "objects": (IS_SECOND_CLASS * 1).astype(object),
    "category": (IS_SECOND_CLASS * 1).astype("category"),
    "ordered": pd.Series(pd.Categorical(ROWS.label, ["c1", "c0"], ordered=True)),
    "padded": " " + ROWS.label,
    "bins": pd.cut(IS_SECOND_CLASS * 1, 2),
    "integer bins": pd.cut(IS_SECOND_CLASS * 1, [-1, 0, 1, 2]),
    "month": pd.to_datetime(IS_SECOND_CLASS * 40, unit="D").dt.to_period("M"),
    "date": pd.to_datetime(IS_SECOND_CLASS * 1, unit="D"),
    "duration": pd.to_timedelta(IS_SECOND_CLASS * 1, unit="h"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_keep_their_type_through_a_file(kind):
    frame = ROWS.assign(label=LABELS[kind])
    fisher_cli.fit(frame, "label", positive=frame.label[0]).save("model.json")
    model = fisher_cli.load("model.json")
    assert all(type(name) is str for name in json.loads(Path("model.json").read_text())["classes"])
    assert set(model.classes) == set(frame.label)
    unlabelled = model.predict(frame.drop(columns="label")).predicted
    pd.testing.assert_series_equal(unlabelled, frame.label.infer_objects(), check_names=False)
    predicted = model.predict(frame).predicted
    assert (predicted == frame.label).all()
    assert predicted.dtype == frame.label.infer_objects().dtype
    scores = fisher_cli.evaluate(frame, model=model, predictions=True)
    assert scores["accuracy"] == 1 and (scores.predictions.predicted == frame.label).all()
    assert scores.tables()["confusion"].loc[frame.label[0], frame.label[0]] == 45


@pytest.mark.parametrize(
    "kind", ["int", "bool", "float", "float32", "category", "objects", "padded", "bins"]
)
def test_a_model_from_csv_takes_the_type_of_the_frames_labels(kind):
    frame = ROWS.assign(label=LABELS[kind])
    model = fisher_cli.fit(write_file("rows.csv", frame), "label")
    assert (model.predict(frame).predicted == frame.label).all()
    assert model.predict(frame.drop(columns="label")).predicted.dtype == "str"


@pytest.mark.parametrize("names", [{"c0": "01", "c1": "10"}, {"c0": "1.50", "c1": "3.00"}])
def test_numerals_in_a_file_match_the_numbers_that_pandas_reads(names):
    model = fisher_cli.fit(write_file("rows.csv", ROWS.replace(names)), "label", trust="label")
    assert fisher_cli.evaluate(pd.read_csv("rows.csv"), model=model)["accuracy"] == 1


def test_pyarrow_dictionary_column_is_categorical():
    ROWS.assign(
        tags=[[n] for n in range(90)], zip=pd.Categorical(["1", "2", "30"] * 30)
    ).to_parquet("r.pq")
    frame = pd.read_parquet("r.pq", dtype_backend="pyarrow")
    assert fisher_cli.fit(frame, "label").features[4:] == ["zip=2", "zip=30"]


@pytest.mark.parametrize(("kind", "dtype"), [("int", "Int64"), ("bool", "boolean")])
def test_an_unscored_row_does_not_change_the_others_labels(kind, dtype):
    frame = ROWS.assign(label=LABELS[kind])
    predicted = fisher_cli.fit(frame, "label").predict(frame.assign(x0=frame.x0[1:])).predicted
    assert predicted.dtype == dtype and predicted.isna().tolist() == [True] + [False] * 89
    assert predicted[1:].tolist() == frame.label[1:].tolist()


@pytest.mark.parametrize("codes", [["01234", "90210", "10001"], [1, 20, 3], [0.1, 0.2, 1.0]])
def test_categorical_column_of_numbers_stays_categorical_in_csv(codes):
    frame = ROWS.assign(code=pd.Categorical(np.array(codes * 30, "f4" if 0.1 in codes else None)))
    model = fisher_cli.fit(frame)
    assert [name.partition("=")[0] for name in model.features[4:]] == ["code", "code"]
    assert fisher_cli.evaluate(frame, model=model)["accuracy"] == 1
    np.testing.assert_allclose(
        predict_probabilities(model, write_file("rows.csv", frame.assign(code=codes * 30))),
        predict_probabilities(model, frame),
    )


def test_booleans_match_uppercase_text_and_integers():
    frame = make_blobs(classes=2).assign(member=[True, False, False] * 30, label=IS_SECOND_CLASS)
    text = frame.to_csv(index=False).replace("True", "TRUE").replace("False", "FALSE")
    from_csv, from_frame = (fisher_cli.fit(d, "label") for d in (write_file("r.csv", text), frame))
    expected = predict_probabilities(from_frame, frame)
    np.testing.assert_allclose(predict_probabilities(from_csv, frame), expected)
    np.testing.assert_allclose(predict_probabilities(from_frame, "r.csv"), expected)
    assert fisher_cli.evaluate(frame, model=from_csv)["classes"] == ["FALSE", "TRUE"]
    from_numbers = fisher_cli.fit(frame.astype({"member": int}), "label")
    np.testing.assert_allclose(predict_probabilities(from_numbers, frame), expected)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
@pytest.mark.parametrize("sentinel", [999.9, np.float32(999.9), "999.9"])
def test_sentinel_matches_in_float32(dtype, sentinel):
    frame = ROWS.assign(x0=ROWS.x0.where(ROWS.index > 2, 999.9).astype(dtype))
    assert fisher_cli.fit(frame, na=sentinel).tables()["counts"].rows.sum() == 87


@pytest.mark.parametrize("suffix", [None, "parquet"])
def test_duration_is_converted_to_seconds(suffix):
    seconds = ROWS.assign(x0=(ROWS.x0 * 100).round(3))
    durations = seconds.assign(x0=pd.to_timedelta((seconds.x0 * 1000).round(), unit="ms"))
    if suffix:
        durations.to_parquet(durations := "rows.parquet")
    np.testing.assert_allclose(fisher_cli.fit(durations).w, fisher_cli.fit(seconds).w)


def test_column_of_lists_is_excluded(caplog):
    frame = ROWS.assign(tags=[[n, "a"] for n in range(90)])
    model = fisher_cli.fit(frame, "label")
    assert "excluded-columns" in get_warning_codes(caplog)
    assert "Excluded: 'tags'" in caplog.text
    assert model.predict(frame, keep="tags").tags.equals(frame.tags)
    assert fisher_cli.evaluate(frame, "label", exclude="tags")["accuracy"] == 1


def test_class_names_need_no_quoting():
    frame = ROWS.replace({"c0": "a,b=1", "c1": "c:d"})
    model = fisher_cli.fit(frame, priors={"a,b=1": 0.2, "c:d": 0.8}, cost={("a,b=1", "c:d"): 2})
    model.save("model.json")
    saved = json.loads(Path("model.json").read_text())
    assert saved["priors"] == [0.2, 0.8] and saved["costs"] == [[0, 2], [1, 0]]
    assert run_fisher("predict", "model.json", write_file("r.csv", frame)).frame.predicted.equals(
        frame.label
    )
