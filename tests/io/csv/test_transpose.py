"""The `transpose` option, for tables whose samples are columns."""

import pandas as pd
import pytest
from helpers import TIMBER, dump_model_json, fit_to_json, raises_matching, write_file
from samples.forms import CELLS, to_csv_text, transpose_rows, write_workbook

import fisher_cli
from fisher_cli import DataError

GENES = """\
gene,s1,s2,s3,s4,s5,s6
kind,a,a,a,b,b,b
g1,1.5,2,2.5,7,8,6.5
g2,3,1,2,2.5,4,1
g3,9,7,8.5,3,5,2
"""
SAMPLES = to_csv_text(transpose_rows(line.split(",") for line in GENES.splitlines()))


@pytest.mark.parametrize(
    "content",
    [
        GENES,
        GENES.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        GENES.replace("\n", ",\n,,,,,,,\n"),
        "# made on Monday\n" + GENES.replace("gene,", "#gene id,"),
        GENES.replace("gene,", "").replace(",", "\t"),
        GENES.replace("s3", '"s\n3"').rstrip(),
    ],
)
@pytest.mark.parametrize("band_bytes", [1, 40, 2**20])
def test_transposed_text_gives_the_same_model(content, band_bytes, monkeypatch):
    monkeypatch.setattr("fisher_cli.io.csv.transpose._BAND_BYTES", band_bytes)
    options = {"label": "kind", "columns": "g1:g3"}
    assert (
        fit_to_json(content, transpose=True, **options)["w"] == fit_to_json(SAMPLES, **options)["w"]
    )


def test_a_trailing_delimiter_adds_no_sample():
    model = fisher_cli.fit(write_file("genes.csv", GENES), transpose=True, label="kind")
    padded = write_file("padded.csv", GENES.replace("\n", ",\n"))
    assert model.predict(padded, transpose=True).equals(model.predict("genes.csv", transpose=True))


def test_skip_after_header_skips_a_description_column():
    rows = [line.split(",") for line in GENES.splitlines()]
    content = to_csv_text([row[0], f"about {row[0]}", *row[1:]] for row in rows)
    with raises_matching("text-below-header", r"column 1 .*skip_after_header=1\.$"):
        fit_to_json(content, transpose=True, label="kind")
    options = {"label": "kind", "exclude": "gene"}
    assert fit_to_json(content, transpose=True, skip_after_header=1, **options) == fit_to_json(
        SAMPLES, **options
    )


@pytest.mark.parametrize("band_bytes", [1, 40, 2**20])
def test_error_locations_refer_to_the_original_file(band_bytes, monkeypatch):
    monkeypatch.setattr("fisher_cli.io.csv.transpose._BAND_BYTES", band_bytes)
    with raises_matching("invalid-number", r"data\.csv: column 6, row 'g1': 'oops'"):
        fit_to_json(
            GENES.replace("s2", '"s\n2"').replace(",8,", ",oops,"), transpose=True, label="kind"
        )
    with raises_matching("wrong-field-count", "line 4 has 6 fields, not 7"):
        fit_to_json(GENES.replace(",4,", ","), transpose=True)
    rows = [list(row) for row in transpose_rows(CELLS)]
    rows[1][3] = "oops"
    with raises_matching("invalid-number", r"a\.xlsx: column 5, row 'x0': 'oops'"):
        fisher_cli.fit(write_workbook("a.xlsx", rows, origin=(2, 1)), transpose=True)


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (GENES, None),
        (GENES, "kind"),
        (GENES.replace("kind", "class"), None),
        (GENES.replace("kind,a,a,a,b,b,b", "class,1,1,1,2,2,2"), None),
        (GENES.replace("kind,a,a,a,b,b,b", "kind,1,1,1,2,2,2"), "kind"),
        (GENES.replace("kind,a,a,a,b,b,b\n", "") + "kind,a,a,a,b,b,b\n", None),
    ],
)
def test_fit_suggests_transpose_for_samples_in_columns(content, label):
    with pytest.raises(DataError, match="transpose=True") as raised:
        fit_to_json(content, label=label)
    assert raised.value.code in ("samples-in-columns", "text-below-header")


def test_predict_suggests_transpose_for_samples_in_columns():
    spectra = write_file("a.csv", GENES.replace("\ng", "\n80").replace("gene", "nm"))
    model = fisher_cli.fit(spectra, "kind", transpose=True, exclude="nm")
    with raises_matching("samples-in-columns", r"'kind'.*transpose=True\.$"):
        model.predict(spectra)


@pytest.mark.parametrize("index", [None, 0])
def test_a_dataframe_can_be_transposed(index):
    frame = pd.read_csv(write_file("a.csv", GENES), index_col=index)
    options = {"exclude": "gene"}
    model = fisher_cli.fit(frame, "kind", transpose=True, **options)
    assert dump_model_json(model) == fit_to_json(SAMPLES, label="kind", **options)
    for data in (frame, "a.csv"):
        actual = model.predict(data, transpose=True)["predicted"]
        assert actual.to_dict() == {f"s{n}": kind for n, kind in enumerate("aaabbb", 1)}


@pytest.mark.parametrize(
    "index",
    [pd.Index(["g1", "g2"]), pd.Index([9, 4], name="g"), pd.RangeIndex(400, 404, 2, name="nm")],
)
def test_the_index_of_a_parquet_file_gives_the_feature_names(index):
    frame = pd.DataFrame([[1.5, 2, 7, 8.5], [3, 1, 2.5, 4]], index, list("abcd"))
    frame.to_parquet("a.parquet")
    model = fisher_cli.fit(frame.T.assign(label=list("xxyy")))
    for data in ("a.parquet", frame):
        assert model.predict(data, transpose=True).equals(model.predict(frame.T))


def test_a_single_sample_keeps_its_name():
    model = fisher_cli.fit(write_file("a.csv", TIMBER))
    for title in ("", "Trees,\n"):
        path = write_file("one.csv", f"{title},s1\ngirth,1.5\nheight,2\n")
        assert list(model.predict(path, transpose=True).index) == ["s1"]


def test_a_duplicate_name_is_reported_with_its_lines():
    with raises_matching("ambiguous-column", "'g1' is both line 3 and line 5"):
        fit_to_json(GENES.replace("g2", "\ng1"), transpose=True, label="kind")
