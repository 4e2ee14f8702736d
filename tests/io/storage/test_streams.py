"""Compressed streams, and files that change size while they are read."""

import gzip
import os
import tracemalloc

import pytest
from helpers import raises_code, raises_matching, write_file
from samples.streams import (
    BODY,
    COMPRESSORS,
    LONG,
    ROWS,
    count_partition_rows,
    read_bytes,
    split_partitions,
)

from fisher_cli.data.locations import LineOffset
from fisher_cli.io.storage.streams import Stream
from fisher_cli.messages.errors import DataError
from fisher_cli.records import replace


@pytest.mark.parametrize(
    ("suffix", "padding"),
    [
        ("xz", bytes(4)),
        ("xz", bytes(2**19)),
        ("gz", bytes(512)),
        ("zst", b"\x50\x2a\x4d\x18\x04\0\0\0skip"),
    ],
    ids=["xz", "long xz", "gz", "zst"],
)
def test_padding_between_compressed_streams_loses_no_rows(suffix: str, padding: bytes) -> None:
    compressed = COMPRESSORS[suffix](ROWS) + padding + COMPRESSORS[suffix](BODY) + padding
    assert read_bytes(write_file(f"rows.csv.{suffix}", compressed)) == ROWS + BODY


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst"])
def test_decompression_is_incremental(suffix: str) -> None:
    stream = Stream(write_file(f"zeros.{suffix}", COMPRESSORS[suffix](bytes(2**25))))
    tracemalloc.start()
    data = stream.read(1000)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    stream.close()
    assert data == bytes(1000)
    assert peak_bytes < 2**23


@pytest.mark.parametrize("suffix", ["csv", *COMPRESSORS])
def test_a_file_may_grow_but_not_shrink(suffix: str) -> None:
    chunk = COMPRESSORS.get(suffix, bytes)(BODY)
    name = f"rows.{suffix}"
    stream = Stream(write_file(name, chunk * 5000))
    prefix = stream.read(10)
    with open(name, "ab") as file:
        file.write(chunk)
    assert prefix + stream.read_all() == BODY * 5001
    stream = Stream(name)
    stream.read(10)
    os.truncate(name, len(chunk) * 4000)  # the remainder is a valid file
    with raises_matching("input-changed", name):
        stream.read_all()


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_partitions_detect_truncation_before_reading(name: str) -> None:
    compress = gzip.compress if name.endswith("gz") else bytes
    partitions = split_partitions(write_file(name, compress(LONG)))
    assert (len(partitions) > 1) == (name == "rows.csv")
    write_file(name, compress(LONG) + compress(BODY))
    assert count_partition_rows(partitions) == 8 * 30_002
    write_file(name, compress(ROWS))
    for partition in partitions:
        with raises_code("input-changed", DataError):
            count_partition_rows([partition])


def test_a_partition_detects_truncation_during_reading() -> None:
    partition = split_partitions(write_file("rows.csv", LONG))[-1]
    blocks = replace(partition, block_bytes=1000).iter_blocks(LineOffset())
    next(blocks)
    os.truncate("rows.csv", len(LONG) - len(BODY))
    with raises_code("input-changed", DataError):
        list(blocks)
