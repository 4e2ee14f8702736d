"""`--cluster`, with a real Dask scheduler and worker processes on loopback."""

import gzip
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import override

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    ROOT,
    make_blobs,
    make_markers,
    make_rings,
    make_spectra,
    raises_code,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from samples.forms import FORMS

import fisher_cli
from fisher_cli import DataError
from fisher_cli.execution.cluster import DaskExecutor, connect_to_cluster
from fisher_cli.execution.executor import ProgressCallbacks

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
DASK = str(Path(sys.executable).with_name("dask"))
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def start_cluster(directory, worker_count):
    """Yield the address of a new scheduler with `worker_count` workers, and a client of it."""
    scheduler_file = directory / "scheduler.json"
    popen_options = {"stderr": subprocess.DEVNULL, "cwd": directory}
    processes = [
        subprocess.Popen(
            [DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", scheduler_file],
            **popen_options,
        )
    ]
    try:
        deadline = time.monotonic() + 60
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(scheduler_file.read_text())["address"]
        worker = [DASK, "worker", address, *LOOPBACK, "--nthreads", "1", "--no-nanny"]
        processes += [subprocess.Popen(worker, **popen_options) for _ in range(worker_count)]
        with distributed.Client(address, set_as_default=False) as client:
            if worker_count:
                client.wait_for_workers(worker_count, timeout=60)
            yield address, client
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster"), 2) as (scheduler_address, _):
        yield scheduler_address


def assert_same_model(actual, expected):
    for key in ("classes", "counts", "features"):
        assert actual[key] == expected[key]
    for key in ("means", "within_scatter", "axes"):
        assert_allclose(actual[key], expected[key], rtol=1e-9, atol=1e-9)


def test_the_model_equals_the_local_one(address):
    frame = make_blobs(60_000).assign(site=list("abc") * 20_000).sort_values(["label", "site"])
    paths = [
        write_file(
            "large.csv", "\ufeffTitle\r\n" + frame.to_csv(index=False, lineterminator="\r\n")
        ),
        write_file("small.csv.gz", gzip.compress(frame.head(50).to_csv(index=False).encode())),
        write_file("wide-chars.csv", frame.tail(50).to_csv(index=False).encode("utf-16")),
    ]
    local = run_fisher("fit", *paths).json
    assert_same_model(run_fisher("fit", *paths, "--cluster", address).json, local)
    run_fisher(
        "moments", Path(paths[0]).absolute().as_uri(), "--cluster", address, "-o", "part.json"
    )
    assert_same_model(run_fisher("fit", "part.json", *paths[1:], "--cluster", address).json, local)


def test_partitions_are_merged_at_a_boundary_inside_a_quoted_field(address):
    # Megabytes of what looks like rows, all inside one field.
    notes = ["9,9,9,9,c0,x\n" * 250_000 if n % 70 == 30 else "a\nb" for n in range(200)]
    path = write_file("quoted.csv", make_blobs(200).assign(id=notes))
    local = run_fisher("fit", path, "--quotes").json
    assert_same_model(run_fisher("fit", path, "--quotes", "--cluster", address).json, local)


def test_an_invalid_row_is_reported_with_its_file_and_line(address):
    rows = run_fisher("gen-data", "--rows", 300_000).data
    message = run_failing(
        "fit",
        write_file("good.csv", rows),
        write_file("bad.csv", rows + b"1,x,1\n"),
        "--cluster",
        address,
    )
    assert "bad.csv: line 300002, column 'y'" in message


@pytest.mark.parametrize("command", ["predict", "project"])
def test_each_input_gets_one_complete_output(address, command):
    run_fisher("gen-data", "--rows", 200_000, "-o", "large.csv")
    run_fisher("gen-data", "--rows", 10, "-o", "small.csv.gz")
    run_fisher("fit", "large.csv", "-o", "model.json")
    flags = ["--cluster", address, "--output-dir", "out"]
    run_fisher(command, "model.json", "large.csv", "small.csv.gz", *flags)
    for name in ("large.csv", "small.csv.gz"):
        actual = pd.read_csv(f"out/{name}", dtype={"predicted": str})
        pd.testing.assert_frame_equal(
            actual, run_fisher(command, "model.json", name).frame, rtol=1e-12
        )
    run_failing(
        command,
        "model.json",
        write_file("bad.csv", Path("large.csv").read_bytes() + b"1\n"),
        *flags,
    )
    assert sorted(os.listdir("out")) == ["large.csv", "small.csv.gz"]


def test_absent_columns_and_distances_equal_the_local_ones(address):
    frame = make_blobs(60_000)
    run_fisher("fit", write_file("training.csv", frame[:500]), "-o", "model.json")
    frame.loc[59_000, "x1"] = None
    path = os.path.abspath(write_file("rows.csv", frame.drop(columns="x0")))
    command = ["predict", "model.json", path, "--absent", "x0", "--distances"]
    run = run_fisher(*command, "--cluster", address, "--output-dir", "out")
    expected = run_fisher(*command)
    pd.testing.assert_frame_equal(pd.read_csv("out/rows.csv"), expected.frame, rtol=1e-12)
    assert "line 59002 has 2 of the 4 columns" in run.errors
    assert run.errors == expected.errors


def test_a_killed_worker_loses_no_rows(tmp_path):
    class KillOnFirstPartition(distributed.WorkerPlugin):
        """Two tasks open the file, so a worker's third is a partition. Kill one worker then."""

        started_count = 0

        @override
        def transition(self, key, start, finish, **_):
            self.started_count += finish == "executing"
            if self.started_count == 3 and not os.path.exists("killed"):
                with open("killed", "x"):
                    os.kill(os.getpid(), signal.SIGKILL)

    run_fisher("gen-data", "gaussian", "--rows", 300_000, "-o", "rows.csv")
    with start_cluster(tmp_path, 2) as (address, client):
        client.register_plugin(KillOnFirstPartition())
        model = run_fisher("fit", "rows.csv", "--cluster", address).json
        assert os.path.exists("killed")
        assert len(client.nthreads()) == 1
    assert_same_model(model, run_fisher("fit", "rows.csv").json)


def test_a_path_that_workers_cannot_see_is_an_error(address):
    assert "workers cannot see" in run_failing("fit", "absent.csv", "--cluster", address)


def test_a_scheduler_without_workers_is_an_error(tmp_path):
    with start_cluster(tmp_path, 0) as (address, _):
        assert "has no workers" in run_failing("fit", IRIS, "--cluster", address)


def test_an_unreachable_scheduler_is_an_error():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        assert "Cannot reach" in run_failing(
            "fit", IRIS, "--cluster", f"127.0.0.1:{unused_socket.getsockname()[1]}"
        )


def test_without_the_extra_the_error_gives_the_install_command():
    write_file("distributed.py", "raise ImportError")
    assert "pip install" in run_failing("fit", IRIS, "--cluster", "127.0.0.1:1", env=os.environ)


def test_the_schema_is_resolved_and_validated_on_all_partitions(address):
    frame = make_blobs(120_000, 2, 2).round(3).assign(visits=[str(n % 3) for n in range(120_000)])
    frame.loc[119_000:, "visits"] = "3+"
    frame["serial"] = np.random.default_rng(0).permutation(120_000)
    frame.loc[100_000, "x1"] = -999
    path = write_file("data.csv", frame)
    flags = ["--cluster", address]
    assert "line 100002, column 'x1': '-999'" in run_failing("fit", path, *flags)
    actual = run_fisher("fit", path, "--na", -999, *flags).json
    assert actual["columns"] == ["x0", "x1", "visits"]
    assert_same_model(actual, run_fisher("fit", path, "--na", -999).json)


def test_a_small_sample_is_fetched_for_held_out_calibration(address):
    path = write_file("wide.csv", make_blobs(40, 150, separation=0.2))
    actual = run_fisher("fit", path, "--cluster", address).json["calibration"]["scale"]
    assert actual < 1
    assert_allclose(actual, run_fisher("fit", path).json["calibration"]["scale"], rtol=1e-6)


def test_a_task_that_times_out_is_an_error(address):
    def raise_timeout():
        raise TimeoutError

    with (
        connect_to_cluster(address, ProgressCallbacks()) as cluster,
        raises_code("cluster-failed", DataError) as raised,
    ):
        cluster.wait_for_result(cluster.submit_task(raise_timeout))
    assert "Timeout" in str(raised.value)


@pytest.mark.parametrize("form", ["second sheet", "spaces", "units", "transposed and joined"])
def test_other_table_layouts_give_the_local_results(address, form):
    arguments = FORMS[form]()
    model = write_file("model.json", run_fisher("fit", *arguments).data)
    assert run_fisher("fit", *arguments, "--cluster", address).json == json.loads(
        Path(model).read_text()
    )
    run_fisher("predict", model, *arguments, "--cluster", address, "--output-dir", "out")
    (output,) = Path("out").iterdir()
    assert output.read_bytes() == run_fisher("predict", model, *arguments).data


def test_a_joined_input_is_split_among_the_workers(address):
    frame = make_blobs(60_000).assign(tube=[f"t{n % 900}" for n in range(60_000)])
    labels = frame.drop_duplicates("tube")[["tube", "label"]]
    arguments = [
        write_file("rows.csv", frame.drop(columns="label")),
        "--join",
        write_file("labels.csv", labels),
    ]
    actual = run_fisher("fit", *arguments, "--cluster", address).json
    assert_same_model(actual, run_fisher("fit", *arguments).json)
    write_file("rows.csv", Path("rows.csv").read_text() + "1,2,3,4,unmatched\n")
    assert "line 60002, key 'tube': 'unmatched'" in run_failing(
        "fit", *arguments, "--cluster", address
    )


def test_parquet_is_split_by_row_groups(address):
    make_blobs(100_000).to_parquet("rows.parquet", row_group_size=9_000)
    local = run_fisher("fit", "rows.parquet", "-o", "model.json")
    remote = run_fisher("fit", "rows.parquet", "--cluster", address)
    assert remote.errors.splitlines()[0] == local.errors.splitlines()[0]
    assert_allclose(remote.json["means"], json.loads(Path("model.json").read_text())["means"])
    run_fisher("predict", "model.json", "rows.parquet", "-o", "local.parquet")
    run_fisher("predict", "model.json", "rows.parquet", "--output-dir", "out", "--cluster", address)
    pd.testing.assert_frame_equal(*map(pd.read_parquet, ["out/rows.parquet", "local.parquet"]))


def test_imputation_and_transforms_give_the_local_model(address):
    frame = make_blobs(30_000).round(3).assign(site=["a", "b", None] * 10_000)
    frame = frame.mask(
        (np.random.default_rng(0).random(frame.shape) < 0.1) & (frame.columns != "label")
    )
    flags = [
        write_file("incomplete.csv", frame.eval("x0 = exp(x0)")),
        "--missing",
        "fill",
        "--log",
        "x0",
    ]
    assert_same_model(
        run_fisher("fit", *flags, "--cluster", address).json, run_fisher("fit", *flags).json
    )


@pytest.mark.parametrize(
    ("frame", "flags"),
    [
        (make_spectra(20_000), ["--preprocess", "snv,d1:7", "--pls", "2,3,5"]),
        (make_spectra(60), ["--auto"]),
        (make_markers(60, 500, 1.5), ["--select", "5,10,50"]),
        (make_markers(60, 500, 1.5), ["--auto"]),
    ],
)
def test_the_steps_for_wide_tables_give_the_local_model(address, frame, flags):
    path = write_file("wide.csv", frame)
    local = run_fisher("fit", path, *flags).json
    assert_same_model(run_fisher("fit", path, *flags, "--cluster", address).json, local)


def test_a_kernel_search_gives_the_local_model(address):
    write_file("rings.csv", make_rings(90_000, spread=0.4))
    kernel_flags = ["--kernel", "--landmarks", 30, "--bandwidth", "0.5,4"]
    flags = ["rings.csv", *kernel_flags, "--recall", "c1=0.9"]
    local = run_fisher("fit", *flags)
    remote = run_fisher("fit", *flags, "--cluster", address)
    write_file("new.csv", make_rings(500, 1))
    actual, expected = (
        run_fisher("predict", "-", "new.csv", stdin=run.data).frame for run in (remote, local)
    )
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5)


