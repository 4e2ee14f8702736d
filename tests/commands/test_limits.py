"""Each stated limit is enforced with its own error, and within a 2 GB address space."""

import os
import subprocess
import sys

import pytest
from helpers import COMMAND, run_failing, run_fisher, write_file

from fisher_cli import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS and /proc require Linux")

MEMORY_LIMIT = 2**31


def write_table(header, rows):
    return write_file("data.csv", "\n".join([header, *rows]) + "\n")


def write_wide_table(column_count, row_count):
    lines = [
        ",".join(str((j * (k + 2) + j // 7) % 10) for j in range(column_count)) for k in range(5)
    ]
    return write_table(
        ",".join(f"x{j}" for j in range(column_count)) + ",label",
        (f"{lines[n % 5]},{'ab'[n % 2]}" for n in range(row_count)),
    )


OVERSIZED_INPUTS = {
    "classes": lambda: write_table(
        "x,label", (f"{n % 7},c{n // 4}" for n in range(4 * limits.MAX_CLASSES + 4))
    ),
    "levels": lambda: write_table(
        "t,label", (f"t{n // 4},{'ab'[n % 2]}" for n in range(4 * limits.MAX_LEVELS + 4))
    ),
    "columns": lambda: write_wide_table(limits.MAX_COLUMNS, 3),
    "cells": lambda: write_wide_table(20_000, limits.MAX_MOMENT_CELLS // 20_000 + 1),
    "dummies": lambda: write_table(
        ",".join([*"abcdefghij", "label"]),
        (f"t{n // 4 % 1900}," * 10 + "ab"[n % 2] for n in range(50_000)),
    ),
    "record": lambda: write_table(
        "id,x,label", ["a,1,a"] * 50 + ["a" * (limits.MAX_RECORD_BYTES + 2**23) + ",1,b"]
    ),
    "first line": lambda: write_file("data.csv", "a," * limits.MAX_RECORD_BYTES),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OVERSIZED_INPUTS)
def test_exceeding_a_limit_is_an_error(name):
    assert "limit" in run_failing("fit", OVERSIZED_INPUTS[name](), "-j", 2, memory=MEMORY_LIMIT)
    os.remove("data.csv")


@pytest.mark.slow
def test_an_unclosed_quote_does_not_buffer_a_large_file():
    path = write_table("x,label", ["1,a", "2,b", '3,"b', *["1,a"] * 18_000_000])
    assert "line 4 opens a quote" in run_failing("fit", path, "-j", 2, memory=MEMORY_LIMIT)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("write_input", "feature_count"),
    [
        (
            lambda: write_table(
                "x,label", (f"{n % 7},c{n // 4}" for n in range(4 * limits.MAX_CLASSES))
            ),
            1,
        ),
        (lambda: write_table("t,label", (f"t{n // 4},{'ab'[n % 2]}" for n in range(4000))), 999),
        (lambda: write_wide_table(100_000, 12), 100_000),
        (
            lambda: write_table(
                "id,x,label", ["a,1,a", "a" * (limits.MAX_RECORD_BYTES - 9) + ",2,b", "b,3,b"]
            ),
            1,
        ),
    ],
)
def test_input_within_the_limits_is_fitted(write_input, feature_count):
    assert (
        len(run_fisher("fit", write_input(), "-j", 2, memory=MEMORY_LIMIT).json["features"])
        == feature_count
    )


@pytest.mark.slow
def test_memory_does_not_grow_with_rows():
    header, _, rows = run_fisher("gen-data", "--rows", 1_000_000).data.partition(b"\n")
    process = subprocess.Popen(
        [*COMMAND, "fit", "-j", "1", "-o", "model.json"], stdin=subprocess.PIPE
    )
    process.stdin.write(header + b"\n")
    peaks = []
    for _ in range(10):
        process.stdin.write(rows)
        with open(f"/proc/{process.pid}/status") as status:
            peaks += [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
    process.stdin.close()
    assert process.wait() == 0
    assert peaks[-1] < 1.3 * peaks[1]


@pytest.mark.slow
def test_too_many_folds_are_rejected_before_allocation():
    assert "folds × features²" in run_failing(
        "evaluate", write_wide_table(2_002, 2_100), "--folds", 101
    )
