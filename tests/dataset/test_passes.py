"""Later passes over an input, whose rows are in memory, spilled to disk or parsed again."""

import errno
import gc
import os
import re
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import dump_model_json, force_block_size, make_blobs, raises_code, write_file

import fisher_cli
from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.dataset import cache, input_source, scan
from fisher_cli.sampling import row_sample
from fisher_cli.schema.plan import BlockTask

PATH = "rows.csv"
BLOCK_BYTES = 2000


def make_rows():
    """Return rows with a text feature, an identifier, a skipped row and a row that is flagged."""
    frame = make_blobs(240, 3, 2, separation=1.5).round(3)
    frame = frame.assign(site=list("abc") * 80, row_id=[f"row-{n}" for n in range(240)])
    frame.loc[50, "label"] = None
    frame.loc[230, ["x0", "x1", "x2"]] = [6, -6, 6]
    return frame


ROWS = make_rows()
INCOMPLETE_ROWS = ROWS.assign(x1=ROWS["x1"].mask(ROWS.index % 9 == 0))


def run_fit(data, **options):
    return dump_model_json(fisher_cli.fit(data, **options))


def run_evaluate(data, **options):
    scores = fisher_cli.evaluate(data, folds=3, predictions="predictions.csv", **options)
    return dict(scores), Path("predictions.csv").read_text()


def run_report(data, **options):
    """Return the text of the report, in which the flagged row must have its location."""
    fisher_cli.report(data, "report.md", folds=3, **options)
    text = Path("report.md").read_text()
    assert re.search(r"232.*row-230|row-230.*232", text)
    return text


JOBS = {
    "fit-search": (run_fit, ROWS, {"pca": [1, 3]}),
    "fit-kernel-search": (run_fit, ROWS, {"kernel": True, "landmarks": 10, "bandwidth": [1, 2]}),
    "fit-kernel": (run_fit, ROWS, {"kernel": True, "landmarks": 10, "bandwidth": 1, "ridge": 1}),
    "fit-imputation": (run_fit, INCOMPLETE_ROWS, {"missing": "fill"}),
    "fit-imputation-search": (run_fit, INCOMPLETE_ROWS, {"missing": "fill", "pca": [1, 3]}),
    "evaluate": (run_evaluate, ROWS, {}),
    "evaluate-blocked": (run_evaluate, ROWS, {"blocked": True}),
    "evaluate-imputation": (run_evaluate, INCOMPLETE_ROWS, {"missing": "fill"}),
    "evaluate-repetitions": (run_evaluate, ROWS, {"repeats": 2, "permutations": 2}),
    "report": (run_report, ROWS, {}),
}


@pytest.fixture(autouse=True)
def small_blocks_and_sample(monkeypatch):
    """Split the rows into several blocks, and sample too few for a kernel to need no pass."""
    monkeypatch.setattr(row_sample, "MAX_SAMPLE_ROWS", 150)
    with force_block_size(BLOCK_BYTES):
        yield


@contextmanager
def limit_cache(max_disk_bytes=input_source.MAX_DISK_BYTES):
    """Spill after the first block or two, and yield the list of the temporary files created."""
    files = []
    create_file = tempfile.TemporaryFile

    def record_file():
        files.append(create_file())
        return files[-1]

    with (
        mock.patch.object(cache, "MAX_MEMORY_BYTES", 1000),
        mock.patch.object(input_source, "MAX_DISK_BYTES", max_disk_bytes),
        mock.patch.object(tempfile, "TemporaryFile", record_file),
    ):
        yield files


def simulate_full_disk():
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return mock.patch.object(tempfile, "TemporaryFile", side_effect=error)


def spy_on_reparsing():
    """Return a patch whose mock is called for each block that is parsed after the first pass."""
    return mock.patch.object(BlockTask, "read_rows", autospec=True, side_effect=BlockTask.read_rows)


@contextmanager
def open_pipe(frame):
    """Make `PATH` a named pipe, to which a thread writes `frame` once."""

    def write_rows():
        with suppress(BrokenPipeError):
            write_file(PATH, frame)

    Path(PATH).unlink(missing_ok=True)
    os.mkfifo(PATH)
    threading.Thread(target=write_rows, daemon=True).start()
    yield PATH
    os.unlink(PATH)