def test_tasks_carry_no_rows_to_the_workers(address, monkeypatch):
    task_sizes = []
    submit_task = DaskExecutor.submit_task

    def record_size_and_submit(executor, *task):
        task_sizes.append(len(distributed.protocol.pickle.dumps(task)))
        return submit_task(executor, *task)

    monkeypatch.setattr(DaskExecutor, "submit_task", record_size_and_submit)
    frame = make_blobs(30_000).round(3).assign(row_id=[f"r{n}" for n in range(30_000)])
    frame.loc[::10, "x1"] = None
    path = write_file("incomplete.csv", frame)
    options = {"kernel": True, "landmarks": 10, "bandwidth": 1, "ridge": 1}
    fisher_cli.fit(path, missing="fill", cluster=address, **options)
    assert max(task_sizes) < 20_000  # the 3,000 incomplete rows alone take 96,000 bytes


def test_a_partitioned_directory_with_excluded_classes_gives_the_local_results(address):
    rows = make_blobs(60_000).assign(site=list("abcde") * 12_000)
    rows.loc[::9, "x0"] = 0
    rows.to_parquet("table", partition_cols=["site"])
    flags = ("--exclude-classes", "c1", "--column-na", "x0=0")
    expected = run_fisher("fit", "table", *flags, "-q")
    actual = run_fisher("fit", "table", *flags, "-q", "--cluster", address)
    assert_same_model(actual.json, expected.json)
    assert actual.errors == expected.errors
    write_file("model.json", actual.data)
    run_fisher("predict", "model.json", "table", "--output-dir", "out", "--cluster", address)
    run_fisher("predict", "model.json", "table", "-o", "local.parquet")
    assert pd.read_parquet("out/table.parquet").equals(pd.read_parquet("local.parquet"))


@pytest.mark.parametrize("suffix", ["sav", "rds", "xlsx"])
def test_workers_apply_the_declared_column_types(address, suffix):
    path = ROOT / "tests" / "formats" / "types" / f"types.{suffix}"
    actual = run_fisher("fit", path, "--cluster", address)
    assert_same_model(actual.json, run_fisher("fit", path).json)
