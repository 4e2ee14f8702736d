"""Validation issues in the commands, and the flags that their messages suggest."""

import pandas as pd
import pytest
from helpers import parse_suggested_flags, run_failing, run_fisher, write_file
from samples.tables import ROWS, make_late_column, with_cells

import fisher_cli
from fisher_cli import DataError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", ["fit", "evaluate", "moments"])
def test_one_run_reports_every_issue_and_its_suggested_flags_work(command):
    frame = with_cells(ROWS, x0="n.d.", x1=-999, label=".").rename(columns={"x0": "it's x"})
    frame["dose"] = ["low", "high"] * 59 + ["Low", "high"]
    errors = run_fisher(command, write_file("data.csv", frame), status=1).errors
    assert all(f"column '{name}'" in errors for name in ("it's x", "x1", "label", "dose"))
    assert (
        "1 of 120 rows skipped"
        in run_fisher(command, "data.csv", *parse_suggested_flags(errors)).errors
    )


def test_rows_in_other_units_are_not_scored():
    euros = ROWS.assign(x0=ROWS["x0"] + 50)
    cents = euros.assign(x0=euros["x0"] * 100)
    model = fisher_cli.fit(euros, trust="x0")
    for score in (model.predict, model.project):
        with pytest.raises(DataError, match=r"(?s)120 of 120 rows.*trust='x0'$"):
            score(cents)
        assert len(score(cents, trust="x0")) == 120
        assert len(score(cents[:19])) == 19
        assert len(score(pd.concat([cents[:60], euros]))) == 180
    assert "units" in fisher_cli.evaluate(cents, model=model)["notes"][0]
    model.save("model.json")
    assert "line 2, column 'x0'" in run_failing(
        "predict", "model.json", write_file("new.csv", cents)
    )


@pytest.mark.parametrize("command", ["fit", "evaluate"])
def test_a_short_pipe_is_read_again(command):
    content = make_late_column().to_csv(index=False)
    assert (
        run_fisher(command, stdin=content).data
        == run_fisher(command, write_file("data.csv", content)).data
    )