def overwrite_after_first_pass(frame):
    """Return a patch that replaces the rows in `PATH` with `frame` after the first pass."""
    validate_schema = scan._validate_schema

    def overwrite_and_validate(*arguments, **keywords):
        write_file(PATH, frame)
        validate_schema(*arguments, **keywords)

    return mock.patch.object(scan, "_validate_schema", overwrite_and_validate)


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_results_from_a_file_do_not_depend_on_the_cache(job):
    run_job, frame, options = JOBS[job]
    write_file(PATH, frame)
    with spy_on_reparsing() as reparse:
        expected = run_job(PATH, **options)
        with limit_cache() as files:
            assert run_job(PATH, **options) == expected
    assert files
    reparse.assert_not_called()
    with limit_cache(max_disk_bytes=5000), spy_on_reparsing() as reparse:
        assert run_job(PATH, **options) == expected
    if job.startswith(("evaluate", "report", "fit-kernel")):  # others need only sampled rows
        reparse.assert_called()


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_results_from_a_pipe_equal_those_from_a_file(job):
    run_job, frame, options = JOBS[job]
    expected = run_job(write_file(PATH, frame), **options)
    with open_pipe(frame) as path:
        assert run_job(path, **options) == expected
    # A pipe cannot be parsed again, so the disk limit must not apply.
    with limit_cache(max_disk_bytes=5000) as files, open_pipe(frame) as path:
        assert run_job(path, **options) == expected
    assert files


def test_a_large_dataframe_is_converted_again_and_never_spilled():
    expected = fisher_cli.evaluate(ROWS)
    with limit_cache() as files, spy_on_reparsing() as reparse:
        assert fisher_cli.evaluate(ROWS) == expected
    assert not files
    reparse.assert_called()


@pytest.mark.parametrize("value", [7, 7.5, 40_000, -(2**40)])
def test_spilling_integers_changes_no_score(value):
    frame = make_blobs(300).apply(lambda c: (c * 10).round() if c.dtype == float else c)
    frame.loc[200, "x1"] = value
    expected = fisher_cli.evaluate(write_file(PATH, frame), trust=["*"])
    with limit_cache() as files:
        assert fisher_cli.evaluate(PATH, trust=["*"]) == expected
    assert files


def test_with_a_full_disk_a_file_is_parsed_again_and_a_pipe_is_an_error():
    expected = run_evaluate(write_file(PATH, ROWS))
    with limit_cache(), simulate_full_disk():
        assert run_evaluate(PATH) == expected
        with open_pipe(ROWS) as path, raises_code("io-error") as raised:
            run_evaluate(path)
    assert "TMPDIR" in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_temporary_files_are_closed_without_garbage_collection(job):
    run_job, frame, options = JOBS[job]
    gc.disable()
    try:
        with limit_cache() as files:
            run_job(write_file(PATH, frame), **options)
        deadline = time.monotonic() + 5  # worker threads may still be exiting
        while not all(file.closed for file in files):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    finally:
        gc.enable()
    assert files


def test_the_size_of_a_batch_includes_levels_that_no_row_has():
    levels = tuple(f"{index:0100}" for index in range(1000))
    batch = Batch(np.empty((0, 2)), (Categorical(np.empty(0, np.intp), levels),))
    assert input_source.estimate_batch_bytes(batch) >= 100 * 1000


CHANGED_ROWS = {
    "appended": ROWS.iloc[[*range(240), *range(100)]],
    "truncated": ROWS[:100],
    "emptied": ROWS[:0],
    "new-class": ROWS.replace({"label": {"c0": "other"}}),
}


@pytest.mark.parametrize("change", CHANGED_ROWS)
@pytest.mark.parametrize("job", ["fit-kernel-search", "evaluate", "evaluate-blocked", "report"])
def test_a_file_that_changes_before_it_is_parsed_again_is_an_error(job, change):
    run_job, frame, options = JOBS[job]
    write_file(PATH, frame)
    with (
        limit_cache(max_disk_bytes=0),
        overwrite_after_first_pass(CHANGED_ROWS[change]),
        raises_code("input-changed"),
    ):
        run_job(PATH, **options)
    assert os.listdir() == [PATH]


def test_a_change_in_the_skipped_rows_is_detected_at_an_equal_file_size():
    content = ROWS.to_csv(index=False)
    write_file(PATH, content)
    with (
        limit_cache(max_disk_bytes=0),
        overwrite_after_first_pass(content.replace(",c0,", ",  ,", 1)),
        raises_code("input-changed"),
    ):
        run_evaluate(PATH)


def test_cached_rows_are_unaffected_by_a_change_to_the_file():
    expected = run_evaluate(write_file(PATH, ROWS))
    with overwrite_after_first_pass(CHANGED_ROWS["truncated"]):
        assert run_evaluate(PATH) == expected


@pytest.mark.parametrize("change", ["appended", "truncated"])
def test_a_report_does_not_locate_flagged_rows_in_a_changed_file(change):
    write_file(PATH, ROWS)
    with overwrite_after_first_pass(CHANGED_ROWS[change]), raises_code("input-changed"):
        run_report(PATH)
