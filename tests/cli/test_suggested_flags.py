"""The flags that an error prints work when they are pasted, and never eliminate a class."""

import numpy as np
import pytest
from helpers import forked, make_blobs, parse_suggested_flags, run_failing, run_fisher, write_file
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

pytestmark = pytest.mark.slow

CLASS_NAMES = [("dry", "wet"), ("1", "99"), ("a b", "it's"), ("-x", "n.d."), ("x=1", "-99")]


def create_cell_writer(value):
    def write_cells(rows, column, row_indices):
        rows.loc[row_indices, column] = rows.label[1] if value is None else value

    return write_cells


def add_level_variant(rows, column, row_indices):
    rows["site"] = ["north", "south", "south"] * 20
    rows.loc[row_indices, "site"] = "North"


def add_ambiguous_thousands(rows, column, row_indices):
    rows[column] = (100 + 13 * np.arange(len(rows)) % 800).astype(str)
    rows.loc[row_indices, column] = "1.250"


def add_word_to_codes(rows, column, row_indices):
    rows[column] = ["1", "2", "3"] * 20
    rows.loc[row_indices, column] = "other"


def add_earlier_predictions(rows, column, row_indices):
    rows["pred"] = rows.label
    rows.loc[row_indices, "pred"] = rows.label[0]


def add_nested_groups(rows, column, row_indices):
    rows["batch"] = 2 * (np.arange(len(rows)) // 10) + np.arange(len(rows)) % 2


def add_missing_labels(rows, column, row_indices):
    rows.loc[row_indices[:3], "label"] = "NA"


def add_duplicate_column_name(rows, column, row_indices):
    rows.insert(0, "y", np.sin(np.arange(len(rows))).round(3), allow_duplicates=True)
    rows.insert(0, "y", np.cos(np.arange(len(rows))).round(3), allow_duplicates=True)


FAULTS = {
    "class among numbers": create_cell_writer(None),
    **{
        text: create_cell_writer(text)
        for text in ("n.d.", "99", "-99", "inf", "<0.5", "5%", "1,5", "a=b")
    },
    **{
        fault.__name__: fault
        for fault in (
            add_level_variant,
            add_ambiguous_thousands,
            add_word_to_codes,
            add_earlier_predictions,
            add_nested_groups,
            add_missing_labels,
            add_duplicate_column_name,
        )
    },
}
# One row, a few, a third of the rows, most of a class, and all of a class.
ROW_INDICES = [[7], [2, 5, 9], range(20), range(1, 40, 2), range(1, 60, 2)]


def fit_with_pasted_flags(faults, classes, command="fit"):
    """Return how many errors preceded success, after checking the classes of the result."""
    rows = make_blobs(60, 4, 2).round(2).assign(label=classes * 30).astype(str)
    for column, (name, row_indices) in zip(("x0", "x1", "x2"), faults, strict=False):
        FAULTS[name](rows, column, list(row_indices))
    arguments = [*command.split(), write_file("rows.csv", rows), "-q"]
    for error_count in range(len(faults) + 2):
        status, output, errors = forked.run(arguments, b"", None)
        if not status:
            assert set(json.decode(output)["classes"]) == set(classes), arguments
            return error_count
        assert status == 1 and "add: " in errors.decode(), (
            arguments,
            errors.decode(),
        )
        arguments += parse_suggested_flags(errors.decode())
    pytest.fail(f"{arguments} still fails: {errors.decode()}")


@pytest.mark.parametrize("name", FAULTS)
def test_flags_for_one_fault_succeed_on_the_first_retry(name):
    for classes, row_indices in zip(CLASS_NAMES, ROW_INDICES, strict=True):
        assert fit_with_pasted_flags([(name, row_indices)], classes) <= 1


@settings(max_examples=100)
@given(
    faults=st.lists(
        st.tuples(st.sampled_from(list(FAULTS)), st.sampled_from(ROW_INDICES)),
        min_size=1,
        max_size=3,
        unique_by=lambda fault: fault[0],
    ),
    classes=st.sampled_from(CLASS_NAMES),
    command=st.sampled_from(["fit", "evaluate --json"]),
)
def test_the_flags_for_several_faults_lead_to_a_model_of_every_class(faults, classes, command):
    assert fit_with_pasted_flags(faults, classes, command) <= len(faults)


def test_flags_preserve_a_class_that_has_no_value_in_a_column():
    faults = [("add_missing_labels", range(20)), ("class among numbers", range(1, 60, 2))]
    assert fit_with_pasted_flags(faults, ("dry", "wet")) == 1


def test_flags_preserve_a_class_that_the_sample_lacks():
    rows = make_blobs(60_000, 3, 2).round(3)
    rows.loc[50_000:50_002, ["x0", "label"]] = -999, "rare"
    flags = parse_suggested_flags(
        run_failing("fit", write_file("rows.csv", rows), "--missing", "skip")
    )
    assert "rare" in run_fisher("fit", "rows.csv", "--missing", "skip", *flags).json["classes"]


def test_a_missing_label_preserves_the_same_level_of_a_feature():
    rows = make_blobs(60, 2, 2).assign(region=["EU", "NA", "NA"] * 20)
    rows.loc[0, "label"] = "NA"
    flags = parse_suggested_flags(run_failing("fit", write_file("rows.csv", rows)))
    assert sum(run_fisher("fit", "rows.csv", *flags).json["counts"]) == 59


@pytest.mark.parametrize("command", [["predict"], ["evaluate", "--model"]])
@pytest.mark.parametrize("value", ["n.d.", "c0", "-999"])
@pytest.mark.parametrize("options", [[], ["--missing", "error"]])
def test_flags_for_new_rows_succeed_on_the_first_retry(command, value, options):
    rows = make_blobs(60, 2, 2).round(2).astype(str)
    run_fisher("fit", write_file("rows.csv", rows), "-o", "model.json")
    rows.loc[:24, "x0"] = value
    arguments = [*command, "model.json", write_file("new.csv", rows), *options]
    flags = parse_suggested_flags(run_failing(*arguments))
    assert ("--column-na" in flags) == (value == "c0")
    assert run_fisher(*arguments, *flags).data
