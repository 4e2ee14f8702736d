"""The input columns that `predict` copies to a CSV file, a Parquet file or a DataFrame."""

import pandas as pd
import pyarrow.parquet as pq
import pyreadstat
import pytest
from helpers import TIMBER, make_blobs, predict_bytes, write_file
from samples.forms import write_workbook

import fisher_cli
from fisher_cli.io import table
from fisher_cli.io.writers import parquet


def test_an_input_without_a_header_gives_an_output_without_one():
    rows = TIMBER.splitlines()[1:]
    path = write_file("a.csv", "\n".join(rows))
    fisher_cli.fit(path, header=False).save("model.json")
    lines = predict_bytes("model.json", path, header=False).decode().splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == rows


def test_duplicate_column_names_are_made_unique_in_parquet(model):
    path = write_file("a.csv", "note,girth,height,note\np,1,2.5,q\n")
    fisher_cli.predict(model, path, "out.parquet")
    (row,) = pq.read_table("out.parquet").to_pylist()
    assert list(row.values())[:4] == ["p", 1, 2.5, "q"]


def test_a_parquet_output_keeps_the_row_order_across_row_groups(monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 500)
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 1)
    frame = make_blobs(1000)
    frame.to_parquet("a.parquet")
    fisher_cli.fit(frame).save("model.json")
    fisher_cli.predict("model.json", "a.parquet", "out.parquet")
    assert pq.read_metadata("out.parquet").num_row_groups > 1
    assert pd.read_parquet("out.parquet")[frame.columns].equals(frame)


def test_kept_workbook_columns_have_the_types_of_their_cells(model):
    rows = [["girth", "height", "ok", "code"], [1, 2.5, True, "007"], [7, 6.5, False, "1.10"]]
    actual = fisher_cli.load(model).predict(write_workbook("a.xlsx", rows), keep="*")
    assert actual[rows[0]].to_numpy().tolist() == rows[1:]
    assert actual["ok"].dtype.kind == "b"


@pytest.mark.slow
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_joined_spss_column_is_written_with_its_value_labels(model, output):
    left = write_file("left.csv", "id,girth,height\nb,1,2.5\na,7,6\n")
    right = pd.DataFrame({"id": ["a", "b"], "soil": [1, 2]})
    pyreadstat.write_sav(right, "right.sav", variable_value_labels={"soil": {1: "clay", 2: "sand"}})
    fisher_cli.predict(model, left, output, join="right.sav", on="id")
    actual = pd.read_csv(output) if output == "out.csv" else pd.read_parquet(output)
    assert actual["soil"].tolist() == ["sand", "clay"]
