"""Python calls give the same results as the commands."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import IRIS, run_fisher

import fisher_cli

pytestmark = pytest.mark.slow


def test_dataframe_path_and_command_give_the_same_model():
    for data in (pd.read_csv(IRIS), Path(IRIS), [IRIS]):
        fisher_cli.fit(data, label="species").save(Path("model.json"))
        assert Path("model.json").read_bytes() == run_fisher("fit", IRIS).data
    assert fisher_cli.evaluate(pd.read_csv(IRIS)) == run_fisher("evaluate", IRIS, "--json").json


def test_functions_and_commands_write_the_same_bytes():
    fisher_cli.moments(IRIS, "moments.json", quadratic=True)
    assert Path("moments.json").read_bytes() == run_fisher("moments", IRIS, "--quadratic").data
    fisher_cli.fit("moments.json").save("model.json")
    for name in ("predict", "project"):
        getattr(fisher_cli, name)("model.json", IRIS, "rows.csv", keep="species", digits=3)
        getattr(fisher_cli, name)("model.json", IRIS, output_dir=name, keep="species", digits=3)
        expected = run_fisher(name, "model.json", IRIS, "--keep", "species", "--digits", 3).data
        assert Path("rows.csv").read_bytes() == Path(name, "iris.csv").read_bytes() == expected
    assert fisher_cli.explain("model.json") == run_fisher("explain", "model.json").text
    generated = run_fisher("gen-data", "gaussian", "--seed", 2).frame
    pd.testing.assert_frame_equal(fisher_cli.gen_data("gaussian", seed=2), generated)
