"""Reading a Parquet file: types, row groups, corruption and dependencies."""

import os
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import (
    dump_model_json,
    make_blobs,
    predict_probabilities,
    raises_matching,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli import DataError
from fisher_cli.io.formats import parquet
from fisher_cli.options import ReadOptions


def test_parquet_needs_a_cache_without_range_requests(host):
    make_blobs(5000).to_parquet("rows.parquet")
    with pytest.raises(DataError, match="simplecache::"):
        fisher_cli.fit(url := f"http://{host}/whole/rows.parquet")
    assert dump_model_json(fisher_cli.fit(f"simplecache::{url}")) == dump_model_json(
        fisher_cli.fit("rows.parquet")
    )


def test_parquet_types_are_read_as_their_text_would_be():
    rows = make_blobs(60, 4).round(2)  # noqa: F841 (DuckDB reads it)
    query = duckdb.sql(
        "select x0::decimal(9, 2) a, (x1 * 9)::tinyint b, case when x2 < 2 then x2::text end c, "
        "case when x3 < 2 then (x3 * 9)::int end d, null::int e, if(x3 > 0, 'True', 'False') f, "
        "label::enum('c0', 'c1', 'c2') as label from rows"
    )
    query.write_csv("rows.csv")
    query.select("* replace (f::bool as f)").write_parquet("rows.parquet")
    assert dump_model_json(fisher_cli.fit("rows.parquet")) == dump_model_json(
        fisher_cli.fit("rows.csv")
    )


def test_a_pandas_index_categoricals_and_float32_sentinels_are_handled():
    rows = make_blobs(60, 2).astype({"x0": "float32"}).assign(site=pd.Categorical([1, 2, 5] * 20))
    rows.loc[7, "x0"] = 999.9
    (rows := rows.sample(frac=1, random_state=0)).to_parquet("rows.parquet")
    for data in ("rows.parquet", rows):
        model = fisher_cli.fit(data, na="999.9")
        assert model.features == ["x0", "x1", "site=2", "site=5"]
        assert_allclose(model.means, fisher_cli.fit(rows.drop(7)).means)


@pytest.mark.slow
@pytest.mark.parametrize("row_group_size", [7, 130, 1000])
def test_the_model_is_independent_of_row_group_size_and_thread_count(row_group_size, small_blocks):
    rows = make_blobs(1000).assign(site=["a"] * 200 + ["b", None, "c", "c"] * 200)
    rows = rows.astype({"label": "category"})
    rows.to_parquet("rows.parquet", row_group_size=row_group_size)
    serial, parallel = (fisher_cli.fit("rows.parquet", jobs=jobs) for jobs in (1, 4))
    assert dump_model_json(serial) == dump_model_json(parallel)
    assert_allclose(
        predict_probabilities(serial, "rows.parquet"),
        predict_probabilities(fisher_cli.fit(rows), rows),
    )
    assert dump_model_json(serial)["features"] == ["x0", "x1", "x2", "x3", "site=b", "site=c"]


def test_blocks_decode_only_the_requested_columns_in_any_order(small_blocks):
    (rows := make_blobs(1000)).to_parquet("rows.parquet")
    blocks = list(parquet.open_table("rows.parquet", ReadOptions()).iter_blocks())
    actual = [block.parse_cells({1}, ()).get_numbers(np.array([1])) for block in reversed(blocks)]
    assert np.vstack(actual[::-1]).ravel().tolist() == rows["x1"].tolist()
    assert [list(block.decoded_arrays) for block in blocks] == [[1]] * 10


def test_corruption_in_a_later_block_is_reported(small_blocks):
    rows = pa.table(make_blobs(1000))
    pq.write_table(rows, "rows.parquet", row_group_size=400, write_page_checksum=True)
    offset = pq.read_metadata("rows.parquet").row_group(1).column(0).data_page_offset - 100
    data = Path("rows.parquet").read_bytes()
    write_file("rows.parquet", data[:offset] + bytes(8) + data[offset + 8 :])
    with raises_matching("corrupt-file", r"rows\.parquet as \.parquet"):
        fisher_cli.fit("rows.parquet", jobs=4)


def test_missing_pyarrow_is_reported_with_the_install_command(monkeypatch):
    make_blobs().to_parquet("rows.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, parquet.__name__)
    with raises_matching("missing-dependency", "pip install pyarrow"):
        fisher_cli.fit("rows.parquet")


@pytest.mark.slow
def test_a_fit_from_parquet_does_not_load_pandas():
    make_blobs().assign(id=range(90), x0=[None, *range(89)]).to_parquet("rows.parquet")
    errors = run_fisher(
        "fit", "rows.parquet", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).errors
    assert " pyarrow\n" in errors
    assert " pandas\n" not in errors
