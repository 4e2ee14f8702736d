"""Several inputs, compressed files, and inputs that contain earlier scores."""

import bz2
import gzip
import lzma
from compression import zstd
from pathlib import Path

import pandas as pd
import pytest
from helpers import TIMBER, TIMBER_W, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose
from samples.csv_files import HEADER, ROWS, join_lines

import fisher_cli


@pytest.mark.slow
def test_scores_of_an_earlier_model_are_rejected_as_features(timber):
    run_fisher("fit", timber, "-o", "model.json")
    projected = run_fisher("project", "model.json", timber).data
    for rows in (projected, run_fisher("predict", "model.json", timber, "--prefix", "old_").data):
        assert "from an earlier model" in run_failing("fit", stdin=rows)
    assert "from an earlier model" in run_failing("evaluate", stdin=projected)
    assert run_fisher("fit", "-c", "LD*", stdin=projected).json["features"] == ["LD1"]
    model = run_fisher("fit", "-C", "LD1,projection", stdin=projected).json
    assert model["features"] == ["girth", "height"]


def test_several_files_are_one_table():
    reordered = pd.read_csv(write_file("all.csv", TIMBER)).iloc[3:, ::-1].rename(columns=str.upper)
    paths = [
        write_file("0.csv", HEADER),
        write_file("1.csv", join_lines(HEADER, ROWS[:3])),
        write_file("2.csv", reordered.to_csv(sep=";", index=False)),
    ]
    assert_allclose(fisher_cli.fit(paths).w, TIMBER_W)
    other = write_file("3.csv", TIMBER.replace("girth", "age"))
    assert "has 'age' and lacks 'girth'" in run_failing("fit", paths[1], other)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_compressed_output_is_readable_as_input(suffix, module):
    name = f"rows.csv.{suffix}"
    run_fisher("gen-data", "-o", name)
    uncompressed = run_fisher("gen-data").data
    compressed = Path(name).read_bytes()
    assert module.decompress(compressed) == uncompressed
    assert run_fisher("fit", name).data == run_fisher("fit", stdin=uncompressed).data
    assert "truncated" in run_failing("fit", write_file(f"partial.csv.{suffix}", compressed[:-9]))


def test_an_invalid_value_among_many_small_files_is_located():
    paths = [
        write_file(f"{n}.csv", TIMBER.replace("7,6", "7,x") if n == 17 else TIMBER)
        for n in range(30)
    ]
    assert "17.csv: line 7, column 'height'" in run_failing("fit", *paths)
