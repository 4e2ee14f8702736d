"""Compressed inputs, and the permissions of overwritten outputs."""

import os
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import raises_code, run_failing, write_file
from samples.streams import (
    BODY,
    COMPRESSORS,
    ROWS,
    read_bytes,
)

from fisher_cli.messages.errors import DataError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_concatenated_compressed_stream_is_read_completely_or_is_an_error(suffix: str) -> None:
    first = COMPRESSORS[suffix](ROWS)
    second = COMPRESSORS[suffix](BODY)
    name = f"rows.csv.{suffix}"
    assert read_bytes(write_file(name, first + second)) == ROWS + BODY
    # A frame with no checksum can only be checked as far as its header.
    for bit in range(8 * (4 if suffix == "zst" else 24)):
        corrupt_stream = bytearray(second)
        corrupt_stream[bit // 8] ^= 1 << bit % 8
        with suppress(DataError):  # some bits, such as those of gzip's date, change nothing
            assert read_bytes(write_file(name, first + corrupt_stream)) == ROWS + BODY
    for byte_count in range(1, len(second)):
        with raises_code("corrupt-file", DataError):
            read_bytes(write_file(name, first + second[:byte_count]))
    assert "damaged" in run_failing("fit", write_file(name, first + b"?" + second[1:]))


@pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="changing the user ID requires root"
)
def test_an_overwritten_file_keeps_its_group_and_mode(model: str) -> None:
    script = (
        "import os, sys, fisher_cli; model = fisher_cli.load('model.json')\n"
        "os.setgroups([54321]); os.setgid(12345); os.setuid(12345); model.save(sys.argv[1])"
    )
    with tempfile.TemporaryDirectory() as directory:
        path = write_file(Path(directory, "other-owner.json"), "old")
        for entry, mode in ((directory, 0o770), (path, 0o660)):
            os.chown(entry, 23456, 54321)
            os.chmod(entry, mode)
        subprocess.run([sys.executable, "-c", script, path], check=True)
        assert path.read_bytes() == Path(model).read_bytes()
        assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (54321, 0o660)
